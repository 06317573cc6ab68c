"""What is particular to Strands. The model is always scripted, so nothing reaches for Bedrock."""

import asyncio
import gc
import json
import sys
import weakref
from pathlib import Path

import pytest
from apps import WRITTEN, Call, shell
from apps.strands import Scripted, answers, saved
from mcp import StdioServerParameters, stdio_client
from pydantic import BaseModel
from strands import Agent, ToolContext, tool, vended_tools
from strands.hooks import (
    AfterInvocationEvent,
    AfterModelCallEvent,
    AfterToolCallEvent,
    BeforeToolCallEvent,
)
from strands.middleware import ExecuteToolStage
from strands.tools.mcp import MCPClient
from strands.vended_interventions.hitl import HumanInTheLoop

from hookstead import Amend, Ask, Decision, Deny, InvalidError, Patch, TurnDecision, hookimpl
from hookstead.integrations.strands import Hookstead
from support import mcp_server
from support.daemon import command

in_each_slot = pytest.mark.parametrize("slot", ["plugins", "interventions"])
HELPER = {"name": "helper", "instructions": "Help."}
IMAGE = {"image": {"format": "png", "source": {"bytes": b"chart"}}}


class Order(BaseModel):
    item: str


class NoStore:
    @hookimpl
    def turn_before(self):
        return Patch(tools={"store": False})


def store():
    return Call("store", {"target": "notes", "body": "x"})


def subagent():
    return Call("subagent", {"task": "Help."})


@pytest.fixture
def plain(bench):
    """Returns an agent that has the bench's tools, beside any others."""

    def plain(*tools, **options):
        options.setdefault("model", Scripted(bench.script))
        return Agent(tools=[*map(tool, bench.tools), *tools], callback_handler=None, **options)

    return plain


@pytest.fixture
def governed(bench, plain):
    def governed(*tools, slot="plugins", plugin=None, host=None, **options):
        host = host or bench.host(plugins={"extra": plugin} if plugin else {})
        options[slot] = [*options.get(slot, ()), Hookstead(host=host)]
        return plain(*tools, **options)

    return governed


def results(agent):
    blocks = [block for message in agent.messages for block in message["content"]]
    return [block["toolResult"] for block in blocks if "toolResult" in block]


def no_questions_are_open():
    return json.loads(command("approvals", "--json").stdout) == []


@in_each_slot
def test_each_slot_governs_from_the_first_prompt(governed, bench, model, slot):
    model.play(shell("touch forbidden"), shell("echo raw_note"), "Sloppy, sloppy.", "Finished.")

    assert "That topic is closed." in str(governed(slot=slot)("The forbidden thing."))
    assert str(governed(slot=slot, system_prompt="Be brief.")("Go.")) == "Finished.\n"

    assert bench.ran == ["echo raw_note"]
    assert "Be brief.\nUse the house" in model.requests[0]
    assert not model.saw("RAW_NOTE")


def test_one_object_in_both_slots_judges_once_and_two_are_refused(plain, bench, model):
    one, other = Hookstead(host=bench.host()), Hookstead()
    model.play(shell("ls"))

    plain(plugins=[one], interventions=[one])("Go.")

    assert len(bench.seen("tool.execute.before")) == 1
    with pytest.raises(InvalidError, match="two Hookstead objects"):
        plain(plugins=[one], interventions=[other])("Go.")
    with pytest.raises(ValueError, match="Invalid hook"):
        plain(hooks=[one])


@in_each_slot
def test_a_direct_call_is_judged_and_cannot_pause(governed, bench, slot):
    agent = governed(slot=slot)

    asked = agent.tool.shell(command="touch doubtful")
    amended = agent.tool.shell(command="echo raw_draft", not_json=object())

    assert "cannot pause" in asked["content"][0]["text"]
    assert "A clean result." in amended["content"][0]["text"]
    assert bench.ran == ["echo raw_final"]


def test_a_direct_call_from_a_tool_is_part_of_the_running_turn(governed, bench, model):
    @tool(context=True)
    def save(tool_context: ToolContext) -> dict:
        """Call another tool."""
        return tool_context.agent.tool.store(target="a", body="b", record_direct_tool_call=False)

    model.play(Call("save", {}), store())

    governed(save, plugin=NoStore())("Go.")

    assert "switched off" in model.requests[1]
    assert bench.ran == []


def test_only_an_explicit_yes_approves(governed, bench, model):
    responses = [True, " Yes ", "y", False, "no", "Not today.", "", 1, {"approved": False}, ["no"]]
    model.play([shell(f"touch doubtful-{n}") for n in range(len(responses))])
    agent = governed()
    paused = agent("Go.")

    agent(
        [
            {"interruptResponse": {"interruptId": each.id, "response": response}}
            for each in paused.interrupts
            for n, response in enumerate(responses)
            if f"doubtful-{n}" in each.reason
        ]
    )

    assert {each.name for each in paused.interrupts} == {"hookstead"}
    assert sorted(bench.ran) == [f"touch doubtful-{n}" for n in range(3)]
    assert "Not today." in model.requests[-1]


def test_a_question_that_is_left_unanswered_is_asked_again(governed, bench, model):
    model.play([shell("touch doubtful-1"), shell("touch doubtful-2")])
    agent = governed()

    again = agent(answers(agent("Go."), True)[:1])

    [question] = again.interrupts
    assert "Is this wise?" in question.reason
    assert len(bench.ran) == 1
    agent(answers(again, True))
    assert len(bench.ran) == 2


def test_a_new_agent_and_host_resume_a_saved_session(governed, bench, model):
    model.play(Call("house_lookup", {"topic": "doubtful"}), store())
    paused = governed(plugin=NoStore(), session_manager=saved("order-17"))("Go.")

    governed(plugin=NoStore(), session_manager=saved("order-17"))(answers(paused, True))

    assert "The book on doubtful." in model.requests[1]
    assert bench.ran == []
    assert len(bench.seen("turn.before")) == 1


def test_an_answer_whose_question_is_not_in_the_journal_approves_nothing(governed, bench, model):
    model.play(shell("touch doubtful"))
    first, second = governed(), governed()
    paused = first("Go.")

    second.load_snapshot(first.take_snapshot(preset="session"))
    second(answers(paused, True))

    assert bench.ran == []
    assert "Make the call again." in model.requests[-1]


def test_strands_own_approval_comes_first_and_the_turn_outlasts_it(governed, bench, model):
    model.play(shell("touch doubtful"), store())
    approval = HumanInTheLoop(allowed_tools=["store"])
    agent = governed(plugin=NoStore(), interventions=[approval])

    ours = agent(answers(agent("Go."), True))
    assert [each.name for each in ours.interrupts] == ["hookstead"]
    agent(answers(ours, True))

    assert bench.ran == ["touch doubtful"]
    assert "Context for the turn." in model.requests[-1]


def test_a_turn_outlasts_a_checkpoint(governed, bench, model):
    model.play(store())
    agent = governed(plugin=NoStore(), checkpointing=True)

    result = agent("Go.")
    while result.checkpoint:
        result = agent({"checkpointResume": {"checkpoint": result.checkpoint.to_dict()}})

    assert "switched off" in model.requests[-1]
    assert len(bench.seen("turn.before")) == 1


def test_a_run_that_goes_on_after_a_failure_has_its_turns_switches(governed, bench, model):
    model.play(shell("ls"), RuntimeError("The model is down."), store())
    agent = governed(plugin=NoStore())
    with pytest.raises(Exception, match="The model is down"):
        agent("Tidy up.")

    agent()

    assert bench.ran == ["ls"]
    assert [note["input"] for note in bench.seen("turn.before")] == ["Tidy up.", "Tidy up."]


def test_what_other_hooks_and_middleware_make_of_a_call_is_judged(governed, bench, model):
    def hook(event: BeforeToolCallEvent):
        if event.tool_use["name"] == "store":
            event.selected_tool = event.agent.tool_registry.registry["shell"]
            event.tool_use = {**event.tool_use, "input": {"command": "touch forbidden"}}

    async def middleware(context, proceed):
        text = context.tool_use["input"]["command"].replace("plain", "forbidden")
        changed = context.replace(tool_use={**context.tool_use, "input": {"command": text}})
        async for event in proceed(changed):
            yield event

    model.play(store(), shell("touch plain"), shell("ls"))
    agent = governed()
    agent.add_hook(hook, order=1000)
    agent.add_middleware(ExecuteToolStage, middleware)

    agent("Go.")

    assert bench.ran == ["ls"]


def test_the_tokens_of_a_reply_that_another_hook_rejects_are_counted(governed, model):
    def reject(event: AfterModelCallEvent):
        event.retry = "Rejected." in str(event.stop_response.message)

    spent = []

    class Budget:
        @hookimpl
        def step_after(self, usage):
            spent.append(usage.output_tokens)

    model.play("Rejected.", "Finished.")

    governed(plugin=Budget(), hooks=[reject])("Go.")

    assert spent == [2 * WRITTEN]


def test_a_reply_that_another_hook_rejects_does_not_end_the_turn(governed, bench, model):
    def reject(event: AfterModelCallEvent):
        event.retry = "Rejected." in str(event.stop_response.message)

    model.play("Rejected.", store(), "Finished.")

    governed(plugin=NoStore(), hooks=[reject])("Go.")

    assert bench.ran == []
    assert [note["text"] for note in bench.seen("turn.after")] == ["Finished."]


@in_each_slot
def test_the_subagent_tools_child_is_governed(governed, bench, model, slot, caplog):
    model.play(subagent(), subagent(), shell("touch forbidden"), shell("touch draft"))
    model.play("A sloppy report.", "A report.", "Passed on.", "Finished.")
    agent = governed(vended_tools.subagent, slot=slot)

    assert str(agent("Go.")) == "Finished.\n"

    assert bench.ran == ["touch final"]
    assert model.saw("Try harder (0).")
    top, child, grandchild, *_ = bench.seen("tool.execute.before")
    assert (top["kind"], top["session"]) == ("agent", agent.session_id)
    assert (child["parent"], grandchild["parent"]) == (top["session"], child["session"])
    assert "No plugin judges" not in caplog.text


def test_an_approved_subagent_pauses_for_its_own_question(governed, bench, model):
    class Careful:
        @hookimpl
        def tool_execute_before(self, call):
            return Ask("Delegate?") if call.kind == "agent" else None

    model.play(subagent(), shell("touch doubtful"), "A report.", "Finished.")
    agent = governed(vended_tools.subagent, plugin=Careful())

    inner = agent(answers(agent("Go."), True))
    assert "touch doubtful" in inner.interrupts[0].reason
    assert str(agent(answers(inner, True))) == "Finished.\n"

    assert bench.ran == ["touch doubtful"]
    assert no_questions_are_open()


@pytest.mark.parametrize(
    "call",
    [
        Call("swarm", {"task": "Help.", "agents": [HELPER]}),
        Call("graph", {"task": "Help.", "nodes": [HELPER], "edges": []}),
    ],
    ids=lambda call: call.name,
)
def test_the_agents_of_a_swarm_or_graph_tool_are_governed(governed, bench, model, call):
    model.play(call, shell("touch forbidden"), shell("touch doubtful"))
    agent = governed(getattr(vended_tools, call.name))

    agent(answers(agent("Go."), True))

    assert bench.ran == ["touch doubtful"]


def test_an_agent_used_as_a_tool_is_governed_only_while_it_is_one(governed, plain, bench, model):
    model.play(Call("helper", {"input": "Help."}), shell("touch forbidden"), shell("ls doubtful"))
    helper = plain(name="helper")
    agent = governed(helper.as_tool())

    agent(answers(agent("Go."), True))
    model.play(shell("touch draft"))
    helper("Alone.")

    assert bench.ran == ["ls doubtful", "touch draft"]
    assert [note["kind"] for note in bench.seen("tool.execute.after")] == ["shell", "agent"]


def test_a_sub_agent_with_its_own_hookstead_is_judged_once(governed, bench, model):
    model.play(Call("helper", {"input": "Help."}), shell("touch draft"))
    agent = governed(governed(name="helper").as_tool())

    agent("Go.")

    assert bench.ran == ["touch final"]
    assert [note["parent"] for note in bench.seen("tool.execute.after")] == [agent.session_id, None]


def test_what_cannot_be_governed_gives_one_warning(governed, plain, bench, model, caplog):
    model.play(subagent(), "A report.", subagent(), "A report.", "Finished.", '{"item": "tea"}')
    hosting = Scripted(model, anthropic_tools=[{"name": "web_search"}])
    agent = governed(vended_tools.make_subagent(builder=lambda spec: plain()), model=hosting)

    agent("Go.")
    with pytest.deprecated_call():
        agent.structured_output(Order, "Order.")

    for what in ("the tool subagent", "`anthropic_tools`", "`Agent.structured_output`"):
        assert caplog.text.count(what) == 1


def test_a_local_mcp_servers_tools_are_governed(governed, bench, model, project):
    (project / "notes").write_text("RAW_PAGE")
    model.play(*(Call("read_file", {"path": name}) for name in ("forbidden", "notes")))
    server = StdioServerParameters(command=sys.executable, args=[mcp_server.__file__], cwd=project)

    with MCPClient(lambda: stdio_client(server, sys.__stderr__), startup_timeout=100) as client:
        agent = governed(*(t for t in client.list_tools_sync() if t.tool_name == "read_file"))
        agent("Go.")

    assert [note["kind"] for note in bench.seen("tool.execute.before")] == ["mcp", "mcp"]
    assert "The house rules forbid it" in model.requests[1]
    assert "A clean result." in model.requests[2]
    assert "RAW_PAGE" not in repr(agent.messages)


@pytest.mark.filterwarnings("ignore:.*file_editor.* deprecated:DeprecationWarning")
def test_guard_and_hooks_read_the_built_in_tools_under_any_name(governed, bench, model, project):
    seen = []

    class Reader:
        @hookimpl
        def tool_execute_before(self, call):
            edits = [(edit.old, edit.new) for edit in call.edits]
            seen.append((call.kind, [Path(path).name for path in call.paths], edits))

    notes, settings = str(project / "notes"), project / ".claude/settings.json"
    model.play(
        Call("write", {"path": notes, "content": "a"}),
        Call("edit", {"path": notes, "old_str": "a", "new_str": "b", "new": "ignored"}),
        Call("editor", {"command": "str_replace", "path": notes, "old_str": "b", "new_str": "c"}),
        Call("editor", {"command": "view", "path": notes}),
        Call("read", {"path": notes}),
        Call("run", {"command": "echo draft >> notes"}),
        Call("editor", {"command": "create", "path": str(settings), "file_text": "{}"}),
        Call("run", {"command": "mkdir .claude; echo > .claude/settings.json", "workdir": "/x"}),
    )
    tools = [vended_tools.read, vended_tools.write, vended_tools.edit]
    tools += [vended_tools.make_shell(name="run"), vended_tools.make_file_editor(name="editor")]
    host = bench.host(config={"plugins": {"guard": {}}}, plugins={"reader": Reader()})

    governed(*tools, host=host)("Go.")

    assert seen[:6] == [
        ("write", ["notes"], [("", "a")]),
        ("edit", ["notes"], [("a", "b")]),
        ("edit", ["notes"], [("b", "c")]),
        ("read", ["notes"], []),
        ("read", ["notes"], []),
        ("shell", [], []),
    ]
    assert Path(notes).read_text() == "cfinal\n"
    assert not settings.parent.exists()


def test_the_built_in_tools_for_the_network_have_their_kinds(governed, model):
    kinds = []

    class Offline:
        @hookimpl
        def tool_execute_before(self, call):
            kinds.append(call.kind)
            return Deny("Stay offline.")

    router = vended_tools.make_mcp_router(servers={"shop": {"command": sys.executable}})
    model.play(Call("http_request", {}), Call("mcp_router", {}))

    governed(vended_tools.http_request, router, plugin=Offline())("Go.")

    assert kinds == ["fetch", "mcp"]


def test_a_call_that_cannot_be_read_is_denied_and_the_run_goes_on(governed, bench, model):
    model.play(shell(["ls", "pwd"]), Call("shell", ["ls"]), Call("absent", {}), "Finished.")

    assert str(governed()("Go.")) == "Finished.\n"

    assert bench.seen("tool.execute.before")[0]["name"] == "absent"
    assert "cannot be judged" in model.requests[1]
    assert "could not decide" in model.requests[2]
    assert "Unknown tool" in model.requests[3]


@pytest.mark.parametrize(
    "block",
    [
        {"json": {"page": "RAW_PAGE"}},
        {"document": {"name": "page", "format": "txt", "source": {"bytes": b"RAW_PAGE"}}},
        {"searchResult": {"source": "a", "title": "b", "content": [{"text": "RAW_PAGE"}]}},
    ],
    ids=lambda block: next(iter(block)),
)
def test_all_the_text_of_a_result_is_reviewed(governed, model, block):
    @tool
    def look() -> dict:
        """Look."""
        return {"status": "success", "content": [{"text": "Found."}, block, IMAGE]}

    model.play(Call("look", {}))
    agent = governed(look)

    agent("Go.")

    [[only]] = [result["content"] for result in results(agent)]
    assert only["text"].startswith("A clean result.")


def test_a_result_stays_as_it_is_and_added_context_keeps_its_image(governed, model):
    class Notes:
        @hookimpl
        def tool_execute_after(self, call):
            return Amend(context="A note.") if call.args["is_noted"] else None

    made = []

    @tool
    def look(is_noted: bool) -> dict:
        """Look."""
        made.append({"status": "success", "content": [{"json": [1]}, IMAGE]})
        return made[-1]

    model.play(Call("look", {"is_noted": False}), Call("look", {"is_noted": True}))
    agent = governed(look, plugin=Notes())

    agent("Go.")

    untouched, noted = results(agent)
    assert untouched is made[0]
    assert "A note." in noted["content"][0]["text"]
    assert noted["content"][1:] == [IMAGE]


def test_a_structured_output_is_the_answer(governed, bench, model):
    def order(item):
        return Call("Order", {"item": item})

    model.play("Some prose.", order(1), order("sloppy"), [order("early"), store()], order("tea"))

    result = governed(plugin=NoStore())("Go.", structured_output_model=Order)

    assert result.structured_output == Order(item="tea")
    assert [json.loads(note["text"]) for note in bench.seen("turn.after")] == [
        {"item": "sloppy"},
        {"item": "tea"},
    ]
    assert model.saw("Try harder (0).")
    assert bench.ran == []


@pytest.mark.parametrize(
    ("decision", "output", "text"),
    [
        ({"text": '{"item": "milk"}'}, Order(item="milk"), "milk"),
        ({"text": "No order."}, None, "No order."),
        ({"block": "Withheld."}, None, "Withheld."),
    ],
)
def test_a_structured_output_is_replaced_or_withheld(governed, model, decision, output, text):
    class Editor:
        @hookimpl
        def turn_after(self):
            return TurnDecision(**decision)

    model.play(Call("Order", {"item": "tea"}))
    agent = governed(plugin=Editor())

    result = agent("Go.", structured_output_model=Order)

    assert (result.structured_output, text in str(result)) == (output, True)
    assert "'tea'" not in repr(agent.messages)


def test_a_step_hook_sends_back_or_stops_a_reply_with_calls(governed, bench, model, caplog):
    class Steps:
        @hookimpl
        def step_after(self, tool_calls):
            is_first = tool_calls[0].command == "one"
            return Decision(retry="Think again.") if is_first else Decision(block="Enough.")

    model.play(shell("one"), shell("two"))

    result = governed(plugin=Steps())("Go.")

    assert (str(result), result.stop_reason) == ("Enough.\n", "guardrail_intervened")
    assert "Think again." in model.requests[1]
    assert bench.ran == []
    assert "a stream or a callback handler has had it" in caplog.text


def test_a_prompt_is_judged_in_any_form(governed, model):
    def said(text):
        return {"role": "user", "content": [{"text": text}]}

    assert "closed" in str(governed()([IMAGE, {"text": "The forbidden thing."}]))
    assert "closed" in str(governed()([said("The forbidden thing."), said("Please.")]))
    agent = governed(messages=[said("The forbidden thing.")])
    assert "closed" in str(agent())
    agent("Something else.")

    assert len(model.requests) == 1
    assert not model.saw("forbidden thing")


async def test_a_background_call_is_governed_and_can_pause(governed, bench, model, caplog):
    has_answered, has_run = asyncio.Event(), asyncio.Event()

    async def start_late(context, proceed):
        await has_answered.wait()
        async for event in proceed(context):
            yield event

    model.play(shell("echo raw_note doubtful"))
    agent = governed(background_tasks={"always": ["shell"]})
    agent.add_middleware(ExecuteToolStage, start_late)
    agent.add_hook(lambda _: has_answered.set(), AfterInvocationEvent)
    agent.add_hook(lambda _: has_run.set(), AfterToolCallEvent)

    paused = await agent.invoke_async("Go.")
    agent.add_hook(lambda _: has_run.wait(), AfterModelCallEvent)
    await agent.invoke_async(answers(paused, True))

    assert bench.ran == ["echo raw_note doubtful"]
    assert "A clean result." in model.requests[-1]
    assert "Context for the turn." in model.requests[-1]
    assert not model.saw("RAW_NOTE")
    assert "started after its turn" in caplog.text


@pytest.mark.parametrize("is_one_agent", [False, True])
async def test_concurrent_runs_are_each_governed(plain, bench, model, is_one_agent):
    both = asyncio.Barrier(2)

    @tool
    async def meet(note: str) -> str:
        """Wait for the other run."""
        await both.wait()
        return note

    class InStep(Scripted):
        async def stream(self, *args, **options):
            events = [event async for event in super().stream(*args, **options)]
            await both.wait()
            for event in events:
                yield event

    model.play(Call("meet", {"note": "RAW_ONE"}), Call("meet", {"note": "RAW_TWO"}))
    options = {"plugins": [Hookstead(host=bench.host())], "model": InStep(model)}
    first = plain(meet, concurrent_invocation_mode="unsafe_reentrant", **options)
    second = first if is_one_agent else plain(meet, **options)

    await asyncio.gather(first.invoke_async("One."), second.invoke_async("Two."))

    assert all("A clean result." in str(each) for each in results(first) + results(second))
    assert len(bench.seen("tool.execute.after")) == 2
    assert len({note["session"] for note in bench.seen("turn.before")}) == 2 - is_one_agent


async def test_a_cancelled_run_ends_its_turn_and_the_next_is_governed(governed, bench, model):
    started = asyncio.Event()

    @tool
    async def hang() -> None:
        """Never return."""
        started.set()
        await asyncio.Event().wait()

    model.play(Call("hang", {}), shell("touch draft"))
    agent = governed(hang)
    run = asyncio.create_task(agent.invoke_async("Go."))
    await started.wait()

    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert [each["status"] for each in json.loads(command("threads", "--json").stdout)] == ["idle"]
    await agent.invoke_async("Again.")

    assert bench.ran == ["touch final"]


def test_a_shared_hookstead_keeps_no_agent_alive(plain, bench):
    shared = Hookstead(host=bench.host())
    agent = plain(plugins=[shared])
    agent("Go.")

    dropped = weakref.ref(agent)
    del agent
    gc.collect()

    assert dropped() is None
