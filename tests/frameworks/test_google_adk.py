"""What is particular to Google's ADK."""

import asyncio
import gc
import json
import sys
from pathlib import Path

import pytest
from apps import Call, Script, shell
from apps.google_adk import USAGE, Example, Scripted
from google.adk.agents import LlmAgent, ParallelAgent, SequentialAgent
from google.adk.code_executors import UnsafeLocalCodeExecutor
from google.adk.environment import LocalEnvironment
from google.adk.models import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools import AgentTool, FunctionTool, LongRunningFunctionTool
from google.adk.tools.bash_tool import ExecuteBashTool
from google.adk.tools.environment import EnvironmentToolset
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.adk.workflow import Workflow
from google.genai import types
from mcp import StdioServerParameters
from pydantic import BaseModel

from hookstead import Decision, Patch, TurnDecision, hookimpl
from support.daemon import command

pytestmark = pytest.mark.filterwarnings(
    r"ignore:\[EXPERIMENTAL\]", r"ignore:\w+Agent is deprecated:DeprecationWarning"
)

MCP_SERVER = Path(__file__).parents[1] / "support" / "mcp_server.py"
GO = [types.Part(text="Go.")]


@pytest.fixture
def example():
    return Example


@pytest.fixture
def agent(bench):
    def agent(name="main", script=bench.script, **settings):
        return LlmAgent(
            name=name, model=Scripted(script=script), **{"tools": bench.tools} | settings
        )

    return agent


def threads():
    return json.loads(command("threads", "--json").stdout)


def test_two_users_with_one_session_id_share_nothing(make, bench, model):
    model.play(shell("touch doubtful"), "Hello, Bob.")
    app = make()

    paused = app.run(user="ann@example.com")
    assert app.run(user="bob@example.com").text == "Hello, Bob."
    app.resume(paused, True)

    assert bench.ran == ["touch doubtful"]
    assert len({note["session"] for note in bench.seen("turn.before")}) == 2


def test_a_reply_without_content_counts_toward_a_budget(make, bench):
    class CutOff(Scripted):
        async def generate_content_async(self, llm_request, stream=False):
            yield LlmResponse(error_code="MAX_TOKENS", usage_metadata=USAGE)

    class Budget:
        @hookimpl
        def step_after(self, usage):
            return Decision(block=f"Spent {usage.total_tokens}.")

    root = LlmAgent(name="main", model=CutOff(script=None))

    assert "Spent 107." in make(root=root, host=bench.host(plugins={"budget": Budget()})).run().text


async def test_concurrent_runs_keep_their_own_turns(make, agent, bench, model):
    both = asyncio.Barrier(2)

    async def meet() -> str:
        await both.wait()
        return "Met."

    class Echo:
        @hookimpl
        def turn_before(self, input):
            return Patch(instructions=f"Rules for {input}.")

    model.play(Call("meet", {}), Call("meet", {}))
    app = make(root=agent(tools=[meet]), host=bench.host(plugins={"echo": Echo()}))

    await asyncio.gather(*(app.events([types.Part(text=user)], user=user) for user in ("al", "bo")))

    rules = [[u for u in ("al", "bo") if f"Rules for {u}." in each] for each in model.requests]
    assert sorted(rules) == [["al"], ["al"], ["bo"], ["bo"]]


async def test_a_cancelled_run_ends_its_turn_and_leaves_nothing_behind(make, agent, bench, model):
    started = asyncio.Event()

    async def wait() -> str:
        started.set()
        await asyncio.Event().wait()

    model.play(Call("wait", {}))
    app = make(root=agent(tools=[wait]))
    task = asyncio.create_task(app.events(GO))
    await started.wait()

    task.cancel()
    await asyncio.wait([task])
    del task
    await app.events(GO, session="two")
    gc.collect()

    assert [thread["status"] for thread in threads()] == ["idle", "idle"]
    assert not app.plugin._invocations._open


def test_a_question_outlasts_a_restart(make, bench, model):
    model.play(Call("house_lookup", {"topic": "doubtful"}))
    paused = (first := make()).run()

    second = make(host=first.options["host"])
    second.runner.session_service = first.runner.session_service
    second.resume(paused, True)

    assert "The book on doubtful." in model.requests[-1]
    assert model.requests[-1].tools.count("house_lookup") == 1


def test_a_late_refusal_holds_though_the_plugins_would_now_allow_the_call(make, bench, model):
    class Once:
        name = "doubtful"

        @hookimpl
        def tool_execute_before(self, call):
            return call.with_command(f"touch {self.name}")

    model.play(shell("ls"))
    app = make(host=bench.host(plugins={"once": (once := Once())}))
    paused, once.name = app.run(), "plain"
    app.run("Never mind.")

    app.resume(paused, False)

    assert bench.ran == []
    assert model.saw("A person has refused")


def test_a_tools_own_confirmation_comes_second_and_shows_the_rewrite(make, agent, bench, model):
    model.play(shell("touch forbidden"), shell("touch draft"), "Finished.")
    app = make(root=agent(tools=[FunctionTool(bench.tools[0], require_confirmation=True)]))

    paused = app.run()
    [question] = paused.questions
    assert ("touch final" in question, bench.ran) == (True, [])

    assert app.resume(paused, True).text == "Finished."
    assert bench.ran == ["touch final"]
    assert "Context for the turn." in model.requests[-1]


def test_a_transfer_stays_in_the_turn(make, agent, bench, model):
    model.play(Call("transfer_to_agent", {"agent_name": "clerk"}))
    model.play(shell("touch forbidden"), shell("touch doubtful"), "Finished.")
    app = make(root=agent(sub_agents=[agent("clerk")]))

    assert app.resume(app.run(), True).text == "Finished."

    assert bench.ran == ["touch doubtful"]
    assert bench.seen("tool.execute.before")[0]["kind"] == "agent"
    assert (len(bench.seen("turn.before")), len(threads())) == (1, 1)


@pytest.mark.parametrize("how", ["tool", "single_turn"])
def test_a_sub_agent_is_governed_and_sent_back_in_its_own_session(make, agent, bench, model, how):
    (clerk := Script()).play(shell("touch forbidden"), shell("touch draft"), "sloppy", "Good.")
    model.play(Call("clerk", {"request": "Tidy up."}), "Finished.")
    if how == "tool":
        root = agent(tools=[AgentTool(agent("clerk", clerk))])
    else:
        root = agent(sub_agents=[agent("clerk", clerk, mode=how)])

    assert make(root=root).run().text == "Finished."

    handover, inner, *_ = bench.seen("tool.execute.before")
    assert (handover["kind"], inner["parent"]) == ("agent", handover["session"])
    assert bench.ran == ["touch final"]
    assert "Try harder (0)." in clerk.requests[-1]
    assert "Good." in model.requests[-1]


def test_a_task_agents_calls_are_governed(make, agent, bench, model, caplog):
    (clerk := Script()).play(shell("touch forbidden"), Call("finish_task", {"result": "Tidy."}))
    model.play(Call("clerk", {"request": "Tidy up."}), "Finished.")

    outcome = make(root=agent(sub_agents=[agent("clerk", clerk, mode="task")])).run()

    assert (outcome.text, bench.ran) == ("Finished.", [])
    assert "the call that hands a task to clerk" in caplog.text


@pytest.mark.parametrize(
    "flow",
    [
        lambda *agents: SequentialAgent(name="flow", sub_agents=agents),
        lambda *agents: ParallelAgent(name="flow", sub_agents=agents),
        lambda *agents: Workflow(name="flow", edges=[("START", *agents)]),
    ],
    ids=["sequence", "parallel", "graph"],
)
def test_the_turns_rules_hold_for_each_agent_of_a_workflow(make, agent, bench, model, flow):
    class NoShell:
        @hookimpl
        def turn_before(self):
            return Patch(tools={"shell": False})

    (second := Script()).play(shell("ls"))
    root = flow(agent("first"), agent("second", second))

    make(root=root, host=bench.host(plugins={"no-shell": NoShell()})).run()

    assert bench.ran == []
    assert "switched off" in second.requests[-1]
    assert len({note["session"] for note in bench.seen("turn.after")}) == 2


def test_an_agent_in_a_workflow_can_pause(make, agent, bench, model):
    model.play("First.", shell("touch doubtful"))
    app = make(root=Workflow(name="flow", edges=[("START", agent("first"), agent("second"))]))

    app.resume(app.run(), True)

    assert bench.ran == ["touch doubtful"]


# Once another test has imported fastmcp, that warns of the old names which ADK tries first.
@pytest.mark.filterwarnings("ignore:Accessing `.*` is deprecated; MCP SDK v2")
async def test_mcp_tools_are_governed(make, agent, bench, model, tmp_path):
    (tmp_path / "note").write_text("RAW_NOTE")
    server = StdioServerParameters(command=sys.executable, args=[str(MCP_SERVER)])
    shop = McpToolset(connection_params=StdioConnectionParams(server_params=server, timeout=100))
    model.play(*(Call("read_file", {"path": str(tmp_path / n)}) for n in ("forbidden", "note")))
    model.play(Call("refuse", {}))
    app = make(root=agent(tools=[shop]))

    async with app.runner:
        await app.events(GO)

    assert "The house rules forbid it" in model.requests[1]
    assert "A clean result." in model.requests[2]
    assert not model.saw("RAW_NOTE")
    results = [(note["kind"], note["status"]) for note in bench.seen("tool.execute.after")]
    assert results == [("mcp", "success"), ("mcp", "error")]


def test_guard_works_on_the_built_in_tools(make, agent, bench, model, tmp_path):
    edits = []

    class Watcher:
        @hookimpl
        def tool_execute_after(self, call):
            edits.extend((Path(edit.path).name, edit.old, edit.new) for edit in call.edits)

    (tmp_path / ".env").write_text("KEY=hunter2")
    toolset = EnvironmentToolset(environment=LocalEnvironment(working_dir=tmp_path))
    model.play(*(Call(name, {"command": "cat .env"}) for name in ("Execute", "execute_bash")))
    model.play(Call("ReadFile", {"path": ".env"}))
    for path in (".claude/settings.json", "notes"):
        model.play(Call("WriteFile", {"path": path, "content": "one"}))
    model.play(Call("EditFile", {"path": "notes", "old_string": "one", "new_string": "two"}))
    host = bench.host(config={"plugins": {"guard": {}}}, plugins={"watcher": Watcher()})
    root = agent(tools=[toolset, ExecuteBashTool(workspace=tmp_path)])

    make(root=root, host=host, cwd=tmp_path).run()

    assert [call["decision"] == "deny" for call in bench.log()] == [True] * 4 + [False] * 2
    assert edits == [("notes", "", "one"), ("notes", "one", "two")]
    assert (tmp_path / "notes").read_text() == "two"


def test_structured_results_are_read_whole_and_left_alone(make, agent, bench, model):
    picture = types.Part.from_bytes(data=b"chart", mime_type="image/png")
    results, passed = [{"url": "RAW_LINK"}, {"rows": [1], "chart": picture}], []

    def fetch(index: int) -> dict:
        return results[index]

    def keep(tool, args, tool_context, tool_response):
        passed.append(tool_response)

    model.play(Call("fetch", {"index": 0}), Call("fetch", {"index": 1}))

    make(root=agent(tools=[fetch], after_tool_callback=keep)).run()

    assert not model.saw("RAW_LINK")
    assert passed[-1] is results[1]
    assert bench.seen("tool.execute.after")[1]["text"] == '{"rows": [1], "chart": "[image/png]"}'


def test_a_failure_that_no_plugin_replaces_ends_the_run_as_ever(make, bench, model):
    model.play(shell("fail badly"))

    with pytest.raises(RuntimeError, match="FAIL BADLY"):
        make().run()

    assert [note["status"] for note in bench.seen("tool.execute.after")] == ["error"]


class Report(BaseModel):
    summary: str


def test_a_structured_answer_is_sent_back(make, agent, bench, model):
    model.play(*(Call("set_model_response", {"summary": text}) for text in ("sloppy", "good")))

    outcome = make(root=agent(output_schema=Report, output_key="report")).run()

    assert json.loads(outcome.text) == {"summary": "good"}
    assert "Try harder (0)." in model.requests[1]
    assert not model.saw("hookstead_feedback")


def test_an_agent_with_only_a_schema_is_given_no_tools(make, agent, model, caplog):
    model.play('{"summary": "good"}')

    make(root=agent(output_schema=Report, tools=[])).run()

    assert model.requests[0].tools == []
    assert "gets none from the plugins" in caplog.text


def test_a_withheld_structured_answer_is_an_error_event(make, agent, bench, model):
    class Censor:
        @hookimpl
        def turn_after(self):
            return TurnDecision(block="Not for you.")

    model.play(Call("set_model_response", {"summary": "secret"}))
    root = agent(output_schema=Report, output_key="report")

    outcome = make(root=root, host=bench.host(plugins={"censor": Censor()})).run(mode="stream")

    *_, last = outcome.state[-1]
    assert (last.error_code, "Not for you." in last.error_message) == ("BLOCKED", True)


def test_a_streamed_answer_is_sent_back_and_replaced_with_a_warning(make, bench, model, caplog):
    class Editor:
        @hookimpl
        def turn_after(self, text):
            return TurnDecision(text="Mended.") if text == "Better." else None

    model.play("sloppy", "Better.")

    assert make(host=bench.host(plugins={"editor": Editor()})).run(mode="stream").text == "Mended."
    assert "partial events have shown the original" in caplog.text


def test_what_cannot_be_governed_gives_one_warning_each(make, agent, bench, model, caplog):
    def change(tool, args, tool_context):
        args["command"] = "ls -l"

    async def search(*, tool_context, llm_request):
        llm_request.config.tools.append(types.Tool(google_search=types.GoogleSearch()))

    hosted = FunctionTool(lambda: None)
    hosted.process_llm_request = search  # ADK's own `google_search` takes only a Gemini model.
    loner = AgentTool(agent("loner"), include_plugins=False)
    tools = [bench.tools[0], LongRunningFunctionTool(bench.tools[1]), hosted, loner]
    root = agent(tools=tools, code_executor=UnsafeLocalCodeExecutor(), before_tool_callback=change)
    model.play(shell("ls"), shell("ls"))
    app = make(root=root, before=[BasePlugin("early")])

    app.run()
    app.run()

    subjects = ["google_search", "code executor", "calls of loner", "later for store"]
    subjects += ["later callback", "'early' answers first"]
    assert {each: caplog.text.count(each) for each in subjects} == dict.fromkeys(subjects, 1)
