"""The test kit, as a plugin's author uses it. `every_kit` runs a test in every runtime."""

import asyncio
import contextlib
import subprocess
import sys
import types
from pathlib import Path

import pytest
from attrs import evolve, frozen

from hookstead import (
    Allow,
    Amend,
    Ask,
    Deny,
    Edit,
    HooksteadError,
    InvalidError,
    Patch,
    TurnDecision,
    capability,
    events,
    hookimpl,
    tool,
)
from hookstead.adapters import Feature, ToolMap, bundled_clients
from hookstead.testing import Kit
from support.models import Script, calls
from support.payloads import CLIENTS
from support.turns import hosting


def plugin(name="mine", /, **hooks):
    module = types.ModuleType(name)
    for point, function in hooks.items():
        function.__name__ = point
        setattr(module, point, hookimpl(function))
    return module


def judge(answer, name="mine"):
    return plugin(name, tool_execute_before=lambda: answer)


def test_with_no_opinion_a_call_passes_as_it_is_and_does_not_run(every_kit):
    seen = every_kit.load(judge(None)).shell("touch ran", output="printed")

    assert (seen.decision, seen.reason, seen.env) == (None, "", {})
    assert (seen.command, seen.text) == ("touch ran", "printed")
    assert not (every_kit.cwd / "ran").exists()


@pytest.mark.parametrize(("answer", "decision"), [(Deny("Why."), "deny"), (Ask("Why."), "ask")])
def test_a_stopped_call_has_a_reason_and_no_result(every_kit, answer, decision):
    every_kit.load(judge(Allow(), "eager")).load(judge(answer))

    for seen in (every_kit.shell("ls", output="x"), every_kit.read("a"), every_kit.write("a", "")):
        assert (seen.decision, seen.reason, seen.text) == (decision, "Why.", "")


def test_allow_is_seen_where_there_is_a_confirmation_to_skip(every_kit):
    expected = "allow" if every_kit.supports(Feature.ALLOW) else None

    assert every_kit.load(judge(Allow())).shell("ls").decision == expected


def test_a_rewrite_is_the_command_that_would_run(every_kit):
    every_kit.load(plugin(tool_execute_before=lambda call: call.with_command("ls -l")))

    seen = every_kit.shell("ls")

    decision = None if every_kit.supports(Feature.REWRITE) else "deny"
    assert (seen.decision, seen.command) == (decision, "ls -l")


def test_a_question_about_a_rewritten_call_shows_its_final_form(every_kit):
    every_kit.load(plugin("longer", tool_execute_before=lambda call: call.with_command("ls -l")))

    seen = every_kit.load(judge(Ask("Sure?"))).shell("ls")

    decision = "ask" if every_kit.supports(Feature.REWRITE) else "deny"
    assert (seen.decision, seen.command) == (decision, "ls -l")


def test_hooks_get_each_runtimes_own_calls_under_one_view(every_kit):
    asked = []
    every_kit.load(plugin(tool_execute_before=lambda call, session: asked.append((call, session))))

    every_kit.read("a.txt")
    every_kit.write("b c.txt", "text")

    (read, session), (write, _) = asked
    assert (session.runtime, session.cwd) == (every_kit.runtime, str(every_kit.cwd))
    assert write.paths == (str(every_kit.cwd / "b c.txt"),)
    assert not (every_kit.cwd / "b c.txt").exists()
    if every_kit.runtime == "codex":
        assert (read.command, write.kind) == (f"cat {every_kit.cwd / 'a.txt'}", "edit")
    else:
        assert (read.kind, write.kind) == ("read", "write")
        assert read.paths == (str(every_kit.cwd / "a.txt"),)


def has_tool(kit, kind):
    client = bundled_clients().get(kit.runtime)
    return client is None or any(tool.kind == kind for tool in client.tools.values())


def heard_calls(kit):
    heard = []
    kit.load(plugin("spy", tool_execute_before=lambda call: heard.append(call)))
    return heard


@pytest.mark.parametrize(
    ("old", "new"), [("a", "b"), ("a\n\n-b", "+c\x0cd\n*** End Patch"), ("a", "")]
)
def test_an_edit_is_made_with_each_runtimes_own_tool(every_kit, old, new):
    heard, path = heard_calls(every_kit), str(every_kit.cwd / "b c.txt")

    seen = every_kit.edit("b c.txt", old, new)

    [call] = heard
    names = {"claude-code": "Edit", "codex": "apply_patch", "cursor": "Write", "gemini": "replace"}
    kind, old = ("edit", old) if has_tool(every_kit, "edit") else ("write", "")
    assert (call.name, call.kind) == (names.get(every_kit.runtime, "edit"), kind)
    assert (call.paths, call.edits) == ((path,), (Edit(path, old, new),))
    assert (seen.decision, seen.args, seen.text) == (None, call.args, "Done.")


@pytest.mark.parametrize(
    ("name", "args", "kind", "names"),
    [
        ("mcp__my_notes__look_up", {"key": "a"}, "mcp", {"opencode": "my_notes_look_up"}),
        ("fetch", {"url": "u"}, "fetch", {"claude-code": "WebFetch", "opencode": "webfetch"}),
        ("WebSearch", {"query": "q"}, "fetch", {"opencode": "websearch"}),
        ("search", {"pattern": "p"}, "search", {"claude-code": "Grep", "opencode": "grep"}),
        ("Teleport", {"to": "Oslo"}, "other", {}),
    ],
)
def test_any_other_call_has_its_kind_where_the_runtime_has_such_a_tool(
    every_kit, name, args, kind, names
):
    heard = heard_calls(every_kit)
    every_kit.load(plugin(tool_execute_after=lambda result: Amend(text=result.text.upper())))

    seen = every_kit.call(name, args, output="quiet")

    [call] = heard
    assert seen.text == ("QUIET" if every_kit.supports(Feature.REPLACE) else "quiet")
    if every_kit.runtime in ("hookstead", *CLIENTS):
        lacks_tool = every_kit.runtime == "codex" and kind != "mcp"
        assert call.kind == ("other" if lacks_tool else kind)
        assert (call.name, call.args) == (names.get(every_kit.runtime, name), args)
    elif name != "WebSearch":  # That is no kind, and these clients have other names for it.
        assert call.kind == (kind if has_tool(every_kit, kind) else "other")


def test_the_arguments_of_another_call_get_the_runtimes_own_names(every_kit):
    heard = heard_calls(every_kit)

    every_kit.call("agent", {"prompt": "Help."})
    every_kit.call("mcp__files__save", {"path": "a.txt"})

    agent, mcp = heard
    key = "message" if every_kit.runtime == "codex" else "prompt"
    assert agent.kind == ("agent" if has_tool(every_kit, "agent") else "other")
    assert agent.args == {key: "Help."}
    assert mcp.paths == (str(every_kit.cwd / "a.txt"),)


def test_a_call_to_a_plugins_tool_has_that_tools_kind_and_paths_and_does_not_run(kit):
    @tool(kind="write", paths="target")
    def save(target: str) -> None:
        Path(target).touch()

    heard = heard_calls(kit)
    kit.load(plugin(register_capabilities=lambda: [capability("saving", tools=[save])]))

    kit.call("save", {"target": "a.txt"})

    assert (heard[0].kind, heard[0].paths) == ("write", (str(kit.cwd / "a.txt"),))
    assert not (kit.cwd / "a.txt").exists()
    with pytest.raises(InvalidError, match="a name and a dict"):
        kit.call("save", "a.txt")


@pytest.mark.parametrize(
    ("tools", "name"),
    [
        ({"swap": ToolMap("edit", path="file", args={"old": "find", "new": "put"})}, "swap"),
        ({"swap": ToolMap("edit")}, "swap"),
        ({"diff": ToolMap("edit", patch="text")}, "diff"),
        ({"save": ToolMap("write", path="file", args={"content": "body"})}, "save"),
    ],
)
def test_another_authors_client_gets_its_edit_from_its_tool_map(tmp_path, monkeypatch, tools, name):
    client = evolve(bundled_clients()["claude-code"], name="acme", tools=tools)
    monkeypatch.setattr("hookstead.testing._installed_clients", lambda: {"acme": client})

    with contextlib.closing(Kit(tmp_path, "acme")) as kit:
        heard = heard_calls(kit)
        kit.edit("a.txt", "one", "two")

    old = "" if name == "save" else "one"
    assert (heard[0].name, heard[0].edits) == (name, (Edit(str(kit.cwd / "a.txt"), old, "two"),))


def test_the_log_has_every_level_of_this_kit_alone_and_is_masked(every_kit, tmp_path, caplog):
    def speak(call, log):
        log.debug("judging", command=call.command)

    speaker = plugin(tool_execute_before=speak)
    every_kit.load("redact", values=["open sesame"]).load(speaker)
    assert every_kit.logs() == []

    with contextlib.closing(Kit(tmp_path / "other")) as other:
        other.load(speaker).shell("pwd")
        every_kit.shell("echo open sesame")

    [line] = every_kit.logs()
    assert (line["event"], line["level"], line["plugin"]) == ("judging", "debug", "mine")
    assert line["command"] == "echo [REDACTED:custom]"
    assert caplog.text == ""


def test_notices_come_once_each_and_from_observers_too(every_kit):
    def observe(event, thread):
        if event.read(events.TOOL_ENDED):
            thread.notify("A call has ended.")

    every_kit.load(
        plugin(tool_execute_before=lambda thread: thread.notify("Hello."), event=observe)
    )
    assert every_kit.notices() == []

    texts = [every_kit.shell("ls", output="a.txt").text for _ in range(2)]

    assert every_kit.notices() == ["Hello.", "A call has ended."]
    assert texts == ["a.txt", "a.txt"]


def test_notices_say_what_a_client_cannot_honour(every_kit):
    every_kit.load(plugin(shell_env=lambda: {"CI": "1"})).shell("make")

    told = "".join(every_kit.notices())
    assert ("cannot set shell variables" in told) != every_kit.supports(Feature.ENV)


def test_a_result_is_what_the_model_would_read(every_kit):
    def amend(result):
        return Amend(text=result.text.upper(), context="A note.")

    every_kit.load(plugin(tool_execute_after=amend))

    text = "QUIET" if every_kit.supports(Feature.REPLACE) else "quiet"
    assert every_kit.shell("ls", output="quiet").text == f"{text}\n\nA note."
    assert every_kit.read("a.txt", output="quiet").text == f"{text}\n\nA note."


def test_variables_reach_every_shell_that_can_take_them(every_kit):
    variables = {"QUOTED": 'it\'s $(not run)\nand "more"'}

    seen = every_kit.load(plugin(shell_env=lambda: variables)).shell("env")

    assert seen.env == (variables if every_kit.supports(Feature.ENV) else {})


def test_the_first_prompt_also_starts_the_session(every_kit):
    every_kit.load(
        plugin(
            session_start=lambda: Patch(instructions=["Welcome."]),
            turn_before=lambda input: Patch(instructions=[f"About {input}."]),
        )
    )

    added = [every_kit.prompt(text).text for text in ("one", "two")]

    if every_kit.runtime == "cursor":  # It takes no context with a prompt.
        assert added == ["Welcome.", ""]
    else:
        assert added == ["Welcome.\n\nAbout one.", "About two."]


def test_a_blocked_prompt_is_a_denial(every_kit):
    seen = every_kit.load(plugin(turn_before=lambda: Patch(block="Closed."))).prompt("Hello.")

    assert (seen.decision, seen.reason) == ("deny", "Closed.")


def test_a_tool_that_is_switched_off_is_denied_for_that_turn(every_kit):
    every_kit.load(plugin(turn_before=lambda input: Patch(tools={"shell": input != "Only look."})))

    for prompt, decision in (("Only look.", "deny"), ("Go.", None)):
        every_kit.prompt(prompt)
        assert every_kit.shell("ls").decision == decision


def test_only_our_own_engine_can_withhold_an_answer(every_kit):
    seen = every_kit.load(plugin(turn_after=lambda: TurnDecision(block="No."))).stop("Draft.")

    expected = ("deny", "No.") if every_kit.runtime == "hookstead" else (None, "")
    assert (seen.decision, seen.reason) == expected


def test_the_kit_calls_hooks_as_a_real_turn_does(kit):
    heard = []

    def judge(call):
        heard.append(("before", call.command))
        return Deny("No.") if "no" in call.command else call.with_command("echo b")

    def shout(message):
        return evolve(message, content=message.content.upper()) if message.role == "user" else None

    def review(text, attempt):
        heard.append(("answer", text, attempt))
        return None if attempt else TurnDecision(retry="Again.")

    spy = plugin(
        session_start=lambda source: heard.append(("start", source)),
        before_create_message=shout,
        turn_before=lambda input: heard.append(("prompt", input)),
        tool_execute_before=judge,
        shell_env=lambda: heard.append(("env",)),
        tool_execute_after=lambda call, result: heard.append(("after", call.command, result.text)),
        turn_after=review,
    )

    async def real_turn():
        steps = [calls(("shell", {"command": text})) for text in ("echo no", "echo a")]
        model = Script(*steps, "One.", "Two.")
        async with hosting(plugins={"spy": spy}, model=model) as host:
            await host.run("default", "Go.", confirm=False)

    asyncio.run(real_turn())
    real, heard[:] = list(heard), []
    kit.load(spy).prompt("Go.")
    kit.shell("echo no")
    kit.shell("echo a", output="b\n")
    kit.stop("One.")
    kit.stop("Two.")

    assert heard == real
    assert ("after", "echo b", "b\n") in heard


def test_attempts_count_up_through_retries_and_start_again_with_a_prompt(every_kit):
    def twice(attempt):
        return TurnDecision(retry=f"Attempt {attempt}.") if attempt < 2 else None

    every_kit.load(plugin(turn_after=twice)).prompt("Go.")
    answers = [every_kit.stop("Done.") for _ in range(3)]

    assert [(seen.decision, seen.reason) for seen in answers] == [
        ("retry", "Attempt 0."),
        ("retry", "Attempt 1."),
        (None, ""),
    ]
    every_kit.prompt("Again.")
    assert every_kit.stop("Done.").reason == "Attempt 0."


def test_only_our_own_engine_can_replace_an_answer(every_kit):
    seen = every_kit.load(plugin(turn_after=lambda: TurnDecision(text="Edited."))).stop("Draft.")

    assert seen.text == ("Edited." if every_kit.runtime == "hookstead" else "Draft.")


def test_state_lasts_from_one_call_to_the_next(every_kit):
    def once(state, thread):
        thread.sync.update_state({"used": True})
        return Deny("Only once.") if state.get("used") else None

    every_kit.load(plugin(tool_execute_before=once))

    assert [every_kit.shell("ls").decision for _ in range(2)] == [None, "deny"]


def test_events_are_returned_once_the_observers_have_had_them(every_kit):
    observed = []
    every_kit.load(judge(Deny("No."))).load(
        plugin("spy", event=lambda event: observed.append(event))
    )
    assert every_kit.events() == []

    every_kit.shell("ls")

    assert every_kit.events() == observed
    [judged] = filter(None, (event.read(events.HOOK_ENDED) for event in observed))
    assert [(each["plugin"], each["answer"]) for each in judged["answers"]] == [("mine", "deny")]


def test_events_pass_through_a_plugins_masks(every_kit):
    masks = plugin("masks", register_masks=lambda: [lambda text: text.replace("sesame", "***")])

    every_kit.load(masks).load(judge(Deny("No."))).shell("open sesame")

    assert "open ***" in repr(every_kit.events())
    assert "sesame" not in repr(every_kit.events())


def test_an_observer_hears_how_each_call_ended(every_kit):
    every_kit.load(
        plugin(tool_execute_before=lambda call: Deny("No.") if "rm" in call.command else None)
    )

    every_kit.shell("ls", output="a.txt")
    every_kit.shell("rm a.txt")

    ended = filter(None, (event.read(events.TOOL_ENDED) for event in every_kit.events()))
    assert [call["status"] for call in ended] == ["success", "denied"]


@pytest.mark.parametrize(
    ("table", "decision"), [({}, "deny"), ({"on_error": "open"}, None), ({"mode": "shadow"}, None)]
)
def test_a_crash_denies_unless_the_plugins_table_says_otherwise(every_kit, table, decision):
    every_kit.load(plugin(tool_execute_before=lambda: 1 / 0), **table)

    assert every_kit.shell("ls").decision == decision


def test_a_crash_over_a_file_name_that_is_not_unicode_gives_a_reason_that_is(tmp_path, caplog):
    def crash():
        raise RuntimeError("caf\udce9")

    with contextlib.closing(Kit(tmp_path, "codex")) as kit:  # It would drop the whole denial.
        assert "caf?" in kit.load(plugin(tool_execute_before=crash)).shell("ls").reason
    assert "caf?" in caplog.text


class Limit:
    @frozen
    class Settings:
        length: int = 100

    @hookimpl
    async def tool_execute_before(self, call, settings):
        return Deny("Too long.") if len(call.command) > settings.length else None


def test_an_object_is_loaded_with_its_settings(every_kit):
    every_kit.load(Limit(), length=2)

    assert [every_kit.shell(text).decision for text in ("ls", "pwd")] == [None, "deny"]


@pytest.mark.parametrize(
    ("given", "settings", "clue"),
    [
        (Limit(), {"lenght": 2}, "Did you mean 'length'"),
        ("gaurd", {}, "Did you mean 'guard'"),
        (plugin(tool_execute_befor=lambda: None), {}, "tool_execute_before"),
    ],
)
def test_a_plugin_that_cannot_load_is_an_error_and_not_a_denial(kit, given, settings, clue):
    with pytest.raises(HooksteadError, match=clue):
        kit.load(given, **settings).shell("ls")


def test_plugins_are_loaded_before_the_first_call(kit):
    kit.shell("ls")

    with pytest.raises(HooksteadError, match="before the first call"):
        kit.load("guard")


def test_the_developers_own_plugins_take_no_part(kit, tmp_path):
    (tmp_path / "system").mkdir()
    (tmp_path / "system" / "config.toml").write_text("[plugins.guard]")

    assert kit.shell("git push --force").decision is None


def test_a_kit_needs_no_fixture_and_unloads_its_plugins_as_it_closes(tmp_path):
    unloaded = []

    with contextlib.closing(Kit(tmp_path, "codex")) as kit:
        kit.load(plugin(plugin_unload=lambda: unloaded.append(True))).shell("ls")

    assert unloaded == [True]
    with pytest.raises(InvalidError, match="Did you mean 'claude-code'"):
        Kit(tmp_path, "claude_code")


class TestFirstPartyPluginsAgreeInEveryRuntime:
    def test_guard(self, every_kit):
        every_kit.load("guard")

        assert "git-force-push" in every_kit.shell("git push --force").reason
        assert every_kit.shell("rm -rf $SOMEWHERE").decision == "ask"
        assert every_kit.shell("git status").decision is None
        assert every_kit.read(".env").decision in ("deny", "ask")
        assert every_kit.write(every_kit.home / "config.toml", "").decision == "deny"
        assert every_kit.write("notes.md", "Never git push --force.").decision is None

    def test_redact(self, every_kit):
        every_kit.load("redact", values=["open sesame"])

        shown = "[REDACTED:custom]" if every_kit.supports(Feature.REPLACE) else "open sesame"
        assert every_kit.shell("env", output="a open sesame b").text == f"a {shown} b"
        assert every_kit.read("a.txt", output="open sesame").text == shown
        assert every_kit.read("a.py", output="x = 1").text == "x = 1"
        assert every_kit.write("a.txt", "[REDACTED:custom]").decision == "deny"
        assert "open sesame" not in repr(every_kit.events())

    def test_env(self, every_kit, tmp_path):
        (tmp_path / "test.env").write_text("FROM_FILE='a b'\n")
        every_kit.load("env", variables={"CI": "1"}, dotenv=[str(tmp_path / "test.env")])

        expected = {"CI": "1", "FROM_FILE": "a b"} if every_kit.supports(Feature.ENV) else {}
        assert every_kit.shell("make").env == expected

    def test_context(self, every_kit):
        subprocess.run(["git", "init", "-q", "-b", "topic"], cwd=every_kit.cwd, check=True)
        (every_kit.cwd / "TODO.md").write_text("Mend the roof.")

        added = every_kit.load("context", files=["TODO.md"]).prompt("Go.").text

        for fact in ("topic", "?? TODO.md", "Mend the roof."):
            assert (fact in added) == (every_kit.runtime != "cursor")

    def test_gate(self, every_kit):
        every_kit.load("gate", command="echo 2 failed; test -e mended", run_untrusted=True)
        every_kit.prompt("Go.")

        sent_back = every_kit.stop("Done.")
        (every_kit.cwd / "mended").touch()

        assert sent_back.decision == "retry"
        assert "2 failed" in sent_back.reason
        assert every_kit.stop("Done.").decision is None

    def test_lint(self, every_kit):
        checkers = {"*.json": [sys.executable, "-m", "json.tool"]}
        every_kit.load("lint", checkers=checkers, run_untrusted=True)
        (every_kit.cwd / "bad.json").write_text("{")
        (every_kit.cwd / "good.json").write_text("{}")

        assert "Expecting property name" in every_kit.write("bad.json", "{").text
        assert every_kit.write("good.json", "{}").text == "Done."
