"""`hookstead try`."""

import contextlib
import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hookstead_launcher import CLIENTS

from ... import events
from ..._dialects import DIALECTS
from ..._dialects.abilities import ABILITIES
from ..._dialects.exchange import HookResponse
from ..._dialects.rehearsal import dry_runtime, rehearse
from ..._dialects.sessions import ClientSessions
from ..._plugins.config import default_home
from ..._runtime.core import HostRuntime
from ..._values.data import parse_json
from ..._values.entries import OWN_RUNTIME
from ..._values.errors import InvalidError
from ..._values.events import Event
from ..._values.files import decode
from ..arguments import Commands, add_command
from ..console import Console
from ..display import Line, answer_text, call_text, indented
from ..logs import drop_repeats


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "try", try_out)
    parser.add_argument("words", nargs="?", metavar="COMMAND", help="a shell command, in quotes")
    parser.add_argument("--payload", metavar="FILE", help="a client's hook payload; - for stdin")
    parser.add_argument(
        "--client", choices=CLIENTS, help="whose payload it is, if not plain to see"
    )


async def try_out(args: Namespace, console: Console) -> None:
    """Show every plugin's answer to a command or a payload, and what each runtime would be told.

    Hooks run. The command, other tools and observers do not, and nothing is stored.
    """
    if (args.words is None) == (args.payload is None):
        raise InvalidError("Give either a command, such as 'git push --force', or --payload FILE.")
    drop_repeats()
    async with dry_runtime(default_home(), observers=False) as runtime:
        if args.payload is None:
            await _try_command(runtime, args.words, console)
        else:
            await _try_payload(runtime, args, console)


async def _try_command(runtime: HostRuntime, command: str, console: Console) -> None:
    async def propose(name: str) -> tuple[HookResponse, Any]:
        async with rehearse(runtime, name, str(Path.cwd())) as session:
            return await session.before(*session.tool("shell", command)), session.reply

    with _answers(runtime) as answers:
        merged, _ = await propose(OWN_RUNTIME)
    told = {OWN_RUNTIME: "the merged answer"}
    for client in CLIENTS:
        ruling, reply = await propose(client)
        if ruling.decision == "ask" and client in ABILITIES["ask"].lacking:
            told[client] = "nothing, until someone answers in `hookstead approvals`"
        else:
            told[client] = json.dumps(reply)

    _show(console, answers, merged)
    console.print("\nEach runtime is told", "bold")
    for name, text in told.items():
        console.print(f"  {name:12} {text}")


async def _try_payload(runtime: HostRuntime, args: Namespace, console: Console) -> None:
    payload = _read_payload(args.payload)
    client = args.client or (
        "opencode" if "hook" in payload else "codex" if "turn_id" in payload else "claude-code"
    )
    occasion = DIALECTS[client].read(payload)
    with _answers(runtime) as answers:
        ruling = await ClientSessions(runtime).rule(client, occasion, os.environ)
        await runtime.threads.quiet()

    if occasion.moment == "event":
        console.print(f"{occasion.name!r} has no hook point, so only observers would get it.\n")
    _show(console, answers, ruling)
    console.print(f"\n{client} is told", "bold")
    console.print(f"  {json.dumps(DIALECTS[client].reply(occasion, ruling, payload))}")


def _read_payload(file: str) -> dict[str, Any]:
    content = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    try:
        payload = parse_json(decode(content, "It"))
    except InvalidError as error:
        raise InvalidError(f"{file}: {error}") from None
    if not (isinstance(payload, dict) and (payload.get("hook") or payload.get("hook_event_name"))):
        raise InvalidError(f"{file} is no client's payload: it has no hook_event_name.")
    return payload


@contextlib.contextmanager
def _answers(runtime: HostRuntime) -> Iterator[list[Line]]:
    """Gather the answer of each hook that runs in the block, and then those that had none."""
    lines: list[Line] = []
    asked: list[tuple[str, str]] = []
    answered: set[tuple[str, str]] = set()

    def listen(event: Event) -> None:
        if judged := event.read(events.HOOK_ENDED):
            for answer in judged["answers"]:
                plugin, point = answer["plugin"], judged["point"]
                answered.add((plugin, point))
                text = f"[{plugin}] {point}: {answer_text(answer)} ({answer['ms']:.1f} ms)"
                lines.append((text, "yellow"))

    runtime.bus.listeners.append(listen)
    runtime.meter = lambda plugin, point, _: asked.append((plugin, point))
    yield lines
    runtime.bus.listeners.remove(listen)
    runtime.meter = None

    for plugin, point in dict.fromkeys(asked):
        if (plugin, point) not in answered:
            lines.append((f"[{plugin}] {point}: no opinion", "dim"))


def _show(console: Console, answers: list[Line], ruling: HookResponse) -> None:
    console.print("Answers", "bold")
    for text, style in answers:
        console.print(indented(f"  {text}"), style)
    if not answers:
        console.print("  No plugin has a hook for this. `hookstead plugins` lists them.")
    console.print("\nMerged", "bold")
    console.print(indented(f"  {_merged(ruling)}"))


def _merged(ruling: HookResponse) -> str:
    parts = [f"{ruling.decision}: {ruling.reason}".removesuffix(": ")] if ruling.decision else []
    if ruling.args is not None:
        parts.append(call_text("rewrite", ruling.args))
    if ruling.text is not None:
        parts.append(f"replace the result: {ruling.text}")
    parts += [f"add context: {text}" for text in ruling.context]
    return "; ".join(parts) or "no opinion"
