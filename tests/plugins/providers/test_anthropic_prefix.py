"""A thread goes on when the start of its prompt changes, and keeps what thinking and cache it can.

Each turn runs in a new host, so nothing here depends on what a process remembers.
"""

import json

import pytest
from attrs import evolve

from hookstead import Agent, Host, Message, Patch, hookimpl, tool
from support.claude import BOUND, ClaudeServer, thoughts
from support.fake_secrets import GITHUB
from support.models import calls
from support.providers import request

LOOK = calls(("look", {}))
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 2000}}


@tool
def look() -> str:
    """Look."""
    return "seen"


@tool
def listen() -> str:
    """Listen."""
    return "heard"


class Steering:
    """A plugin whose answers a test sets."""

    def __init__(self):
        self.turn = Patch()
        self.steps = {}
        self.hidden = None

    @hookimpl
    def turn_before(self):
        return self.turn

    @hookimpl
    def step_before(self, step):
        return self.steps.get(step)

    @hookimpl
    def filter_messages(self, messages):
        return [evolve(m, content="Hidden.") if m.content == self.hidden else m for m in messages]


@pytest.fixture
def provider():
    return "anthropic"


@pytest.fixture
def server(monkeypatch):
    with ClaudeServer() as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


@pytest.fixture
def steering():
    return Steering()


@pytest.fixture
def config():
    return {"plugins": {"anthropic": {}}}


@pytest.fixture
def cached(config):
    config["plugins"]["anthropic"]["prompt_cache"] = True


@pytest.fixture
def turn(server, steering, config, home):
    async def turn(*replies, prompt="Go."):
        server.replies += replies
        agent = Agent("a", instructions="Be brief.", tools=[look, listen], model="anthropic:tiny")
        async with Host(
            agents=[agent], plugins={"steering": steering}, config=config, discover=False
        ) as host:
            result = await host.run("a", prompt, thread="t")
        assert result.status == "completed", result.text
        return result

    return turn


def system_messages(body):
    messages = enumerate(body["messages"])
    return {at: m["content"][0]["text"] for at, m in messages if m["role"] == "system"}


async def test_all_thinking_goes_back_while_nothing_changes(turn, server):
    await turn(LOOK)
    await turn()

    assert thoughts(server.accepted[-1]) == ["Thought 1.", "Thought 2."]
    assert server.rejected == []


@pytest.mark.parametrize(
    "patches",
    [
        [Patch(instructions=["One."]), Patch(instructions=["Two."])],
        [Patch(tools={"listen": False}), Patch(tools={"listen": False, "look": False})],
    ],
    ids=["instructions", "tools"],
)
async def test_stale_thinking_is_refused_once_and_then_dropped_unasked(
    turn, server, steering, patches
):
    await turn(LOOK)
    for steering.turn in patches:
        await turn()
        assert thoughts(server.accepted[-1]) == []
    await turn()

    assert thoughts(server.accepted[-1]) == ["Thought 4."]
    assert server.rejected == [BOUND]


async def test_thinking_from_before_a_changed_message_is_kept(turn, server, steering):
    for prompt in ("One.", "Two.", "Three."):
        await turn(prompt=prompt)
    steering.hidden = "Two."
    await turn(LOOK)

    assert thoughts(server.accepted[-1]) == ["Thought 1.", "Thought 4."]
    assert server.rejected == [BOUND]


async def test_a_tool_loop_goes_on_through_a_compaction(turn, server, config):
    config["context_window"] = 2000
    await turn(*[LOOK] * 8, prompt="a " * 2300)

    assert "A summary of the conversation" in json.dumps(server.accepted[-1])
    assert thoughts(server.accepted[-1])
    assert server.rejected == [BOUND]


@pytest.mark.parametrize("extra_body", [{}, {"thinking": {"type": "adaptive"}}, BUDGET])
async def test_a_tool_loop_goes_on_when_each_step_has_other_instructions(
    turn, server, steering, config, extra_body
):
    config["plugins"]["anthropic"]["extra_body"] = extra_body
    steering.steps = {step: Patch(instructions=[f"Step {step}."]) for step in range(3)}
    await turn(LOOK, LOOK)
    await turn()

    assert server.rejected == [BOUND]
    assert ("thinking" in server.accepted[2]) == (extra_body not in ({}, BUDGET))
    assert server.accepted[3].get("thinking") == extra_body.get("thinking")


async def test_a_server_with_no_such_check_gets_all_its_thinking(turn, server, steering, config):
    server.checks_prefix = False
    config["plugins"]["anthropic"]["extra_body"] = BUDGET
    steering.steps = {1: Patch(instructions=["Hurry."])}
    await turn(LOOK, LOOK)

    assert thoughts(server.accepted[-1]) == ["Thought 1.", "Thought 2."]
    assert server.rejected == []


@pytest.mark.parametrize("thinks", [True, False])
async def test_thinking_that_is_refused_for_another_cause_is_never_sent_again(
    turn, server, steering, thinks
):
    first, second = ({"type": "thinking", "thinking": each} for each in ("First.", "Second."))
    oops, done = ({"type": "text", "text": each} for each in ("Oops.", "."))
    steering.hidden = "Oops.."  # The second block is bound to text of its own reply.
    await turn([first, oops, second, done])
    await turn("Done." if thinks else [done])
    await turn()

    assert thoughts(server.accepted[-1]) == ["Thought 2."] * thinks
    assert server.rejected == [BOUND]


async def test_a_thread_goes_on_after_redact_has_masked_what_was_stored(turn, server, config):
    config["plugins"]["redact"] = {}
    secret = {"type": "thinking", "thinking": f"It is {GITHUB}."}
    await turn([secret, {"type": "tool_use", "id": "c", "name": "look", "input": {}}])
    await turn()
    await turn()

    assert GITHUB not in json.dumps(server.accepted[-1])
    assert thoughts(server.accepted[-1]) == ["Thought 3."]
    assert server.rejected == [BOUND]


async def test_thinking_that_an_earlier_version_stored_is_dropped_when_refused(connect, server):
    layout = [{"type": "thinking", "thinking": "Old.", "signature": "c2ln"}]
    data = {"anthropic": {"model": "tiny", "layout": layout}}
    said = Message("assistant", "Hi.", provider_data=data)
    await connect().complete(request(Message("user", "Hi."), said, Message("user", "Go.")))

    assert [thoughts(body) for body in server.requests] == [["Old."], []]


@pytest.mark.usefixtures("cached")
async def test_an_added_instruction_is_a_system_message_until_it_is_withdrawn(
    turn, server, steering
):
    await turn()
    steering.turn = Patch(instructions=["Speak French."])
    await turn()
    await turn()
    steering.turn = Patch()
    await turn()

    _, added, kept, withdrawn = server.accepted
    assert {body["system"] for body in server.accepted} == {"Be brief."}
    assert system_messages(added) == system_messages(kept) == {3: "Speak French."}
    assert thoughts(kept) == ["Thought 1.", "Thought 2."]
    assert "French" not in json.dumps(withdrawn)
    assert thoughts(withdrawn) == ["Thought 1."]


@pytest.mark.usefixtures("cached")
async def test_a_withdrawn_instruction_leaves_the_system_prompt_too(turn, server, steering):
    steering.turn = Patch(instructions=["Speak French."])
    await turn()
    steering.turn = Patch()
    await turn()

    assert "French" not in json.dumps(server.accepted[-1])


@pytest.mark.usefixtures("cached")
async def test_instructions_that_change_each_turn_cost_only_the_last_turns_cache(
    turn, server, steering, config
):
    mark = {"type": "ephemeral", "ttl": "1h"}
    config["plugins"]["anthropic"]["extra_body"] = {"cache_control": mark}
    many = calls(*[("look", {})] * 12)  # More blocks than the server looks back over.
    for number in range(4):
        steering.turn = Patch(instructions=[f"Status {number}."])
        await turn(many, prompt="a " * 5000)
    steering.turn = Patch(instructions=["Status 4."])
    usage = (await turn()).usage

    assert usage.cached_tokens > 0.9 * usage.input_tokens
    assert json.dumps(server.accepted[-1]).count("Status") == 1
    assert server.rejected == [BOUND]


@pytest.mark.usefixtures("cached")
async def test_a_model_that_takes_no_system_message_gets_one_system_prompt(turn, server, steering):
    server.takes_system_messages = False
    await turn()
    steering.turn = Patch(instructions=["Speak French."])
    await turn(LOOK)

    assert [body["system"] for body in server.accepted[1:]] == ["Be brief.\n\nSpeak French."] * 2
    assert server.rejected == ["role 'system' is not supported on this model", BOUND]
