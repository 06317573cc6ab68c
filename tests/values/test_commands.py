"""`call.commands`: the programs that a shell call would run. No command here is ever run."""

import copy
import pickle

import pytest

from hookstead import Agent, Ask, Deny, ToolCall, events, hookimpl, shell, tool
from hookstead.adapters import Feature
from support.models import Script, calls
from support.turns import hosting


def commands(text, **more):
    return ToolCall("1", "shell", {"command": text, **more}, kind="shell").commands


class Spy:
    """Keeps each call's commands, as a hook at each point reads them."""

    def __init__(self):
        self.seen = []

    def _note(self, point, call):
        self.seen.append((point, [(each.program, each.cwd) for each in call.commands]))

    @hookimpl
    def step_after(self, tool_calls):
        for call in tool_calls:
            self._note("step", call)

    @hookimpl
    def tool_execute_before(self, call):
        self._note("before", call)

    @hookimpl
    def tool_execute_after(self, call):
        self._note("after", call)


class Rewriter:
    @hookimpl
    def tool_execute_before(self, call):
        return call.with_command("cd sub; make") if call.commands[0].program == "build" else None


@pytest.mark.parametrize(
    ("text", "programs"),
    [
        ("", []),
        ("A=1  # pip", []),
        ("echo pip install", ["echo"]),
        ("/usr/bin/pip3 list | wc -l && ls", ["pip3", "wc", "ls"]),
        ("sudo -u me env A=1 pip list", ["sudo", "env", "pip"]),
        ("bash -c 'pip list'", ["bash", "pip"]),
        ("python3.12 -m pip list", ["python3.12", "pip"]),
        ("echo $(pip list) `ls`", ["pip", "ls", "echo"]),
        ("TOOL=pip; $TOOL list", ["pip"]),
        ("cat <<'EOF'\npip list\nEOF", ["cat"]),
        ("python -c 'import shutil; shutil.rmtree(\"a\")'", ["python"]),
    ],
)
def test_wrappers_strings_and_substitutions_are_followed(text, programs):
    assert [command.program for command in commands(text)] == programs


def test_a_command_has_its_words_without_their_quotes():
    [command] = commands("""/opt/bin/Pip3.12 "a b" 'c'\\ d""")

    assert (command.program, command.family) == ("Pip3.12", "pip")
    assert (command.args, command.unknown) == (("a b", "c d"), ())


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("cp a $NOT_SET_ANYWHERE/b c", (2,)),
        ("$NOT_SET_ANYWHERE list", (0,)),
        ("cp $(cat list) b", (1,)),
        ("unheard-of | xargs rm", (1,)),
        ("echo 'unclosed", (0,)),
        ("echo " + "$(" * 2000 + ")" * 2000, (0,)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_word_that_cannot_be_worked_out_is_marked(text, unknown):
    last = commands(text)[-1]

    assert last.unknown == unknown
    assert not shell.is_known(last.argv[unknown[0]])


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        ("ls", ""),
        ("cd a && cd b/../c && ls", "a/c"),
        ("(cd a); ls", ""),
        ("bash -c 'cd a; ls'", "a"),
        ("cd a; cd -; ls", ""),
    ],
)
def test_the_folder_follows_cd(project, text, folder):
    assert commands(text)[-1].cwd == str(project / folder)


def test_the_folder_may_be_an_argument_or_unknown(project):
    assert commands("ls", workdir="sub")[0].cwd == str(project / "sub")
    assert not shell.is_known(commands("cd $NOT_SET_ANYWHERE; ls")[-1].cwd)


def test_other_kinds_have_none_even_where_the_working_folder_is_gone(project):
    project.rmdir()
    call = ToolCall("1", "lookup", {"command": "pip list"}, kind="mcp")

    assert (call.commands, call.edits) == ((), ())


def test_reading_them_does_not_change_a_call():
    call, twin = (ToolCall("1", "shell", {"command": "ls"}, kind="shell") for _ in range(2))

    assert call.commands is call.commands
    assert (call, repr(call)) == (twin, repr(twin))
    assert pickle.loads(pickle.dumps(call)).commands == copy.copy(call).commands == call.commands


def test_every_point_reads_them_in_the_sessions_folder(every_kit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    every_kit.load(spy := Spy()).shell("cd sub && make")

    expected = [("cd", str(every_kit.cwd)), ("make", str(every_kit.cwd / "sub"))]
    points = ["step"] * (every_kit.runtime == "hookstead") + ["before", "after"]
    assert spy.seen == [(point, expected) for point in points]


def test_a_rewritten_call_has_the_commands_that_would_run(every_kit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    every_kit.load(spy := Spy()).load(Rewriter()).shell("build")

    first, final = ("build", str(every_kit.cwd)), ("make", str(every_kit.cwd / "sub"))
    seen = [(point, found[-1]) for point, found in spy.seen if point != "step"]
    ran = [("after", final)] if every_kit.supports(Feature.REWRITE) else []
    assert seen == [("before", first), ("before", final), *ran]


def test_a_workdir_counts_only_in_a_client_whose_shell_has_one(every_kit):
    every_kit.load(spy := Spy()).call("shell", {"command": "make", "workdir": "/srv"})

    has_one = every_kit.runtime in ("hookstead", "cursor", "gemini", "opencode", "qwen")
    assert spy.seen[-1][1] == [("make", "/srv" if has_one else str(every_kit.cwd))]


def test_all_plugins_share_one_parse(every_kit):
    scripts = []

    class First:
        @hookimpl
        def tool_execute_before(self, call, session):
            scripts.append((call.commands, shell.parse_call(call, session).commands))

    class Second(First):
        pass

    every_kit.load(First()).load("guard").load(Second()).shell("ls | wc")

    assert len(scripts) == 2
    assert len({id(each) for pair in scripts for each in pair}) == 1


async def test_an_apps_session_has_them_with_or_without_a_hook(tmp_path):
    call, spy = ToolCall("1", "run", {"command": "make"}, kind="shell"), Spy()

    for plugins in ({"spy": spy}, {}):
        async with hosting(plugins=plugins) as host, host.session("app", cwd=tmp_path) as session:
            permit = await session.before_tool(call)
        assert [(each.program, each.cwd) for each in permit.call.commands] == [
            ("make", str(tmp_path))
        ]

    assert spy.seen == [("before", [("make", str(tmp_path))])]


@pytest.mark.parametrize("is_hooked", [True, False])
async def test_a_real_turn_and_its_tool_read_them_in_the_threads_folder(tmp_path, is_hooked):
    @tool(kind="shell")
    def run(command: str, call: ToolCall) -> str:
        return call.commands[0].cwd

    model, spy = Script(calls(("run", {"command": "make"})), "Done."), Spy()
    plugins = {"spy": spy} if is_hooked else {}
    async with hosting(Agent("a", tools=[run]), plugins=plugins, model=model) as host:
        await host.run("a", "Go.", cwd=tmp_path)

    assert model.results == [str(tmp_path)]
    points = ("step", "before", "after") if is_hooked else ()
    assert spy.seen == [(point, [("make", str(tmp_path))]) for point in points]


@pytest.mark.parametrize(("answer", "decision"), [(Deny, "deny"), (Ask, "ask")])
def test_one_rule_can_be_in_shadow_mode_and_is_recorded_by_name(every_kit, answer, decision):
    class Rules:
        @hookimpl
        def tool_execute_before(self, call):
            program = call.commands[0].program
            return answer("No.", rule=f"no-{program}", shadow=program == "npm")

    every_kit.load(Rules())

    assert [every_kit.shell(text).decision for text in ("npm i", "pip list")] == [None, decision]
    ran = filter(None, (event.read(events.HOOK_ENDED) for event in every_kit.events()))
    answers = [each for point in ran for each in point["answers"]]
    assert [(each["detail"]["rule"], each["enforced"]) for each in answers] == [
        ("no-npm", False),
        ("no-pip", True),
    ]


@pytest.mark.parametrize("word", ["$(date)", "$((1 + n))", "$(mktemp)", "$$", "$(pgrep node)"])
def test_what_a_program_would_print_is_not_passed_off_as_known(word):
    assert commands(f"touch a {word}")[-1].unknown == (2,)


@pytest.mark.parametrize("options", ["-m pip", "-mpip", "-Impip", "-u -Wall -m pip", "-sm pip"])
def test_a_module_is_found_however_its_option_is_written(options):
    assert commands(f"python {options} install x")[-1].argv == ("pip", "install", "x")
