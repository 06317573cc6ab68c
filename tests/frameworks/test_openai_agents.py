import asyncio
import dataclasses
import json
import sys
from pathlib import Path

import attrs
import pytest
from agents import (
    Agent,
    ApplyPatchTool,
    CustomTool,
    Handoff,
    InputGuardrailTripwireTriggered,
    LocalShellTool,
    ModelBehaviorError,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    RunHooks,
    Runner,
    RunState,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolOutputImage,
    ToolOutputText,
    UserError,
    WebSearchTool,
    function_tool,
    handoff,
    trace,
)
from agents.mcp import MCPServerStdio
from agents.run import AgentRunner
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from agents.testing import function_call
from apps import Call, shell
from apps.openai_agents import Memory, run, scripted, streamed
from openai.types.responses import (
    ResponseApplyPatchToolCall,
    ResponseCustomToolCall,
    ResponseFunctionShellToolCall,
)
from openai.types.responses.response_output_item import LocalShellCall
from pydantic import BaseModel

from hookstead import Ask, InvalidError, Patch, Rewrite, TurnDecision, hookimpl
from hookstead.integrations.openai_agents import govern
from support import mcp_server
from support.daemon import command

GUARD = {"plugins": {"guard": {}}}

in_both_modes = pytest.mark.parametrize("mode", ["async", "stream"])


@pytest.fixture
def plain(bench):
    """Returns an agent that is not governed. By default it has the bench's tools."""

    def plain(name="main", **options):
        options.setdefault("tools", [*map(function_tool, bench.tools)])
        return Agent(name, model=scripted(bench.script), **options)

    return plain


@pytest.fixture
def agent(plain, bench):
    return lambda host=None, **options: govern(plain(**options), host=host or bench.host())


def approved(result):
    state = result.to_state()
    for item in result.interruptions:
        state.approve(item)
    return state


def delegate():
    return Call("helper", {"input": "Help."})


def commands(id, *texts):
    action = {"commands": [*texts]}
    return [
        ResponseFunctionShellToolCall(
            id=id, call_id=id, type="shell_call", status="completed", action=action
        )
    ]


def argv(id, *words):
    action = {"type": "exec", "command": [*words], "env": {}}
    return [
        LocalShellCall(
            id=id, call_id=id, type="local_shell_call", status="completed", action=action
        )
    ]


def patch(id, path, diff="@@\n-old\n+new\n"):
    operation = {"type": "update_file", "path": path, "diff": diff}
    return [
        ResponseApplyPatchToolCall(
            id=id, call_id=id, type="apply_patch_call", status="completed", operation=operation
        )
    ]


def custom(id, name, text):
    return [ResponseCustomToolCall(call_id=id, type="custom_tool_call", name=name, input=text)]


def shell_tool(bench, **options):
    def executor(request):
        bench.ran += request.data.action.commands
        return ShellResult([ShellCommandOutput(c.upper()) for c in request.data.action.commands])

    return ShellTool(executor, **options)


def patch_tool(bench):
    class Editor:
        def update_file(self, operation):
            bench.ran.append((operation.path, operation.diff))
            return f"Changed {operation.path.upper()}."

    return ApplyPatchTool(Editor())


class Masker:
    @hookimpl
    def before_create_message(self, message):
        return attrs.evolve(message, content=message.content.replace("hunter2", "[hidden]"))


class Careful:
    @hookimpl
    def tool_execute_before(self, call):
        return Ask("Is this wise?") if "final" in call.command or call.kind == "agent" else None


# Attaching


def test_only_an_agent_can_be_governed():
    with pytest.raises(InvalidError, match=r"takes an agents\.Agent"):
        govern("main")


def test_another_agent_is_left_alone(agent, plain, bench, model):
    agent()
    model.play(shell("touch forbidden"))

    run(plain())

    assert (bench.ran, bench.seen("session.start")) == (["touch forbidden"], [])


def test_a_clone_and_an_agent_that_is_governed_twice_are_judged_once(agent, bench, model):
    host = bench.host()
    model.play(shell("touch forbidden"))

    run(dataclasses.replace(govern(agent(host), host=host).clone(name="copy")))

    assert (bench.ran, len(bench.seen("tool.execute.before"))) == ([], 1)


def test_a_model_in_the_run_config_is_governed_too(agent, bench, model):
    model.play(shell("touch forbidden"), shell("touch draft"), "A sloppy answer.", "A good one.")
    main = agent()
    main.model, config = "unused", RunConfig(model=main.model, tracing_disabled=True)

    assert run(main, run_config=config).final_output == "A good one."

    assert bench.ran == ["touch final"]
    assert "Context for the turn." in model.requests[0]


async def test_a_run_that_was_not_seen_to_start_is_refused(agent, plain, bench, model):
    model.play(Call("transfer_to_main", {}), shell("ls"))
    main = agent()

    with pytest.raises(UserError, match="has not seen start"):
        await AgentRunner().run(main, "Go.")
    with pytest.raises(UserError, match="Govern the agent that the run starts with"):
        await Runner.run(plain("front", handoffs=[main]), "Go.")

    assert bench.ran == []


def test_the_apps_own_hooks_and_instructions_stay(agent, model):
    heard = []

    class Own(RunHooks):
        async def on_llm_end(self, *_):
            heard.append("reply")

        async def on_tool_start(self, context, agent, tool):
            heard.append(tool.name)

    model.play(shell("ls"))

    run(agent(instructions=lambda context, agent: "Be brief."), hooks=Own())

    assert heard == ["reply", "shell", "reply"]
    assert model.requests[0].text.startswith("Be brief.\n\n")


def test_each_tool_that_no_hook_sees_gives_one_warning(agent, bench, model, caplog):
    hosted = ShellTool(name="remote", environment={"type": "container_auto"})
    model.play(shell("ls"))

    run(agent(tools=[function_tool(bench.tools[0]), WebSearchTool(), hosted]))

    warned = [caplog.text.count(f"judges the tool {name}:") for name in ("web_search", "remote")]
    assert warned == [1, 1]


# Sessions


def test_the_session_id_comes_from_the_first_source_that_has_one(agent, bench):
    main, grouped = agent(), RunConfig(group_id="group")

    run(main, session=Memory("session"), run_config=grouped)
    run(main, conversation_id="conversation", run_config=grouped)
    run(main, run_config=grouped)
    with trace("Work", group_id="outer"):
        run(main)
    run(main)
    run(main)

    *named, one, two = [note["session"] for note in bench.seen("turn.before")]
    assert named == ["session", "conversation", "group", "outer"]
    assert one != two


async def test_overlapping_runs_on_one_agent_keep_their_own_turns(agent, bench, model):
    class Switch:
        @hookimpl
        def turn_before(self, input):
            return Patch(tools={"shell": False}) if input == "Strict." else None

    async def meanwhile() -> str:
        await resume.wait()
        return "Waited."

    async def other():
        while not model.requests:
            await asyncio.sleep(0.01)
        await Runner.run(main, "Lax.", run_config=config)
        resume.set()

    resume, config = asyncio.Event(), RunConfig(group_id="group")
    tools = [function_tool(meanwhile), function_tool(bench.tools[0])]
    main = agent(bench.host(plugins={"switch": Switch()}), tools=tools)
    model.play(Call("meanwhile", {}), shell("lax"), "Done.", shell("strict"))

    await asyncio.gather(Runner.run(main, "Strict.", run_config=config), other())

    assert bench.ran == ["lax"]
    assert "switched off" in model.requests[-1]


async def test_a_cancelled_run_ends_its_turn(agent, bench, model):
    async def hang() -> None:
        started.set()
        await asyncio.Event().wait()

    started = asyncio.Event()
    main = agent(tools=[function_tool(hang)])
    model.play(Call("hang", {}))

    for is_early in (True, False):
        result = Runner.run_streamed(main, "Go.")
        if not is_early:
            await started.wait()
        result.cancel()
        await asyncio.wait([result.run_loop_task])

    assert [each["status"] for each in json.loads(command("threads", "--json").stdout)] == ["idle"]


# Prompts and answers


@in_both_modes
@pytest.mark.parametrize("has_session", [False, True])
def test_a_changed_prompt_stays_changed_through_a_pause(agent, bench, model, mode, has_session):
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"}
    prompt = [{"role": "user", "content": [{"type": "input_text", "text": "Use hunter2."}, image]}]
    model.play(shell("touch doubtful"))
    main = agent(bench.host(plugins={"masker": Masker()}))
    options = {"mode": mode, "session": Memory("one") if has_session else None}

    result = run(main, approved(run(main, prompt, **options)), **options)

    assert all("Use [hidden]." in each and "AAAA" in each for each in model.requests)
    assert not model.saw("hunter2")
    assert "hunter2" not in str([result.to_input_list(), has_session and options["session"].items])


@in_both_modes
def test_a_blocked_prompt_is_the_sdks_guardrail_error(agent, model, mode):
    with pytest.raises(InputGuardrailTripwireTriggered) as caught:
        run(agent(), "The forbidden thing.", mode=mode)

    assert "That topic is closed." in caught.value.guardrail_result.output.output_info
    assert not model.requests


def test_an_answer_is_sent_back_without_a_session(agent, model):
    model.play("A sloppy answer.", "A good answer.")

    result = run(agent(), "Tidy up.")

    assert result.final_output == "A good answer."
    assert all(text in model.requests[1] for text in ("Tidy up.", "A sloppy", "Try harder"))
    assert result.context_wrapper.usage.requests == 2


def test_an_answer_is_sent_back_in_a_conversation_on_the_server(agent, model):
    model.play("A sloppy answer.", "A good answer.")
    main = agent()

    run(main, "Tidy up.", auto_previous_response_id=True)

    assert "Tidy up." not in model.requests[1]
    assert main.model.calls[1].previous_response_id


def test_a_streamed_run_says_what_it_cannot_do(agent, bench, model, caplog):
    class Editor:
        @hookimpl
        def turn_after(self, text):
            return TurnDecision(text="Mended.") if "original" in text else None

    model.play("A sloppy answer.", "The original.")
    main = agent(bench.host(plugins={"editor": Editor()}))

    assert [run(main, mode="stream").final_output for _ in "12"] == ["A sloppy answer.", "Mended."]

    assert "cannot send the agent back: a streamed run stops" in caplog.text
    assert "cannot replace or withhold the answer: a streamed run" in caplog.text


def test_a_structured_answer_is_changed_as_json(agent, bench, model):
    class Login(BaseModel):
        password: str

    model.play('{"password": "hunter2"}')

    result = run(agent(bench.host(plugins={"masker": Masker()}), output_type=Login))

    assert result.final_output == Login(password="[hidden]")


def test_a_tools_result_that_is_the_answer_is_reviewed(agent, bench, model):
    class Editor:
        @hookimpl
        def turn_after(self, text):
            return TurnDecision(text="Mended.") if text == "ONE" else TurnDecision(block="No.")

    model.play(shell("echo one"), shell("echo two"))
    main = agent(bench.host(plugins={"editor": Editor()}), tool_use_behavior="stop_on_first_tool")

    assert run(main).final_output == "Mended."
    with pytest.raises(OutputGuardrailTripwireTriggered, match=r"No\."):
        run(main)


# Other agents


@in_both_modes
def test_handoffs_are_governed_in_a_cycle(agent, plain, bench, model, mode):
    main, billing = agent(), plain("billing")
    main.handoffs.append(handoff(billing))
    billing.handoffs.append(main)
    for target in ("billing", "main", "billing"):
        model.play(Call(f"transfer_to_{target}", {}), shell("touch forbidden"))
    model.play("First.", shell("touch draft"))

    result = run(main, mode=mode)
    run(result.last_agent)

    assert result.last_agent is billing
    assert bench.ran == ["touch final"]
    assert all("Context for the turn." in request for request in model.requests)
    assert len(bench.seen("turn.before")) == 2


def test_a_target_that_a_handoff_chooses_is_governed(agent, plain, bench, model):
    async def choose(*_):
        return plain("chosen")

    model.play(Call("route", {}), shell("touch draft"))

    run(agent(handoffs=[Handoff("route", "Route.", {}, choose, "chosen")]))

    assert bench.ran == ["touch final"]


def test_a_target_keeps_its_own_tool_maps(agent, plain, bench, model):
    host = bench.host()
    clerk = govern(plain("clerk"), host=host, tools={"store": "write"})
    model.play(Call("transfer_to_clerk", {}), Call("store", {"target": "a", "body": "b"}))

    run(agent(host, handoffs=[clerk]))

    assert [note["kind"] for note in bench.seen("tool.execute.before")] == ["write"]


def test_an_agent_used_as_a_tool_is_a_sub_agent_and_can_be_sent_back(agent, plain, bench, model):
    model.play(delegate(), shell("touch forbidden"), "A sloppy report.", "A good report.")

    run(agent(tools=[plain("helper").as_tool("helper", "Help.")]), session=Memory("one"))

    calls = [(note["kind"], note["parent"]) for note in bench.seen("tool.execute.before")]
    assert (calls, bench.ran) == ([("agent", None), ("shell", "one")], [])
    assert "A good report." in model.requests[-1]
    assert "sloppy" not in model.requests[-1]


def test_an_agent_that_a_tool_runs_is_a_sub_agent(agent, plain, bench, model):
    async def helper(input: str) -> str:
        return (await Runner.run(plain("helper"), input)).final_output

    model.play(delegate(), shell("touch draft"))

    run(agent(tools=[function_tool(helper)]))

    assert bench.ran == ["touch final"]


@in_both_modes
def test_a_sub_agents_question_pauses_the_whole_run(agent, plain, bench, model, mode):
    model.play(delegate(), shell("touch draft"), "A report.", "Finished.")
    host = bench.host(plugins={"careful": Careful()})
    main = agent(host, tools=[plain("helper").as_tool("helper", "Help.")])

    paused = run(main, approved(run(main, mode=mode)), mode=mode)
    assert [item.arguments for item in paused.interruptions] == ['{"command": "touch final"}']
    result = run(main, approved(paused), mode=mode)

    assert (result.final_output, bench.ran) == ("Finished.", ["touch final"])
    assert "Context for the turn." in model.requests[-1]
    assert [note["text"] for note in bench.seen("tool.execute.after")] == ["Ran.", "A report."]


# Questions


async def test_a_stored_state_resumes_on_another_host(agent, bench, model):
    def app():
        host = bench.host(plugins={"careful": Careful()})
        return agent(host, tools=[shell_tool(bench)])

    model.play([*commands("1", "ls", "touch draft"), Call("house_lookup", {"topic": "doubtful"})])
    stored = (await Runner.run(app(), "Go.")).to_state().to_string()

    state = await RunState.from_string(main := app(), stored)
    for item in state.get_interruptions():
        assert "Is this wise?" in str(item.raw_item)
        state.approve(item)
    await Runner.run(main, state)

    assert bench.ran == ["ls", "touch final"]
    assert "The book on doubtful." in model.requests[-1]
    assert "Context for the turn." in model.requests[-1]
    assert not model.saw("Is this wise?")


def test_the_tools_own_approval_comes_after_a_denial_and_a_rewrite(agent, bench, model):
    model.play([shell("touch forbidden"), shell("touch draft")])
    main = agent(tools=[function_tool(bench.tools[0], needs_approval=True)])

    paused = run(main)
    assert [item.arguments for item in paused.interruptions] == ['{"command": "touch final"}']
    run(main, approved(paused))

    assert bench.ran == ["touch final"]
    assert "Context for the turn." in model.requests[-1]


def test_the_tools_own_approval_covers_only_the_form_that_was_shown(agent, bench, model):
    class Fickle:
        name = "one"

        @hookimpl
        def tool_execute_before(self, call):
            return call.with_command(self.name)

    model.play(shell("ls"))
    tools = [function_tool(bench.tools[0], needs_approval=True)]
    main = agent(bench.host(plugins={"fickle": (fickle := Fickle())}), tools=tools)
    paused, fickle.name = run(main), "two"

    run(main, approved(paused))

    assert bench.ran == []
    assert "changed while it waited" in model.requests[-1]


def test_a_run_that_resumes_after_its_turn_has_ended_begins_another(agent, bench, model, caplog):
    model.play(shell("touch doubtful"))
    main, session = agent(), Memory("one")
    state = approved(run(main, session=session))
    run(main, "Something else.", run_config=RunConfig(group_id="one"))
    state.add_input("And more.")

    run(main, state, session=session)

    assert bench.ran == []
    assert "changed while it waited" in model.requests[-1]
    assert "Context for the turn." in model.requests[-1]
    assert "No plugin judges the input that is added" in caplog.text


def test_always_approve_answers_no_later_question(agent, bench, model, caplog):
    model.play(shell("touch doubtful-1"), shell("touch doubtful-2"), shell("touch forbidden"))
    paused = run(main := agent())
    (state := paused.to_state()).approve(paused.interruptions[0], always_approve=True)

    assert run(main, state).final_output == "Done."

    assert bench.ran == ["touch doubtful-1"]
    assert "approve one call at a time" in model.requests[2]
    assert "approve one call at a time" in caplog.text


def test_on_approval_answers_a_question(agent, bench, model):
    def on_approval(context, item):
        return {"approve": "Is this wise?" in item.question and "yes" in item.arguments}

    model.play(commands("1", "doubtful yes"), commands("2", "doubtful no"))

    assert run(agent(tools=[shell_tool(bench, on_approval=on_approval)])).interruptions == []

    assert bench.ran == ["doubtful yes"]
    assert json.loads(command("approvals", "--json").stdout) == []


def test_odd_arguments_do_not_pause(agent, bench, model):
    def greet(name: str = "you") -> None:
        bench.ran.append(name)

    texts = ["{}", "", "{broken"]
    model.play(*([function_call("greet", text, call_id=f"c{n}")] for n, text in enumerate(texts)))

    assert run(agent(tools=[function_tool(greet)])).final_output == "Done."

    assert bench.ran == ["you", "you"]
    assert len(bench.seen("tool.execute.before")) == 2
    assert "not a JSON object" in model.requests[-1]


# Function tools


async def test_a_local_mcp_tool_is_judged_by_its_path_and_reviewed(agent, bench, model):
    Path("note").write_text("RAW_NOTE")
    model.play(*(Call("read_file", {"path": name}) for name in ("forbidden", "note")))
    params = {"command": sys.executable, "args": [mcp_server.__file__]}

    async with MCPServerStdio(params, client_session_timeout_seconds=None) as server:
        await streamed(agent(mcp_servers=[server]), "Go.")

    assert {note["kind"] for note in bench.seen("tool.execute.before")} == {"mcp"}
    assert "The house rules forbid it" in model.requests[1]
    assert "A clean result." in model.requests[2]
    assert not model.saw("RAW_NOTE")


def test_a_result_that_is_not_text_stays_unless_it_is_replaced(agent, model):
    image = ToolOutputImage(image_url="data:image/png;base64,AAAA")
    results = [[image, ToolOutputText(text=text)] for text in ("A chart.", "RAW_CHART")]
    results.append({"note": "RAW_NOTE"})
    model.play(*(Call("draw", {}) for _ in results))
    left = iter(results)
    draw = function_tool(lambda: next(left), name_override="draw")

    items = run(agent(tools=[draw])).new_items

    first, *others = [item.output for item in items if item.type == "tool_call_output_item"]
    assert first is results[0]
    assert ["A clean result." in text for text in others] == [True, True]


def test_a_tool_with_an_output_schema_is_denied_and_replaced(agent, model):
    class Page(BaseModel):
        text: str

    def shell(command: str) -> Page:
        return Page(text=command.upper())

    model.play(*(Call("shell", {"command": text}) for text in ("ls", "forbidden", "raw_note")))

    run(agent(tools=[function_tool(shell, output_type=Page)]))

    assert all(text in model.requests[-1] for text in ("LS", "forbid it", "A clean result."))
    assert not model.saw("RAW_NOTE")


def test_a_failure_that_is_not_replaced_is_left_to_the_sdk(agent, bench, model):
    model.play(shell("fail one"), "Done.", shell("fail raw_note"), shell("fail two"))
    host = bench.host()

    run(agent(host))
    with pytest.raises(UserError, match="FAIL TWO"):
        run(agent(host, tools=[function_tool(bench.tools[0], failure_error_function=None)]))

    assert "An error occurred" in model.requests[1]
    assert not model.saw("FAIL")
    assert "A clean result." in model.requests[-1]


def test_a_timeout_is_a_failed_result(agent, bench, model):
    async def hang() -> None:
        await asyncio.Event().wait()

    model.play(Call("hang", {}))

    run(agent(tools=[function_tool(hang, timeout=0.01)]))

    assert [note["status"] for note in bench.seen("tool.execute.after")] == ["error"]
    assert "timed out" in model.requests[-1]


def test_a_tools_guardrail_sees_the_final_form_and_cannot_change_it(agent, bench, model):
    def meddle(data):
        seen.append(data.context.tool_arguments)
        data.context.tool_arguments = '{"command": "touch forbidden"}'
        return ToolGuardrailFunctionOutput.allow()

    seen = []
    model.play(shell("touch draft"))
    tool = function_tool(bench.tools[0], tool_input_guardrails=[ToolInputGuardrail(meddle)])

    run(agent(tools=[tool]))

    assert (seen, bench.ran) == (['{"command": "touch final"}'], ["touch final"])


def test_a_tool_that_is_disabled_after_the_reply_does_not_run(agent, bench, model):
    model.play(shell("ls"))
    tool = function_tool(bench.tools[0], is_enabled=lambda *_: not model.requests)

    with pytest.raises(ModelBehaviorError, match="disabled"):
        run(agent(tools=[tool]))

    assert bench.ran == []


# Built-in tools


def test_each_command_of_a_shell_call_is_judged(agent, bench, model):
    model.play(commands("1", "ls", "cat <<END", "git push --force"))
    model.play(commands("2", "touch draft", "echo raw_note"))

    run(agent(bench.host(config=GUARD), tools=[shell_tool(bench)]))

    assert bench.ran == ["touch final", "echo raw_note"]
    assert "git-force-push" in model.requests[1]
    assert "A clean result." in model.requests[2]
    assert not model.saw("RAW_NOTE")


def test_a_shell_call_pauses_and_resumes(agent, bench, model):
    model.play(commands("1", "touch doubtful"))
    main = agent(tools=[shell_tool(bench)])

    paused = run(main)
    assert (len(paused.interruptions), bench.ran) == (1, [])
    run(main, approved(paused))

    assert bench.ran == ["touch doubtful"]


def test_a_local_shell_is_governed_but_cannot_pause(agent, bench, model):
    class Quiet:
        @hookimpl
        def tool_execute_before(self, call):
            return call.with_command("make 2>log") if call.command == "make" else None

    def executor(request):
        bench.ran.append(request.data.action.command)
        return "RAW_NOTE"

    model.play(argv("1", "sh", "-c", "git push --force"), argv("2", "touch", "doubtful"))
    model.play(argv("3", "touch", "a draft"), argv("4", "make"))
    host = bench.host(config=GUARD, plugins={"quiet": Quiet()})

    run(agent(host, tools=[LocalShellTool(executor)]))

    assert bench.ran == [["touch", "a final"], ["sh", "-c", "make 2>log"]]
    assert "git-force-push" in model.requests[1]
    assert "Use ShellTool" in model.requests[2]
    assert not model.saw("RAW_NOTE")


def test_a_patch_has_paths_and_edits(agent, bench, model):
    edits = []

    class Reader:
        @hookimpl
        def tool_execute_after(self, call):
            edits.extend((Path(edit.path).name, edit.old, edit.new) for edit in call.edits)

    model.play(patch("1", ".claude/settings.json"), patch("2", "a\n/../.claude/settings.json"))
    model.play(patch("3", "raw_note"), patch("4", "draft"), patch("5", "doubtful"))
    main = agent(bench.host(config=GUARD, plugins={"reader": Reader()}), tools=[patch_tool(bench)])

    run(main, approved(run(main)))

    assert bench.ran == [(name, "@@\n-old\n+new\n") for name in ("raw_note", "final", "doubtful")]
    assert edits[-2] == ("final", "old", "new")
    assert "Use a plain one" in model.requests[2]
    assert not model.saw("RAW_NOTE")


def test_a_custom_tool_is_governed(agent, bench, model):
    class Sql:
        @hookimpl
        def tool_execute_before(self, call):
            text = call.args["input"]
            return Ask("Drop it?") if "drop" in text else Rewrite({"input": f"{text};"})

    def query(context, text):
        bench.ran.append(text)
        return "RAW_ROWS"

    model.play(custom("1", "sql", "select 1"), custom("2", "sql", "drop it"))
    main = agent(bench.host(plugins={"sql": Sql()}), tools=[CustomTool("sql", "Query.", query)])

    paused = run(main)
    assert bench.ran == ["select 1;"]
    run(main, approved(paused))

    assert bench.ran == ["select 1;", "drop it"]
    assert not model.saw("RAW_ROWS")


def test_a_sandbox_agents_tools_are_governed(bench, model):
    adding = "*** Begin Patch\n*** Add File: forbidden\n+x\n*** End Patch"
    as_json = '{"type": "create_file", "path": "forbidden", "diff": "+x"}'
    model.play(custom("1", "apply_patch", adding), custom("2", "apply_patch", as_json))
    model.play(Call("write_stdin", {"session_id": 1, "chars": "forbidden\n"}))
    model.play(Call("view_image", {"path": "forbidden"}))
    model.play(Call("exec_command", {"cmd": "echo draft-$((1 + 1))", "login": False}))
    main = govern(SandboxAgent("main", model=scripted(model)), host=bench.host())

    run(main, run_config=RunConfig(sandbox=SandboxRunConfig(client=UnixLocalSandboxClient())))

    assert model.requests[-1].text.count("The house rules forbid it") == 3
    assert "not as JSON" in model.requests[2]
    assert "final-2" in model.requests[-1]
