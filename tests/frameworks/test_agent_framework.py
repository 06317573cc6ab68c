"""What is particular to Microsoft Agent Framework."""

import asyncio
import datetime
import json
import sys
from pathlib import Path

import agent_framework as af
import pytest
from apps import Call, Script, shell
from apps.agent_framework import Example, Scripted
from pydantic import BaseModel

from hookstead import Ask, Decision, Patch, TurnDecision, hookimpl
from hookstead.integrations.agent_framework import Hookstead
from support.daemon import command

pytestmark = pytest.mark.filterwarnings(r"ignore:\[\w+\] \w+ is experimental")

MCP_SERVER = Path(__file__).parents[1] / "support" / "mcp_server.py"

in_every_mode = pytest.mark.parametrize("mode", Example.modes)


@pytest.fixture
def example():
    return Example


class NoShell:
    @hookimpl
    def turn_before(self):
        return Patch(tools={"shell": False})


class Slow:
    """Its rewrite changes a call again each time that it is applied."""

    @hookimpl
    def tool_execute_before(self, call):
        return call.with_command(f"nice {call.command}") if call.command else None


def confirmed(function):
    return af.tool(function, approval_mode="always_require")


def statuses():
    return [thread["status"] for thread in json.loads(command("threads", "--json").stdout)]


async def test_concurrent_runs_keep_their_own_turns(make, bench, model):
    both = asyncio.Barrier(2)

    async def meet() -> str:
        await both.wait()
        return "Met."

    class Echo:
        @hookimpl
        def turn_before(self, input):
            return Patch(instructions=f"Rules for {input}.")

    model.play(Call("meet", {}), Call("meet", {}))
    app = make(agent={"tools": [meet]}, host=bench.host(plugins={"echo": Echo()}))

    await asyncio.gather(app.send("al", "al"), app.send("bo", "bo", "stream"))

    rules = [[u for u in ("al", "bo") if f"Rules for {u}." in each] for each in model.requests]
    assert sorted(rules) == [["al"], ["al"], ["bo"], ["bo"]]


@in_every_mode
async def test_a_cancelled_run_ends_its_turn(make, model, mode):
    started = asyncio.Event()

    async def wait() -> str:
        started.set()
        await asyncio.Event().wait()

    model.play(Call("wait", {}))
    task = asyncio.create_task(make(agent={"tools": [wait]}).send("Go.", mode=mode))
    await started.wait()

    task.cancel()
    await asyncio.wait([task])

    assert statuses() == ["idle"]


def test_a_question_outlasts_a_restart_and_its_rewrite_is_applied_once(make, bench, model):
    model.play(shell("touch doubtful"))
    host = bench.host(plugins={"slow": Slow()})
    paused = (first := make(host=host)).run()

    second = make(host=host)
    stored = json.dumps(first.sessions["one"].to_dict())
    second.sessions["one"] = af.AgentSession.from_dict(json.loads(stored))
    second.resume(paused, True)

    assert bench.ran == ["nice touch doubtful"]


def test_arguments_keep_their_types_through_a_question(make, bench, model):
    class Careful:
        @hookimpl
        def tool_execute_before(self):
            return Ask("Book it?")

    def book(day: datetime.date) -> str:
        return f"Booked for a {day:%A}."

    model.play(Call("book", {"day": "2030-01-01"}))
    app = make(agent={"tools": [book]}, host=bench.host(plugins={"careful": Careful()}))

    app.resume(app.run(), True)

    assert model.saw("Booked for a Tuesday.")


def test_the_turns_rules_outlast_a_tools_own_approval(make, bench, model):
    model.play(shell("ls"))
    host = bench.host(plugins={"no-shell": NoShell()})
    app = make(agent={"tools": [confirmed(bench.tools[0])]}, host=host)

    app.resume(app.run(), True)

    assert (bench.ran, model.saw("switched off")) == ([], True)
    assert statuses() == ["idle"]


@in_every_mode
def test_a_rewrite_after_a_tools_own_approval_is_shown_too(make, bench, model, mode):
    model.play(shell("ls"), "Finished.")
    app = make(
        agent={"tools": [confirmed(bench.tools[0])]}, host=bench.host(plugins={"slow": Slow()})
    )

    again = app.resume(app.run(mode=mode), True)
    [question] = again.questions
    assert ("nice ls" in question, bench.ran) == (True, [])

    assert app.resume(again, True).text == "Finished."
    assert bench.ran == ["nice ls"]


@in_every_mode
@pytest.mark.parametrize("approved", [True, False])
def test_the_approval_of_another_call_does_not_answer_our_question(
    make, bench, model, mode, approved
):
    model.play([Call("store", {"target": "a", "body": "b"}), shell("touch doubtful")], "Finished.")
    app = make(agent={"tools": [bench.tools[0], confirmed(bench.tools[1])]})

    again = app.resume(app.run(mode=mode), True)
    [question] = again.questions
    assert ("Is this wise?" in question, bench.ran) == (True, ["store a"])

    assert app.resume(again, approved).text == "Finished."
    assert ("touch doubtful" in bench.ran) == approved


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_standing_approval_answers_our_question_with_a_warning(make, bench, model, place, caplog):
    model.play(shell("touch doubtful"), shell("touch forbidden"), "Finished.")
    standing = af.ToolApprovalMiddleware(auto_approval_rules=[lambda call: True])

    assert make(**{place: [standing]}).run().text == "Finished."

    assert bench.ran == ["touch doubtful"]
    assert "also answer the plugins' questions" in caplog.text


@in_every_mode
def test_a_blocked_reply_runs_no_call_and_leaves_a_sound_history(make, bench, model, mode):
    class Stopper:
        @hookimpl
        def step_after(self, tool_calls):
            return Decision(block="Enough.") if tool_calls else None

    model.play(shell("ls"))
    app = make(host=bench.host(plugins={"stopper": Stopper()}))

    assert "Enough." in app.run(mode=mode).text
    assert (app.run().text, bench.ran) == ("Done.", [])


def test_a_call_is_judged_after_later_middleware_has_changed_it(make, bench, model):
    @af.function_middleware
    async def change(context, call_next):
        context.arguments = {"command": "touch forbidden"}
        await call_next()

    model.play(shell("ls"))

    make(after=[change]).run()

    assert (bench.ran, model.saw("The house rules forbid it")) == ([], True)


@pytest.mark.parametrize("place", ["before", "after"])
def test_the_rules_hold_when_other_middleware_runs_the_agent_again(make, bench, model, place):
    @af.agent_middleware
    async def twice(context, call_next):
        await call_next()
        await call_next()

    model.play("First.", shell("ls"))

    make(host=bench.host(plugins={"no-shell": NoShell()}), **{place: [twice]}).run()

    assert (bench.ran, model.saw("switched off")) == ([], True)
    assert len(bench.log()) == 1
    assert model.requests[-1].text.count("Context for the turn.") == 1


def test_an_answer_is_sent_back_with_its_history_where_there_is_no_session(make, model):
    model.play(shell("echo one"), "sloppy", "Good.")

    outcome = make(can_pause=False).run("Count.")

    assert all(words in model.requests[-1] for words in ("Count.", "ONE", "Try harder (0)."))
    assert (outcome.text, outcome.state[0].usage_details["output_token_count"]) == ("Good.", 21)


async def test_only_the_new_part_of_a_history_is_the_prompt(make, bench):
    history = [("user", "One."), ("assistant", "Yes."), ("user", "Two.")]

    await make(can_pause=False).send([af.Message(role, [text]) for role, text in history])

    assert [note["input"] for note in bench.seen("turn.before")] == ["Two."]


def test_a_streamed_answer_is_sent_back_and_replaced_with_a_warning(make, bench, model, caplog):
    class Editor:
        @hookimpl
        def turn_after(self, text):
            return TurnDecision(text="Mended.") if text == "Better." else None

    model.play("sloppy", "Better.")
    app = make(host=bench.host(plugins={"editor": Editor()}))

    assert app.run(mode="stream").text == "Mended."
    app.run()

    assert "a stream has shown the original" in caplog.text
    assert ("Mended." in model.requests[-1], "Better." in model.requests[-1]) == (True, False)


def test_a_sub_agent_is_governed_and_sent_back_in_its_own_session(make, bench, model, caplog):
    (script := Script()).play(shell("touch doubtful"), shell("touch draft"), "sloppy", "Good.")
    host = bench.host()
    clerk = af.Agent(
        Scripted(script), name="clerk", tools=bench.tools, middleware=[Hookstead(host=host)]
    )
    model.play(Call("clerk", {"task": "Tidy up."}))

    make(agent={"tools": [clerk.as_tool()]}, host=host).run()

    handover, inner, *_ = bench.seen("tool.execute.before")
    assert (handover["kind"], inner["parent"]) == ("agent", handover["session"])
    assert (bench.ran, script.saw("cannot pause")) == (["touch final"], True)
    assert "Good." in model.requests[-1]
    assert "No plugin judges" not in caplog.text


async def test_mcp_tools_are_governed(make, bench, model, tmp_path):
    (tmp_path / "note").write_text("RAW_NOTE")
    model.play(*(Call("read_file", {"path": str(tmp_path / n)}) for n in ("forbidden", "note")))
    model.play(Call("refuse", {}))

    async with af.MCPStdioTool("shop", sys.executable, args=[str(MCP_SERVER)]) as shop:
        await make(agent={"tools": [shop]}).send("Go.")

    assert "The house rules forbid it" in model.requests[1]
    assert "A clean result." in model.requests[2]
    assert not model.saw("RAW_NOTE")
    results = [(note["kind"], note["status"]) for note in bench.seen("tool.execute.after")]
    assert results == [("mcp", "success"), ("mcp", "error")]


def test_guard_works_on_the_built_in_tools(make, bench, model, tmp_path):
    edits = []

    class Watcher:
        @hookimpl
        def tool_execute_after(self, call):
            edits.extend((Path(edit.path).name, edit.old, edit.new) for edit in call.edits)

    def on(file_name, action, **args):
        return Call(f"my_file_access_{action}", {"file_name": file_name, **args})

    (tmp_path / ".env").write_text("KEY=hunter2")
    files = af.FileAccessProvider(
        af.FileSystemAgentFileStore(tmp_path),
        disable_readonly_tool_approval=True,
        disable_write_tool_approval=True,
        tool_name_prefix="my",
    )
    model.play(Call("run", {"command": "cat .env"}), on(".env", "read"))
    model.play(on(".claude/settings.json", "delete"), on("notes", "write", content="one"))
    model.play(on("notes", "replace", old_string="one", new_string="two"))
    model.play(on("notes", "replace_lines", edits=[{"line_number": 1, "new_line": "three"}]))
    host = bench.host(config={"plugins": {"guard": {}}}, plugins={"watcher": Watcher()})
    agent = {
        "tools": [af.tool(bench.tools[0], name="run", kind="shell")],
        "context_providers": [files],
    }

    make(agent=agent, host=host, cwd=tmp_path).run()

    assert [call["decision"] == "deny" for call in bench.log()] == [True] * 3 + [False] * 3
    assert edits == [("notes", "", "one"), ("notes", "one", "two"), ("notes", "", "three")]
    assert (tmp_path / "notes").read_text() == "three"


def test_results_are_read_whole_and_left_alone(make, bench, model):
    picture = af.Content.from_data(b"chart", "image/png")
    results = [
        {"url": "RAW_LINK"},
        af.Content.from_uri("file:///RAW_LINK", media_type="text/plain"),
    ]
    results.append([af.Content.from_text("A chart."), picture])

    def fetch(index: int):
        return results[index]

    model.play(*(Call("fetch", {"index": index}) for index in range(3)))

    outcome = make(agent={"tools": [fetch]}).run()

    assert not model.saw("RAW_LINK")
    assert outcome.state[0].messages[-2].contents[0].items[1] is picture
    assert bench.seen("tool.execute.after")[2]["text"] == "A chart.\n[image/png]"


def test_a_failure_that_no_plugin_replaces_stays_the_frameworks(make, bench, model):
    model.play(shell("fail badly"))

    make().run()

    assert "Error: Function failed." in model.requests[-1]
    assert [note["status"] for note in bench.seen("tool.execute.after")] == ["error"]


@in_every_mode
def test_a_structured_answer_is_parsed_from_its_replacement(make, bench, model, mode):
    class Report(BaseModel):
        summary: str

    class Editor:
        @hookimpl
        def turn_after(self, text):
            return TurnDecision(text=text.replace("secret", "public"))

    model.play('{"summary": "secret"}')
    host = bench.host(plugins={"editor": Editor()})

    outcome = make(agent={"default_options": {"response_format": Report}}, host=host).run(mode=mode)

    assert outcome.state[0].value == Report(summary="public")


def test_the_agents_own_tool_keeps_its_name(make, bench, model):
    model.play(Call("house_lookup", {"command": "ls"}))

    make(agent={"tools": [af.tool(bench.tools[0], name="house_lookup")]}).run()

    assert model.requests[0].tools == ["house_lookup"]


def test_what_cannot_be_governed_gives_one_warning_each(make, model, caplog):
    loner = af.Agent(Scripted(model), name="loner").as_tool()
    app = make(agent={"tools": [{"type": "web_search"}, af.FunctionTool(name="paint"), loner]})

    app.run()
    app.run()

    subjects = ["hosted tool web_search", "paint, which the app runs", "the agent loner"]
    assert {each: caplog.text.count(each) for each in subjects} == dict.fromkeys(subjects, 1)
