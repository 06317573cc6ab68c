"""Checking that an adapter does what it declares, and fails closed where it declares nothing."""

import contextlib
import json
import os
import subprocess
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from attrs import evolve

from .._authoring.client_settings import Installation, InstallScope
from .._authoring.clients import ClientAdapter
from .._hooks.specs import hookimpl
from .._plugins.loading import Loader
from .._values.answers import Allow, Amend, Ask, Deny, Patch, TurnDecision
from .._values.calls import ToolCall, ToolResult
from .._values.features import Feature
from .._values.requests import HookRequest, HookResponse, Moment
from ..files import write_atomically
from .dry_run import dry_runtime, parse_reply
from .install import hook_command, installation_in, planned_changes
from .simulation import SimulatedSession, final_args, simulate_session


class _Rules:
    """Gives the answer that a command, a prompt or a final text names."""

    @hookimpl
    def tool_execute_before(self, call: ToolCall) -> Any:
        if call.command == "rewrite":
            return call.with_command("rewritten")
        return {"deny": Deny("No."), "ask": Ask("Sure?"), "allow": Allow()}.get(call.command)

    @hookimpl
    def tool_execute_after(self, call: ToolCall) -> Amend | None:
        answers = {"replace": Amend(text="Clean."), "context": Amend(context="Note.")}
        return answers.get(call.command)

    @hookimpl
    def shell_env(self) -> dict[str, str]:
        return {"NAME": "it's $text"}

    @hookimpl
    def turn_before(self, input: str) -> Patch:
        return Patch(block="Closed.") if input == "block" else Patch(instructions="Note.")

    @hookimpl
    def turn_after(self) -> TurnDecision:
        return TurnDecision(retry="Again.")


async def answer_faults(client: ClientAdapter, folder: Path) -> list[str]:
    """Return the declared answers that do not reach the client's fake."""
    loader = Loader(
        home=folder, plugins={"rules": _Rules()}, clients=[client], discover=False, levels=()
    )
    async with (
        dry_runtime(loader, observes=True) as runtime,
        simulate_session(runtime, client, str(folder)) as simulated,
    ):
        arrived = await _arrived(simulated, client)
    faults = [
        f"It declares {feature.name}, but its fake did not get that answer."
        for feature, has_arrived in arrived.items()
        if feature and feature in client.supports and not has_arrived
    ]
    if not arrived[None]:
        faults.insert(0, "A call about which no plugin has an opinion gets a decision.")
    return faults


async def _arrived(
    simulated: SimulatedSession, client: ClientAdapter
) -> dict[Feature | None, bool]:
    """Say for each feature whether its answer arrives. `None` stands for "no opinion"."""
    calls = {
        text: simulated.call("shell", text)
        for text in ("ls", "deny", "ask", "allow", "rewrite", "replace", "context")
    }
    blocked, prompted = await simulated.prompt("block"), await simulated.prompt("Go.")
    seen = {text: await simulated.before(call) for text, call in calls.items()}
    noted = (
        "Note." in (await simulated.after(calls["context"], "raw")) or "Note." in prompted.context
    )
    command = client.tool(calls["ls"].name).command
    return {
        None: seen["ls"].decision is None,
        Feature.DENY: (seen["deny"].decision, seen["deny"].reason) == ("deny", "No."),
        Feature.ASK: (seen["ask"].decision, seen["ask"].reason) == ("ask", "Sure?"),
        Feature.ALLOW: seen["allow"].decision == "allow",
        Feature.REWRITE: seen["rewrite"].decision != "deny"
        and final_args(calls["rewrite"], seen["rewrite"]).get(command) == "rewritten",
        Feature.REPLACE: await simulated.after(calls["replace"], "raw") == "Clean.",
        Feature.CONTEXT: noted,
        Feature.BLOCK: (blocked.decision, blocked.reason) == ("deny", "Closed."),
        Feature.ENV: seen["ls"].env == {"NAME": "it's $text"},
        Feature.RETRY: (await simulated.stop("Done.")).decision == "retry",
    }


def install_faults(client: ClientAdapter, folder: Path) -> Iterator[str]:
    """Install and uninstall in each scope under `folder`, and run the hook without a daemon."""
    (folder / "no-home").touch()  # A file, so no daemon can start in it.
    variables = {
        "HOME": str(folder / "user"),
        "HOOKSTEAD_HOME": str(folder / "no-home"),
        "PATH": os.environ["PATH"],
    }
    with mock.patch.dict(os.environ, variables, clear=True), contextlib.chdir(folder):
        command = hook_command(client)
        for scope in typing.get_args(InstallScope):
            if client.settings.path(scope, folder / "root"):
                wanted = evolve(installation_in(client, scope, folder / "root"), command=command)
                yield from _scope_faults(client, wanted, folder)
        yield from _fail_open_faults(client, command, folder)


def _scope_faults(client: ClientAdapter, wanted: Installation, folder: Path) -> Iterator[str]:
    before, where = {*folder.rglob("*")}, f"in the {wanted.scope} scope"
    _apply(client, wanted, folder)
    moments: list[Moment] = ["call", "result", "prompt", "stop"]
    events = filter(None, map(client.protocol._event_for, moments))
    hook, *others = [client.settings.find(wanted.path, event) for event in events]
    if not (hook and all(others)):
        yield f"After an install {where}, `find` does not find the hook for each event."
    elif "could not decide" not in _run(hook.command, _payload(client, _call(client, folder))):
        yield f"The hook that is installed {where} does not give hookstead's refusal."
    if _apply(client, wanted, folder):
        yield f"A second install {where} changes a file."
    _apply(client, evolve(wanted, command=None), folder)
    for path in sorted({*folder.rglob("*")} - before):
        if path.is_file():
            yield f"An uninstall {where} leaves {path.name} behind."


def _apply(client: ClientAdapter, installation: Installation, folder: Path) -> bool:
    changes = planned_changes(client, installation)
    for change in changes:
        assert change.path.is_relative_to(folder), f"It would write to {change.path}."
        if change.after:
            write_atomically(change.path, change.after)
        else:
            change.path.unlink()
    return bool(changes)


def _fail_open_faults(client: ClientAdapter, command: list[str], folder: Path) -> Iterator[str]:
    call, protocol = _call(client, folder), client.protocol

    def answer(request: HookRequest, payload: str | None = None) -> HookResponse:
        reply = _run(command, payload or _payload(client, request))
        return protocol.fake().read_reply(request, parse_reply(reply))

    if answer(call).decision != "deny":
        yield "With no daemon, a call is not denied."
    if answer(call, "no JSON").decision != "deny":
        yield "A payload that cannot be read is not denied."
    if (event := protocol._event_for("result")) and Feature.REPLACE in client.supports:
        result = evolve(call, moment="result", name=event, result=ToolResult("success", "raw"))
        if "withheld" not in (answer(result).text or ""):
            yield "With no daemon, a result is not withheld."
    if (event := protocol._event_for("prompt")) and Feature.BLOCK in client.supports:
        prompt = evolve(call, moment="prompt", name=event, call=None, text="Go.")
        if answer(prompt).decision != "deny":
            yield "With no daemon, a prompt is not blocked."


def _call(client: ClientAdapter, folder: Path) -> HookRequest:
    call = ToolCall("1", *client.protocol.fake().call(client.tools, "shell", "ls", ""))
    event = client.protocol._call_event
    return HookRequest(moment="call", name=event, session=("s",), cwd=str(folder), call=call)


def _payload(client: ClientAdapter, request: HookRequest) -> str:
    return json.dumps(client.protocol.fake().payload(request))


def _run(command: Sequence[str], payload: str) -> str:
    return subprocess.run(command, input=payload, capture_output=True, text=True, timeout=60).stdout
