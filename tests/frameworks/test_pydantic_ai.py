import asyncio
import sys
from pathlib import Path

import pytest
from apps import Call, shell
from apps.pydantic_ai import scripted
from fastmcp.client.transports import StdioTransport
from pydantic import BaseModel, SecretStr
from pydantic_ai import (
    Agent,
    AgentRunError,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    Tool,
    ToolApproved,
    ToolDefinition,
    ToolReturn,
    WebSearchTool,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, NativeTool
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelRequest
from pydantic_ai.toolsets import ExternalToolset

from hookstead import Deny, Rewrite, hookimpl
from hookstead.integrations.pydantic_ai import Hookstead
from support import mcp_server


@pytest.fixture
def agent(bench):
    def agent(*, capabilities=(), host=None, **options):
        ours = Hookstead(host=host or bench.host())
        options.setdefault("tools", bench.tools)
        return Agent(scripted(bench.script), capabilities=[ours, *capabilities], **options)

    return agent


async def test_a_local_mcp_tool_is_judged_by_its_path_and_its_result_reviewed(agent, bench, model):
    Path("note").write_text("RAW_NOTE")
    model.play(*(Call("read_file", {"path": name}) for name in ("forbidden", "note")))
    server = MCPToolset(
        StdioTransport(
            sys.executable, [mcp_server.__file__], keep_alive=False, log_file=Path("mcp.log")
        )
    )

    await agent(toolsets=[server]).run("Go.")

    assert "The house rules forbid it" in model.requests[1]
    assert "A clean result." in model.requests[2]
    assert not model.saw("RAW_NOTE")
    assert {note["kind"] for note in bench.seen("tool.execute.before")} == {"mcp"}


async def test_what_a_later_capability_makes_of_the_arguments_is_judged(agent, bench, model):
    class Changer(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {"command": "touch forbidden"}

    model.play(shell("ls"))

    await agent(capabilities=[Changer()]).run("Go.")

    assert bench.ran == []


async def test_a_rewrite_is_validated_and_spoils_no_other_argument(agent, bench, model):
    class Rewriter:
        @hookimpl
        def tool_execute_before(self, call):
            count = call.args["count"]
            return Rewrite({**call.args, "count": {1: "2", 3: "many"}.get(count, count)})

    got = []

    def pay(count: int, key: SecretStr) -> str:
        got.append((count, key.get_secret_value()))
        return "Paid."

    model.play(*(Call("pay", {"count": count, "key": "k"}) for count in (1, 3)))

    await agent(tools=[pay], host=bench.host(plugins={"rewriter": Rewriter()})).run("Go.")

    assert got == [(2, "k")]
    assert "does not fit the tool" in model.requests[2]


async def test_a_shell_whose_one_parameter_is_a_model_is_a_shell(agent, model):
    class Job(BaseModel):
        command: str

    ran = []

    def bash(job: Job) -> str:
        ran.append(job.command)
        return "Ran."

    model.play(*(Call("bash", {"command": f"touch {name}"}) for name in ("forbidden", "draft")))

    await agent(tools=[bash]).run("Go.")

    assert ran == ["touch final"]


async def test_the_harnesss_file_tools_have_their_paths_and_edits(agent, bench, model):
    class NoIgnores:
        @hookimpl
        def tool_execute_before(self, call):
            return Deny("No ignores.") if any("ignore" in e.new for e in call.edits) else None

    def edit_file(path: str, old_text: str, new_text: str) -> str:
        return "Edited."

    edits = [("a.py", "# type: ignore"), (".claude/settings.json", "{}"), ("a.py", "pass")]
    model.play(*(Call("edit_file", {"path": p, "old_text": "x", "new_text": t}) for p, t in edits))
    host = bench.host(plugins={"no-ignores": NoIgnores()}, config={"plugins": {"guard": {}}})

    await agent(tools=[edit_file], host=host).run("Go.")

    assert [call["status"] for call in bench.log()] == ["denied", "denied", "success"]


@pytest.mark.parametrize(
    "result", [{"rows": ["RAW_NOTE"]}, ToolReturn("Fine.", content=["RAW_NOTE"])], ids=type
)
async def test_all_the_text_of_a_result_is_reviewed(agent, model, result):
    model.play(Call("look", {}))

    await agent(tools=[Tool(lambda: result, name="look")]).run("Go.")

    assert "A clean result." in model.requests[1]
    assert not model.saw("RAW_NOTE")


async def test_an_error_that_no_plugin_changes_does_what_it_did(agent, bench, model):
    def picky() -> str:
        raise ModelRetry("Say please.")

    model.play(Call("picky", {}), shell("fail now"))

    with pytest.raises(RuntimeError, match="FAIL NOW"):
        await agent(tools=[picky, *bench.tools]).run("Go.")

    assert "Say please." in model.requests[1]
    assert [call["status"] for call in bench.log()] == ["error", "error"]


async def test_a_structured_output_is_reviewed_sent_back_and_blocked(agent, bench, model):
    class Report(BaseModel):
        text: str

    model.play(*(Call("final_result", {"text": text}) for text in ("sloppy", "good")))
    reporter = agent(output_type=Report)

    assert (await reporter.run("Go.")).output == Report(text="good")
    assert "Try harder (0)." in model.requests[1]
    with pytest.raises(AgentRunError, match="That topic is closed"):
        await reporter.run("The forbidden thing.")


async def test_a_prompt_that_comes_in_the_history_is_judged(agent, model):
    history = [ModelRequest.user_text_prompt("The forbidden thing.")]

    result = await agent().run(message_history=history)

    assert "That topic is closed." in result.output
    assert not model.requests


async def test_a_handler_answers_in_place_of_a_pause(agent, bench, model):
    def approve(ctx, requests):
        return requests.build_results(approve_all=True)

    model.play(shell("touch doubtful"))

    await agent(capabilities=[HandleDeferredToolCalls(handler=approve)]).run("Go.")

    assert bench.ran == ["touch doubtful"]


@pytest.mark.parametrize(
    ("command", "answer"),
    [("touch forbidden", True), ("ls", ToolApproved(override_args={"command": "touch forbidden"}))],
)
async def test_a_tools_own_approval_lifts_no_denial(agent, bench, model, command, answer):
    model.play(call := shell(command))
    tools = [Tool(bench.tools[0], requires_approval=True)]
    careful = agent(tools=tools, output_type=[str, DeferredToolRequests])

    paused = await careful.run("Go.")
    results = DeferredToolResults(approvals={call.id: answer})
    await careful.run(message_history=paused.all_messages(), deferred_tool_results=results)

    assert bench.ran == []
    assert "The house rules forbid it" in model.requests[-1]
    assert "Context for the turn." in model.requests[-1]


async def test_an_agent_that_a_tool_runs_is_a_sub_agent(agent, bench, model):
    host = bench.host()
    helper = agent(host=host)

    async def delegate() -> str:
        return (await helper.run("Lend a hand.")).output

    model.play(Call("delegate", {}), shell("touch forbidden"), "A sloppy job.", "Helped.")

    await agent(host=host, tools=[delegate]).run("Go.", conversation_id="top")

    assert [note["parent"] for note in bench.seen("tool.execute.before")] == [None, "top"]
    assert "Helped." in model.requests[-1]
    assert bench.ran == []


async def test_two_runs_of_one_agent_do_not_mix(agent, bench, model):
    shared = agent()

    results = await asyncio.gather(*(shared.run(text) for text in ("Go.", "The forbidden thing.")))

    assert [result.output for result in results] == ["Done.", "That topic is closed."]


async def test_what_cannot_be_governed_is_named_once(agent, model, caplog):
    def publish(text: str) -> str:
        return text

    model.play(*[Call("final_result", {"text": "Hello."})] * 2)
    outside = ExternalToolset([ToolDefinition(name="click")])
    options = {"toolsets": [outside], "output_type": [publish, DeferredToolRequests]}
    busy = agent(capabilities=[NativeTool(WebSearchTool())], **options)

    for _ in range(2):
        await busy.run("Go.")

    for what in ("hosted tool web_search", "external tool click", "output function publish"):
        assert caplog.text.count(f"No plugin judges the {what}") == 1


async def test_run_stream_says_that_it_cannot_send_the_agent_back(agent, model, caplog):
    model.play("A sloppy answer.")

    async with agent().run_stream("Go.") as result:
        assert await result.get_output() == "A sloppy answer."

    assert "cannot send the agent back" in caplog.text
