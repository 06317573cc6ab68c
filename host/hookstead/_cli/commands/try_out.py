"""`hookstead try`."""

import contextlib
import json
import os
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

from ... import events
from ..._authoring.clients import ClientAdapter
from ..._clients import handler
from ..._clients.dry_run import dry_runtime, parse_reply
from ..._clients.install import find_client
from ..._clients.simulation import simulate_session
from ..._hooks.hook import Hook
from ..._plugins.config import default_home
from ..._plugins.loading import Loader
from ..._runtime.core import HostRuntime
from ..._stores.store import Store, open_database
from ..._values.allowances import CENTRAL
from ..._values.data import parse_json
from ..._values.entries import OWN_RUNTIME
from ..._values.errors import InvalidError, StoreError
from ..._values.events import Event
from ..._values.features import Feature
from ..._values.requests import HookResponse
from ...files import decode
from ..arguments import Commands, add_command
from ..console import Console
from ..display import Line, answer_text, call_text, indented
from ..journal import open_store
from ..logs import hide_repeats

_CALL_POINTS = ("tool.execute.before", "shell.env")
_KEYS_THAT_STOP_CALLS = {"tools", "capabilities", "deny", "approve", "retry", "block", "reason"}


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "try", try_out)
    parser.add_argument("words", nargs="?", metavar="COMMAND", help="a shell command, in quotes")
    parser.add_argument("--payload", metavar="FILE", help="a client's hook payload; - for stdin")
    parser.add_argument("--client", help="whose payload it is, if not plain to see")


async def try_out(args: Namespace, console: Console) -> None:
    """Show every plugin's answer to a command or a payload, and what each runtime would be told.

    Hooks run, those of a new session and turn too. The command, other tools and observers do not,
    and nothing is stored. Allowances, a pause and the central daemon count. The decision does not
    affect the exit status.
    """
    if (args.words is None) == (args.payload is None):
        raise InvalidError("Give either a command, such as 'git push --force', or --payload FILE.")
    hide_repeats()
    answers = _Answers(of_call_only=args.payload is None)
    loader = Loader(home=default_home())
    async with (
        _journal_if_any(console) as journal,
        dry_runtime(loader, answers.note_call, real_journal=journal) as runtime,
    ):
        runtime.bus.listeners.append(answers.note_event)
        plugins = await runtime.plugins.get(None)
        clients = plugins.clients
        if plugins.options.central:
            answers.note_source(CENTRAL, "tool.execute.before")
        if args.payload is None:
            await _try_command(runtime, clients, args.words, answers, console)
        else:
            await _try_payload(runtime, clients, args, answers, console)


@contextlib.asynccontextmanager
async def _journal_if_any(console: Console) -> AsyncIterator[Store]:
    """Open the journal for its allowances. One that cannot be read has none, as for a real call."""
    async with contextlib.AsyncExitStack() as stack:
        try:
            store = await stack.enter_async_context(open_store(create=False))
        except StoreError as error:
            console.warn(f"Allowances are left out. {error}")
            store = await Store.open(open_database(":memory:", default_home()))
            stack.push_async_callback(store.close)
        yield store


class _Answers:
    """Gathers each hook's answer. With `of_call_only`, just those that bear on a call."""

    def __init__(self, *, of_call_only: bool) -> None:
        self._of_call_only = of_call_only
        self._given: list[Line] = []
        self._is_silent: dict[tuple[str, str], bool] = {}

    def note_call(self, hook: Hook, point: str, seconds: float, failure: str | None) -> None:
        self.note_source(hook.plugin, point)

    def note_source(self, source: str, point: str) -> None:
        if self._shows(point):
            self._is_silent.setdefault((source, point), True)

    def note_event(self, event: Event) -> None:
        if allowed := event.read(events.TOOL_ALLOWED):
            text = f"{allowed['by']} has allowed this call ({allowed['scope']})"
            self._given.append((f"[allowance {allowed['id']}] {text}", "green"))
        elif stopped := event.read(events.TOOL_STOPPED):
            self._note_rules(stopped)
        elif ended := event.read(events.HOOK_ENDED):
            self._note_answers(ended)

    def _note_rules(self, stopped: events.ToolStopped) -> None:
        """Note the rules that stop a call without a hook of this host's."""
        for rule in stopped["rules"]:
            if rule["plugin"] == CENTRAL or rule["rule"] == "person-only":
                self._is_silent[rule["plugin"], "tool.execute.before"] = False
                text = f"[{rule['plugin']}] tool.execute.before: {rule['answer']}"
                self._given.append((text, "yellow"))

    def _note_answers(self, ended: events.HookEnded) -> None:
        for answer in ended["answers"]:
            plugin, point = answer["plugin"], ended["point"]
            if self._shows(point) or _KEYS_THAT_STOP_CALLS & {*answer["detail"]}:
                self._is_silent[plugin, point] = False
                text = f"[{plugin}] {point}: {answer_text(answer)} ({answer['ms']:.1f} ms)"
                self._given.append((text, "yellow"))

    def _shows(self, point: str) -> bool:
        return point in _CALL_POINTS or not self._of_call_only

    def lines(self) -> list[Line]:
        silent = [key for key, is_silent in self._is_silent.items() if is_silent]
        return self._given + [
            (f"[{plugin}] {point}: no opinion", "dim") for plugin, point in silent
        ]


async def _try_command(
    runtime: HostRuntime,
    clients: Mapping[str, ClientAdapter],
    command: str,
    answers: _Answers,
    console: Console,
) -> None:
    async def propose(client: ClientAdapter | None) -> tuple[HookResponse, Any]:
        async with simulate_session(runtime, client, str(Path.cwd())) as simulated:
            await simulated.prompt("")  # A patch for the turn can switch the shell off.
            return await simulated.before(simulated.call("shell", command)), simulated.reply

    merged, _ = await propose(None)
    lines, told = answers.lines(), {OWN_RUNTIME: "the merged answer"}
    for name, client in clients.items():
        if any(tool.kind == "shell" for tool in client.tools.values()):
            response, reply = await propose(client)
            waits = response.decision == "ask" and Feature.ASK not in client.supports
            told[name] = (
                "nothing, until someone answers in `hookstead approvals`"
                if waits
                else json.dumps(reply)
            )

    _show(console, lines, merged)
    console.print("\nEach runtime is told", "bold")
    for name, text in told.items():
        console.print(f"  {name:12} {text}")


async def _try_payload(
    runtime: HostRuntime,
    clients: Mapping[str, ClientAdapter],
    args: Namespace,
    answers: _Answers,
    console: Console,
) -> None:
    content = sys.stdin.buffer.read() if args.payload == "-" else Path(args.payload).read_bytes()
    try:
        payload = parse_json(decode(content, "It"))
    except InvalidError as error:
        raise InvalidError(f"{args.payload}: {error}") from None
    choices = [find_client(clients, args.client)] if args.client else [*clients.values()]
    client = _sender(payload if isinstance(payload, dict) else {}, choices, args.payload)
    client = handler.sender_of(payload, client, clients.values(), os.environ)

    request = handler.read(client, payload)
    request_handler = handler.RequestHandler(runtime.threads, runtime.runners, Path(os.devnull))
    response = await request_handler.handle(client, request, os.environ)
    await runtime.threads.quiet()

    if request.moment == "event":
        console.print(f"{request.name!r} has no hook point, so only observers would get it.\n")
    _show(console, answers.lines(), response)
    console.print(f"\n{client.name} is told", "bold")
    console.print(f"  {json.dumps(parse_reply(handler.reply(client, request, response, payload)))}")


def _sender(payload: Mapping[str, Any], clients: list[ClientAdapter], file: str) -> ClientAdapter:
    """Return the client that a payload most likely comes from."""

    def likelihood(client: ClientAdapter) -> tuple[bool, ...]:
        protocol = client.protocol
        is_declared = str(payload[protocol.event_key]) in protocol.events
        return (
            is_declared,
            protocol.identifying_key in payload,
            not protocol.identifying_key,
            bool(protocol.tool_call_key),
        )

    if possible := [client for client in clients if payload.get(client.protocol.event_key)]:
        return max(possible, key=likelihood)
    keys = " or ".join(dict.fromkeys(client.protocol.event_key for client in clients))
    advice = "If the client leaves out the event's name, add that."
    raise InvalidError(f"{file} is no client's payload: it has no {keys}. {advice}")


def _show(console: Console, answers: list[Line], response: HookResponse) -> None:
    console.print("Answers", "bold")
    for text, style in answers:
        console.print(indented(f"  {text}"), style)
    if not answers:
        console.print("  No plugin has a hook for this. `hookstead plugins` lists them.")
    console.print("\nMerged", "bold")
    console.print(indented(f"  {_merged(response)}"))


def _merged(response: HookResponse) -> str:
    parts = []
    if response.decision:
        parts.append(f"{response.decision}: {response.reason}".removesuffix(": "))
    if response.args is not None:
        parts.append(call_text("rewrite", response.args))
    if response.text is not None:
        parts.append(f"replace the result: {response.text}")
    parts += [f"add context: {text}" for text in response.context]
    return "; ".join(parts) or "no opinion"
