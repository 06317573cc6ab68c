"""`hookstead mcp`, with the SDK's client and a real daemon. One start serves many checks."""

import asyncio
import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from support.cli import cli, logged
from support.daemon import Daemon, command, eventually
from support.hooks import write
from support.images import image, png
from support.machine import source
from support.users import HOUSE_RULES, seen

LOOKUP = "mcp__hookstead__house_lookup"
CHORES = source("""
    def sweep(room: str, home) -> str:
        '''Sweep a room. The hall takes long.'''
        print("Sweeping.", flush=True)
        with (home / "swept").open("a") as file:
            print(room, file=file)
        while room == "hall" and not (home / "done").exists():
            time.sleep(0.02)
        return f"The {room} is clean."

    @hookimpl
    def session_start():
        time.sleep(0.2)  # So that parallel calls meet here.

    @hookimpl
    def register_capabilities():
        return [
            capability("chores", tools=[sweep, tool(sweep, name="mop", confirm=True)]),
            capability("later", tools=[tool(sweep, name="dust")], enabled=False),
        ]
""")


@pytest.fixture(autouse=True)
def plugins(machine):
    machine.plugin("house_rules", HOUSE_RULES.read_text())
    machine.plugin("chores", CHORES)


def connect(machine, *options):
    arguments = ["-P", "-m", "hookstead", "mcp", *options]
    parameters = StdioServerParameters(
        command=sys.executable, args=arguments, env=dict(os.environ), cwd=machine.work
    )
    return Client(parameters, cache=None)


async def use(server, name, **args):
    result = await server.call_tool(name, args)
    return "Error: " * result.is_error + result.content[0].text


async def look_up(server, topic):
    return await use(server, "house_lookup", topic=topic)


async def names(server):
    return {tool.name for tool in (await server.list_tools()).tools}


async def until(check):
    return await asyncio.to_thread(eventually, check)


async def question(machine):
    [approval] = await until(lambda: machine.api("GET", "/approvals"))
    return approval


def hook(machine, id, topic, result=None, **more):
    """Show a call, or its result, to Claude Code's hook."""
    if result is not None:
        more |= {"hook_event_name": "PostToolUse"}
        more |= {"tool_response": [{"type": "text", "text": result}]}
    return machine.call(tool_name=LOOKUP, tool_use_id=id, tool_input={"topic": topic}, **more)


def looked_up(machine):
    return [note["topic"] for note in seen(machine.home, "tool")]


def swept(machine):
    path = machine.home / "swept"
    return path.read_text().split() if path.exists() else []


async def test_a_tools_image_reaches_the_client(machine):
    camera = f"""
        from hookstead import Image

        def photo():
            return Image.from_bytes({png()!r})

        @hookimpl
        def register_capabilities():
            return [capability("camera", tools=[photo])]
    """
    machine.plugin("camera", source(camera))
    async with connect(machine) as server:
        _, sent = (await server.call_tool("photo", {})).content
    assert (sent.mime_type, sent.data) == ("image/png", image().to_base64())


async def test_with_no_hook_installed_the_server_judges_each_call(machine):
    async with connect(machine) as server:
        assert server.instructions == "Use the house's book."
        assert await names(server) == {"house_lookup", "sweep", "mop"}
        assert "No plugin has the tool 'shell'" in await use(server, "shell", command="true")

        first = await asyncio.gather(*(look_up(server, "forbidden") for _ in range(3)))
        assert first == ["Error: The house rules forbid it."] * 3
        assert (await use(server, "dust", room="den")).startswith("Error: ")
        assert "The plugin broke" in await look_up(server, "crash")
        assert await look_up(server, "noisy draft é") == "The book on noisy final é."
        assert await look_up(server, "private") == "A clean result.\n\nContext after the call."
        assert (await look_up(server, "missing")).startswith("Error: A clean result.")

        for args in ({}, {"room": ["den"]}, {"room": "den", "twice": True}):
            said = await use(server, "sweep", **args)
            assert said.startswith("Error: ")
            assert "room" in said or "twice" in said
        assert swept(machine) == []

        slow = asyncio.create_task(use(server, "sweep", room="hall"))
        await until(lambda: swept(machine))
        twins = await asyncio.gather(*(use(server, "sweep", room="den") for _ in range(3)))
        (machine.home / "done").touch()
        assert [await slow, *twins] == ["The hall is clean.", *["The den is clean."] * 3]
        assert swept(machine) == ["hall", "den", "den", "den"]

        (machine.home / "plugins/chores.py").unlink()
        machine.plugin("garden", CHORES.replace("sweep", "rake").replace("mop", "hoe"))
        assert await names(server) == {"house_lookup", "rake", "hoe"}
        assert "No plugin has the tool 'sweep'" in await use(server, "sweep", room="den")
        assert await use(server, "rake", room="yard") == "The yard is clean."

    await until(lambda: seen(machine.home, "session.end"))
    assert len(seen(machine.home, "session.start")) == 1
    assert {call["runtime"] for call in await logged()} == {"mcp"}


async def test_a_question_waits_for_a_person(machine):
    async with connect(machine) as server:
        asking = asyncio.create_task(look_up(server, "doubtful"))
        approval = await question(machine)
        assert approval["prompt"] == "Is this wise?"
        await cli("approvals", "approve", approval["id"])
        assert await asking == "The book on doubtful."

        confirming = asyncio.create_task(use(server, "mop", room="den"))
        await cli("approvals", "deny", (await question(machine))["id"], "--reason", "Too wet.")
        assert "Too wet." in await confirming

        cancelled = asyncio.create_task(use(server, "mop", room="attic"))
        await question(machine)
        cancelled.cancel()
        await until(lambda: not machine.api("GET", "/approvals"))

        machine.configure("", daemon="ask_timeout = 0.1")
        assert "Nobody approved it in 0.1 s" in await look_up(server, "doubtful again")

    assert (looked_up(machine), swept(machine)) == (["doubtful"], [])
    assert [call["status"] for call in await logged()] == ["denied", "denied", "denied", "success"]


async def test_a_tool_never_runs_twice_though_the_daemon_is_killed(machine):
    async with connect(machine) as server:
        sweeping = asyncio.create_task(use(server, "sweep", room="hall"))
        await until(lambda: swept(machine))
        machine.kill()

        assert "may or may not have taken effect" in await sweeping
        assert await use(server, "sweep", room="den") == "The den is clean."

    assert swept(machine) == ["hall", "den"]


async def test_a_call_that_the_hook_has_judged_is_not_judged_again(machine):
    async with connect(machine, "--client", "claude-code") as server:
        machine.prompt("Go.")
        for id in "ab":
            hook(machine, id, "private")
        for id in "ab":  # The first to come may take either's place.
            assert hook(machine, id, "private", await look_up(server, "private")).data == {}

        assert '"ask"' in json.dumps(hook(machine, "c", "doubtful").data)
        assert await look_up(server, "doubtful") == "The book on doubtful."

        machine.call(tool_name="mcp__hookstead__mop", tool_input={"room": "den"})
        assert await use(server, "mop", room="den") == "The den is clean."

    assert len(seen(machine.home, "tool.execute.before")) == 4
    assert len(seen(machine.home, "tool.execute.after")) == 4
    assert [(call["thread"], call["status"]) for call in await logged()] == [("s", "success")] * 4


async def test_no_call_passes_on_the_strength_of_another(machine):
    machine.configure("", daemon="ask_timeout = 0")
    async with connect(machine, "--client", "claude-code") as server:
        machine.prompt("Go.")
        hook(machine, "a", "doubtful")
        assert await look_up(server, "doubtful") == "The book on doubtful."
        assert "Nobody approved" in await look_up(server, "doubtful")  # It is used up.

        # The person says no to each of these, and the session goes on.
        hook(machine, "b", "doubtful")
        assert "Nobody approved" in await look_up(server, "doubtful too")
        machine.call("ls")
        assert "Nobody approved" in await look_up(server, "doubtful")
        hook(machine, "c", "doubtful")
        machine.prompt("Never mind.")
        assert "Nobody approved" in await look_up(server, "doubtful")
        hook(machine, "d", "doubtful", cwd=machine.home, session="elsewhere")
        assert "Nobody approved" in await look_up(server, "doubtful")
        assert looked_up(machine) == ["doubtful"]

    # Another server has taken our name, so the calls never come here.
    assert hook(machine, "e", "forbidden").denial == "The house rules forbid it."
    hook(machine, "f", "doubtful")
    assert "A clean result." in json.dumps(hook(machine, "f", "doubtful", "RAW_PAGE").data)


async def test_a_central_daemon_has_its_say_once(machine, tmp_path):
    home = tmp_path / "central"
    policy = """
        @hookimpl
        def tool_execute_before(call):
            return Deny("The team says no.") if call.args["topic"] == "payroll" else None

        @hookimpl
        def tool_execute_after(result):
            return Amend(text=f"{result.text} Checked.")
    """
    write(home / "plugins/policy.py", source(policy))
    token = command("tokens", "create", "ana", "--scope", "hook", env={"HOOKSTEAD_HOME": str(home)})
    write(machine.home / "central-token", token.stdout)

    with Daemon(home) as central:
        machine.configure(f'[central]\nurl = "{central.url}"')
        async with connect(machine, "--client", "claude-code") as server:
            assert await look_up(server, "payroll") == "Error: The team says no."
            assert await look_up(server, "cats") == "The book on cats. Checked."
            assert hook(machine, "a", "payroll").denial == "The team says no."
            hook(machine, "b", "dogs")
            assert (said := await look_up(server, "dogs")) == "The book on dogs. Checked."
            assert hook(machine, "b", "dogs", said).data == {}

        assert len(central.get("/calls")["calls"]) == 4


def test_a_daemon_that_cannot_start_is_named_on_stderr(machine):
    (machine.home / "run").write_text("A file, where the daemon's folder would be.")

    done = command("mcp")

    assert (done.returncode, done.stdout) == (1, "")
    assert "Run `hookstead doctor`" in done.stderr


async def test_with_no_tools_it_offers_a_prompt_that_says_so(machine):
    for name in ("house_rules", "chores"):
        (machine.home / f"plugins/{name}.py").unlink()

    async with connect(machine) as server:
        tools, [prompt] = await names(server), (await server.list_prompts()).prompts
        [message] = (await server.get_prompt(prompt.name)).messages

    assert tools == set()
    assert "No hookstead plugin has tools" in message.content.text
