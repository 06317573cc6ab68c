"""Each scenario has one outcome, in every runtime that supports its answers."""

import asyncio
import contextlib
import functools
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from attrs import evolve

from hookstead import Agent, ToolCall, ToolResult, capability, tool
from hookstead.testing import Kit
from hookstead_launcher import exchange
from support import payloads
from support.models import Script, calls
from support.rig import Rig
from support.scenarios import RAW, SCENARIOS, Actor, Outcome
from support.turns import hosting

PARTS = ("first", "second")


def actors():
    return {part: Actor(part) for part in PARTS}


class Person:
    def __init__(self, name):
        self.asked, self._answers = (), list(SCENARIOS[name].answers)

    def answer(self, prompt):
        self.asked += (prompt,)
        return self._answers.pop(0) if self._answers else None

    async def approver(self, approval):
        return self.answer(approval.prompt)


def in_the_engine(name, request):
    person, model, ran = Person(name), Script(calls(("sh", {"command": f"echo {name}"})), "."), {}

    @tool(kind="shell")
    def sh(command: str, shell_env):
        ran.update(ran=command, env=dict(shell_env))
        return RAW

    async def play():
        agent = Agent("worker").use(capability("shell", tools=[sh]))
        async with hosting(agent, plugins=actors(), model=model, approver=person.approver) as host:
            await host.run("worker", name)

    asyncio.run(play())
    return Outcome(**ran, read="".join(model.results), asked=person.asked)


def in_a_session(name, request):
    """The app pauses for each question, and comes back with the answer."""
    person, call = Person(name), ToolCall("1", "sh", {"command": f"echo {name}"}, kind="shell")
    with hosting(plugins=actors()) as host, host.session("app") as session:
        session.before_turn(name)
        permit = session.before_tool(call)
        while permit.decision == "ask" and (approved := person.answer(permit.reason)) is not None:
            permit = session.approve(permit) if approved else session.deny(permit)
        if not permit.allowed:
            return Outcome(read=permit.reason * (permit.decision == "deny"), asked=person.asked)
        read = session.after_tool(permit.call, ToolResult("success", RAW)).text
        return Outcome(ran=permit.call.command, read=read, env=permit.env, asked=person.asked)


def in_the_kit(runtime, name, request):
    with contextlib.closing(Kit(request.getfixturevalue("tmp_path"), runtime)) as kit:
        for part, actor in actors().items():
            actor.__name__ = part
            kit.load(actor)
        kit.prompt(name)
        seen = kit.shell(f"echo {name}", output=RAW)
    if seen.decision == "ask":
        return Outcome(read="", asked=(seen.reason,))
    if seen.decision == "deny":
        return Outcome(read=seen.reason)
    return Outcome(ran=seen.command, read=seen.text, env=seen.env)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    env = {"PYTHONPATH": str(Path(__file__).parent)}
    rig = Rig(tmp_path_factory.mktemp("daemon"), "[plugins.parrot]\nenabled = false", env)
    for part in PARTS:
        lines = ["from support.scenarios import Actor", f"actor = Actor({part!r})"]
        lines += [f"{hook} = actor.{hook}" for hook in vars(Actor) if not hook.startswith("_")]
        (rig.home / "plugins" / f"{part}.py").write_text("\n".join(lines))
    with rig:
        yield rig


def in_a_client(client, name, request):
    """Send the payloads that the real client was seen to send, to a real daemon."""
    daemon, person = request.getfixturevalue("daemon"), Person(name)
    env_file = request.getfixturevalue("tmp_path") / "env.sh"

    def send(payload):
        if client == "opencode":
            payload["input"]["sessionID"] = f"{client}-{name}"
        else:
            payload["session_id"] = f"{client}-{name}"
        environ = {b"CLAUDE_ENV_FILE": bytes(env_file)}
        with ThreadPoolExecutor() as pool:
            body = json.dumps(payload).encode()
            reply = pool.submit(exchange, client, str(daemon.home), body, environ)
            answered = set()
            while not reply.done():
                for approval in daemon.get("/approvals"):
                    if approval["id"] not in answered:
                        answered.add(approval["id"])
                        approved = bool(person.answer(approval["prompt"]))
                        daemon.post(f"/approvals/{approval['id']}", approved=approved)
        return json.loads(reply.result())

    send(payloads.prompt(client, name))
    if client == "claude-code":
        send(payloads.recorded(client, "session-start"))
    reply = send(payloads.shell(client, f"echo {name}"))
    specific, env = reply.get("hookSpecificOutput", {}), {}
    args = specific.get("updatedInput") or reply.get("args") or {"command": f"echo {name}"}
    if specific.get("permissionDecision") == "ask":
        return Outcome(read="", asked=(specific["permissionDecisionReason"],))
    if client == "opencode" and not payloads.denial(reply):
        reply = send(payloads.recorded(client, "shell-env"))
        env = reply.get("env", {})
    if reason := payloads.denial(reply):
        is_unanswered = person.asked and not SCENARIOS[name].answers
        return Outcome(read="" if is_unanswered else reason, asked=person.asked)
    if client == "claude-code":
        value = subprocess.check_output(["sh", "-c", f'. {env_file}; printf %s "$A"'], text=True)
        env = {"A": value} if value else {}

    reply = send(payloads.output(client, RAW))
    specific = reply.get("hookSpecificOutput", {})
    text = specific.get("updatedToolOutput", {}).get("stdout") or reply.get("reason")
    context = reply.get("context") or filter(None, [specific.get("additionalContext")])
    read = "\n\n".join([text or reply.get("output", RAW), *context])
    return Outcome(ran=args["command"], read=read, env=env, asked=person.asked)


RUNTIMES = {
    "engine": (in_the_engine, {"env", "capabilities", "approvals"}),
    "session": (in_a_session, {"env", "approvals"}),
    "claude-code": (functools.partial(in_a_client, "claude-code"), {"env"}),
    "codex": (functools.partial(in_a_client, "codex"), {"approvals"}),
    "opencode": (functools.partial(in_a_client, "opencode"), {"env", "approvals"}),
    "kit": (functools.partial(in_the_kit, "hookstead"), {"env", "capabilities"}),
    "kit-claude-code": (functools.partial(in_the_kit, "claude-code"), {"env"}),
    "kit-codex": (functools.partial(in_the_kit, "codex"), set()),
    "kit-opencode": (functools.partial(in_the_kit, "opencode"), {"env"}),
}
CASES = [
    (runtime, name)
    for runtime, (_, supports) in RUNTIMES.items()
    for name, scenario in SCENARIOS.items()
    if scenario.needs in (None, *supports)
]


@pytest.mark.parametrize(("runtime", "name"), CASES)
def test_one_outcome(runtime, name, request):
    outcome = RUNTIMES[runtime][0](name, request)

    read = re.sub(r"(?<=Denied by )\w+", "PERSON", outcome.read)
    read = re.sub(r"(?<=The tool ')\w+", "TOOL", read)
    ran = outcome.ran and outcome.ran.replace(name, "NAME")
    assert evolve(outcome, ran=ran, read=read) == SCENARIOS[name].outcome
