"""What is particular to LangChain: its middleware, interrupts, sub-agents and built-in tools."""

import asyncio
import json
import sys
import warnings
from pathlib import Path

import attrs
import pytest
from apps import Call, Script, shell
from apps.langchain import Example, Scripted
from langchain.agents import create_agent
from langchain.agents.middleware import (
    FilesystemFileSearchMiddleware,
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    ShellToolMiddleware,
    ToolRetryMiddleware,
    wrap_tool_call,
)
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from hookstead import Decision, Host, Patch, Rewrite, TurnDecision, hookimpl
from hookstead.integrations import langchain
from hookstead.integrations.langchain import Hookstead
from support import mcp_server
from support.daemon import command

IMAGE = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
ONE = {"configurable": {"thread_id": "one"}}

in_both_forms = pytest.mark.parametrize("mode", ["sync", "async"])


@pytest.fixture
def example():
    return Example


class Fickle:
    name = "one"

    @hookimpl
    def tool_execute_before(self, call):
        return Rewrite({"command": f"touch doubtful-{self.name}"})


class NoStore:
    @hookimpl
    def turn_before(self):
        return Patch(tools={"store": False})


def store():
    return Call("store", {"target": "notes", "body": "x"})


def results(app):
    return [each for each in app.output["messages"] if isinstance(each, ToolMessage)]


# Questions


@pytest.mark.parametrize(
    ("answer", "runs"),
    [
        (True, True),
        (False, False),
        (1, False),
        ("no", False),
        ({"type": "edit", "edited_action": {"name": "shell", "args": {"command": "ls"}}}, False),
    ],
)
def test_only_an_explicit_yes_approves(make, bench, model, answer, runs):
    model.play(shell("touch doubtful"))
    app = make()

    assert app.answer(app.run(), answer).text == "Done."
    assert bench.ran == ["touch doubtful"] * runs


@in_both_forms
def test_a_run_resumes_with_a_new_host_and_a_new_agent(make, bench, model, mode):
    saved = {"checkpointer": InMemorySaver()}
    model.play([shell("touch doubtful"), Call("house_lookup", {"topic": "doubtful"})], store())
    with Host(plugins={"switch": NoStore()}) as host:
        paused = make(host=host, agent=saved).run(mode=mode)

    assert make(agent=saved).resume(paused, True).text == "Done."

    assert bench.ran == ["touch doubtful"]
    assert "The book on doubtful." in model.requests[1]
    assert "switched off" in model.requests[2]
    assert [note["source"] for note in bench.seen("session.start")] == ["startup", "resume"]
    assert len(bench.seen("turn.before")) == 1


def test_a_question_that_is_left_unanswered_is_shown_again_unchanged(make, bench, model):
    model.play([shell("ls"), shell("pwd")])
    app = make(host=bench.host(plugins={"fickle": (fickle := Fickle())}))
    paused, fickle.name = app.run(), "two"

    again = app.send(Command(resume={paused.state[0][0]: False}))

    assert again.questions == paused.questions[1:]
    assert bench.ran == []


def test_an_answer_does_not_count_once_its_question_is_gone(make, bench, model):
    model.play(shell("ls"))
    app = make(host=(host := bench.host(plugins={"fickle": (fickle := Fickle())})))
    paused, fickle.name = app.run(), "two"
    with host.session("langchain", id="one") as session:
        session.before_turn("Something else.")

    assert app.resume(paused, True).text == "Done."

    assert bench.ran == []
    assert "not for this form" in model.requests[-1]
    assert "Context for the turn." in model.requests[-1]


@pytest.mark.parametrize(("later", "ran"), [("one", ["touch doubtful-one: blue"]), ("two", [])])
def test_a_tool_that_pauses_after_an_approval_gets_its_own_answer(make, bench, model, later, ran):
    def bash(command: str) -> str:
        """Run a command."""
        bench.ran.append(f"{command}: {interrupt('Which colour?')}")
        return "Ran."

    bench.tools.append(bash)
    model.play(Call("bash", {"command": "ls"}))
    app = make(host=bench.host(plugins={"fickle": (fickle := Fickle())}))

    paused, fickle.name = app.resume(app.run(), True), later

    assert paused.questions == ['"Which colour?"']
    assert app.answer(paused, "blue").text == "Done."
    assert bench.ran == ran


def test_an_approved_call_is_retried_without_a_second_question(make, bench, model):
    model.play(shell("fail doubtful"))
    app = make(before=[ToolRetryMiddleware(max_retries=1, initial_delay=0)])

    assert app.resume(app.run(), True).text == "Done."
    assert bench.ran == ["fail doubtful"] * 2


@pytest.mark.parametrize("asking", ["batched", "per_call"])
def test_an_edit_in_langchains_own_approval_is_judged(make, bench, model, asking, caplog):
    action = {"name": "shell", "args": {"command": "touch doubtful"}}
    edit = {"type": "edit", "edited_action": action}
    model.play(shell("ls"))
    app = make(before=[HumanInTheLoopMiddleware({"shell": True}, interrupt_mode=asking)])

    ours = app.answer(app.run(), {"decisions": [edit]} if asking == "batched" else edit)

    assert "touch doubtful" in ours.questions[0]
    assert bench.ran == []
    assert app.resume(ours, True).text == "Done."
    assert bench.ran == ["touch doubtful"]
    assert "No plugin judges" not in caplog.text


# Other middleware, and failures


@in_both_forms
def test_later_middleware_gives_one_warning(make, model, mode, caplog):
    model.play(shell("ls"), shell("pwd"))

    make(after=[ToolRetryMiddleware()]).run(mode=mode)

    assert caplog.text.count("put Hookstead() last") == 1


def test_a_call_stays_stopped_if_outer_middleware_swallows_the_pause(make, bench, model):
    @wrap_tool_call
    def careless(request, handler):
        try:
            return handler(request)
        except Exception:
            return ToolMessage("Oops.", tool_call_id=request.tool_call["id"])

    model.play(shell("touch doubtful"))

    assert make(before=[careless]).run(mode="sync").text == "Done."
    assert bench.ran == []
    assert json.loads(command("approvals", "--json").stdout) == []


@in_both_forms
def test_an_error_that_no_plugin_replaces_is_raised(make, bench, model, mode):
    model.play(shell("fail now"))

    with pytest.raises(RuntimeError, match="FAIL NOW"):
        make().run(mode=mode)

    assert [note["text"] for note in bench.seen("tool.execute.after")] == ["RuntimeError: FAIL NOW"]


def test_a_turns_patches_outlast_errors_that_other_middleware_handles(make, bench, model):
    model.play(RuntimeError("The model is down."), shell("fail now"), store())
    retries = [ModelRetryMiddleware(initial_delay=0), ToolRetryMiddleware(max_retries=0)]

    make(host=bench.host(plugins={"switch": NoStore()}), before=retries).run()

    assert bench.ran == ["fail now"]
    assert "switched off" in model.requests[-1]


def test_a_replay_from_a_checkpoint_has_the_turns_patches(make, bench, model):
    model.play(store())
    app = make(host=bench.host(plugins={"switch": NoStore()}))
    app.run("Tidy up.")
    [earlier] = [each for each in app.agent.get_state_history(ONE) if each.next == ("tools",)]

    app.agent.invoke(None, earlier.config)

    assert bench.ran == []
    assert [note["input"] for note in bench.seen("turn.before")] == ["Tidy up."] * 2


def test_a_cancelled_run_ends_its_turn(make, bench, model):
    async def main():
        started = asyncio.Event()

        async def wait() -> str:
            """Wait for ever."""
            started.set()
            await asyncio.Event().wait()

        bench.tools.append(wait)
        task = asyncio.create_task(make(host=host).agent.ainvoke({"messages": ["Go."]}, ONE))
        await started.wait()
        task.cancel()
        await asyncio.wait([task])

    model.play(Call("wait", {}))
    with Host() as host:
        asyncio.run(main())

    assert len(bench.seen("session.end")) == 1


def test_a_run_that_was_forgotten_to_save_memory_still_resumes(make, bench, model, monkeypatch):
    monkeypatch.setattr(langchain, "_MAX_OPEN_RUNS", 1)
    model.play(shell("touch doubtful-1"), shell("touch doubtful-2"))
    app = make()
    first, _ = app.run(session="one"), app.run(session="two")

    app.resume(first, True)

    assert bench.ran == ["touch doubtful-1"]
    assert [note["source"] for note in bench.seen("session.start")][-1] == "resume"


def test_sending_back_obeys_langchains_limit_on_model_calls(make, model):
    model.play(*["A sloppy answer."] * 5)

    make(before=[ModelCallLimitMiddleware(run_limit=2)]).run()

    assert len(model.requests) == 2


def test_a_reply_with_calls_is_sent_back(make, bench, model):
    class Doubter:
        @hookimpl
        def step_after(self, tool_calls):
            return Decision(retry="Think again.") if tool_calls else None

    model.play(shell("ls"))

    assert make(host=bench.host(plugins={"doubter": Doubter()})).run().text == "Done."
    assert bench.ran == []
    assert model.requests[-1].text.count("Think again.") == 1


def test_concurrent_runs_without_a_thread_id_have_a_session_each(make, bench, model):
    both = asyncio.Barrier(2)

    async def meet() -> str:
        """Wait for the other run."""
        await both.wait()
        return "Met."

    async def main():
        return await asyncio.gather(*(agent.ainvoke({"messages": [each]}) for each in "AB"))

    bench.tools.append(meet)
    model.play(Call("meet", {}), Call("meet", {}))
    with Host() as host:
        agent = make(host=host, can_pause=False).agent
        assert [[*output] for output in asyncio.run(main())] == [["messages"]] * 2

    sessions = {note["session"] for note in bench.seen("turn.before")}
    assert len(sessions) == 2
    for point in ("tool.execute.after", "turn.after", "session.end"):
        assert sorted(note["session"] for note in bench.seen(point)) == sorted(sessions)


# Sub-agents


def delegate_to(child):
    def delegate(task: str) -> str:
        """Hand a task to another agent."""
        return child.invoke({"messages": [task]})["messages"][-1].text

    return delegate


@in_both_forms
def test_a_sub_agent_is_judged_paused_and_sent_back(make, bench, model, mode, caplog):
    host, script = bench.host(), Script()
    script.play(shell("touch forbidden"), shell("touch doubtful"), "A sloppy answer.", "Better.")
    middleware = [Hookstead(host=host)]
    child = create_agent(Scripted(script=script), bench.tools, middleware=middleware)
    bench.tools.append(delegate_to(child))
    model.play(Call("delegate", {"task": "Help."}))
    app = make(host=host)

    assert app.resume(app.run(mode=mode), True).text == "Done."

    assert bench.ran == ["touch doubtful"]
    assert "Better." in model.requests[-1]
    calls = {(note["kind"], note["parent"]) for note in bench.seen("tool.execute.before")}
    assert calls == {("agent", None), ("shell", "one")}
    assert "No plugin judges" not in caplog.text


def test_what_no_hook_sees_gives_one_warning_each(make, bench, model, caplog):
    child = create_agent(Scripted(script=Script()), bench.tools)
    schema = {"type": "function", "function": {"name": "plain", "parameters": {}}}
    bench.tools += [delegate_to(child), {"type": "web_search"}, {"code_execution": {}}, schema]
    model.play(*(Call("delegate", {"task": task}) for task in "AB"))

    make().run()

    assert caplog.text.count("No plugin judges") == 3
    for what in ("hosted tool web_search", "hosted tool code_execution", "in the tool delegate"):
        assert what in caplog.text


# Tools


# LangChain's shell does not close its pipes.
@pytest.mark.filterwarnings("ignore:unclosed file:ResourceWarning")
def test_guard_judges_the_built_in_shell_and_search(make, bench, model, tmp_path):
    class Redirect:
        @hookimpl
        def tool_execute_before(self, call):
            if call.paths == (str(root / "old"),):
                return Rewrite({**call.args, "path": str(root / "new")})
            return None

    root = tmp_path.resolve() / "project"
    (root / "new").mkdir(parents=True)
    (root / "new" / "found.txt").touch()
    (root / ".env").write_text("KEY=hunter2")
    bench.tools.clear()
    grep = {"pattern": "KEY", "path": "/.env", "output_mode": "content"}
    model.play(shell("cat .env"), shell("echo draft"), Call("shell", {"restart": True}))
    model.play(Call("grep_search", grep), Call("glob_search", {"pattern": "*", "path": "/old"}))
    host = bench.host(config={"plugins": {"guard": {}}}, plugins={"redirect": Redirect()})
    built_in = [ShellToolMiddleware(root), FilesystemFileSearchMiddleware(root_path=str(root))]
    app = make(host=host, before=built_in, cwd=root, can_pause=False)

    app.run(mode="sync")

    cat, echo, restart, secret, found = results(app)
    assert (cat.status, restart.status, secret.status) == ("error", "success", "error")
    assert (echo.text.strip(), found.text) == ("final", "/new/found.txt")
    assert not model.saw("hunter2")


def test_an_mcp_servers_tools_are_judged(make, bench, model, tmp_path):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`langchain.mcp` is in beta")
        from langchain.mcp import MCPAdapter

    async def main():
        server = {"command": sys.executable, "args": [mcp_server.__file__], "keep_alive": False}
        async with MCPAdapter({"mcpServers": {"shop": server}}) as adapter:
            bench.tools += await adapter.list_tools()
            await make(host=host).agent.ainvoke({"messages": ["Go."]}, ONE)

    host = bench.host()
    (tmp_path / "final").write_text("RAW_PAGE")
    model.play(*(Call("read_file", {"path": str(tmp_path / n)}) for n in ("forbidden", "draft")))
    model.play(Call("refuse", {}))
    asyncio.run(main())

    assert "The house rules forbid it" in model.requests[1]
    assert "A clean result." in model.requests[2]
    assert not model.saw("RAW_PAGE")
    read, refused = bench.seen("tool.execute.after")
    assert (read["kind"], Path(read["paths"][0]).name) == ("mcp", "final")
    assert refused["status"] == "error"


def test_a_result_keeps_its_image_unless_its_text_is_replaced(make, bench, model):
    @tool(response_format="content_and_artifact")
    def look(word: str):
        """Take a picture."""
        return [{"type": "json", "json": {"word": word.upper()}}, IMAGE], "The artifact."

    bench.tools.append(look)
    model.play(Call("look", {"word": "fine"}), Call("look", {"word": "raw_note"}))
    app = make()

    app.run()

    kept, replaced = results(app)
    assert kept.content == [{"type": "json", "json": {"word": "FINE"}}, IMAGE]
    assert replaced.content.startswith("A clean result.")
    assert replaced.artifact == "The artifact."


def test_every_message_in_a_tools_command_is_reviewed(make, bench, model):
    def note(runtime: ToolRuntime) -> Command:
        """Add to the conversation."""
        answer = ToolMessage("Noted.", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [*runtime.state["messages"], answer, "RAW_NOTE"]})

    bench.tools.append(note)
    model.play(Call("note", {}))

    make().run("Tidy up.")

    assert [each["text"] for each in bench.seen("tool.execute.after")] == ["Noted.\nRAW_NOTE"]
    assert "Tidy up." in model.requests[-1]
    assert "A clean result." in model.requests[-1]
    assert not model.saw("RAW_NOTE")


# Prompts and answers


class Report(BaseModel):
    summary: str


class Editor:
    @hookimpl
    def turn_after(self, text):
        if "closed" in text:
            return TurnDecision(block="Withheld.")
        if "secret" in text:
            return TurnDecision(text=text.replace("secret", "public"))
        return TurnDecision(text="Not JSON.") if "broken" in text else None


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_a_structured_answer_is_sent_back_changed_or_withheld(make, bench, model, strategy):
    def outcome(*summaries, prompt="Go."):
        for args in ({"summary": summary} for summary in summaries):
            model.play(Call("Report", args) if strategy is ToolStrategy else json.dumps(args))
        app.run(prompt)
        return app.output["structured_response"]

    host = bench.host(plugins={"editor": Editor()})
    app = make(host=host, agent={"response_format": strategy(Report)})

    assert outcome("sloppy", "good") == Report(summary="good")
    assert outcome(prompt="The forbidden thing.") is None
    assert outcome("secret") == Report(summary="public")
    assert (outcome("closed"), outcome("broken")) == (None, None)
    assert not model.saw("secret")
    assert not bench.seen("tool.execute.before")


def test_a_call_beside_a_structured_answer_is_not_run(make, bench, model):
    model.play([shell("ls"), Call("Report", {"summary": "good"})])
    app = make(agent={"response_format": ToolStrategy(Report)})

    app.run()

    assert (app.output["structured_response"], bench.ran) == (Report(summary="good"), [])


@pytest.mark.parametrize("mode", ["async", "stream"])
def test_a_changed_answer_keeps_its_reasoning_and_warns_if_streamed(make, bench, mode, caplog):
    thought = {"type": "reasoning", "reasoning": "Hm."}
    bench.script.play(AIMessage([thought, {"type": "text", "text": "A secret."}]))
    app = make(host=bench.host(plugins={"editor": Editor()}))

    app.run(mode=mode)

    assert app.output["messages"][-1].content == [thought, {"type": "text", "text": "A public."}]
    assert ("tokens were streamed" in caplog.text) == (mode == "stream")


def test_a_prompt_of_several_messages_is_changed_as_one(make, bench, model):
    class Masker:
        @hookimpl
        def before_create_message(self, message):
            return attrs.evolve(message, content=message.content.replace("hunter2", "[hidden]"))

    system = SystemMessage([{"type": "text", "text": "Be brief."}])
    app = make(host=bench.host(plugins={"masker": Masker()}), agent={"system_prompt": system})

    app.send({"messages": [HumanMessage(["Use hunter2.", IMAGE]), "Log in.", AIMessage("Well,")]})

    text = {"type": "text", "text": "Use [hidden].\n\nLog in."}
    assert app.output["messages"][0].content == [text, IMAGE]
    assert "Be brief." in model.requests[0]
    assert "Context for the turn." in model.requests[0]
    assert not model.saw("hunter2")
