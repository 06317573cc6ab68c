"""`hookstead run` and `hookstead chat`."""

import argparse
import contextlib
import os
import re
import shlex
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from ... import events
from ..._runtime.host import Host
from ..._values.entries import Emitted
from ..._values.entry_events import event_to_json
from ..._values.errors import HooksteadError, InvalidError, suggest
from ..._values.events import Event
from ..._values.ids import new_id
from ..._values.images import Image, checked_images
from ..._values.sessions import TurnResult
from ..arguments import Commands, add_command
from ..console import Console
from ..home import CommandHost
from ..ids import SHOWN_MATCHES, complete_id
from ..logs import hide_stopped_calls
from ..transcript import LiveDisplay
from ..turns import approver, report, until_interrupted, with_absolute_path

# A first word with a second slash is a path.
_COMMAND = re.compile(r"/[^/\s]*(\s|$)")
_GENERATED_ID = re.compile("[0-9a-f]{12}")


def add_commands(commands: Commands) -> None:
    parser = _with_turn_options(add_command(commands, "run", run))
    parser.add_argument(
        "--json", action="store_true", help="print one event a line; the last is turn.ended"
    )
    parser.add_argument(
        "--image", metavar="FILE", action="append", help="send this image too; can be repeated"
    )
    parser.add_argument("prompt", help="what to ask; - reads it from stdin")
    _with_turn_options(add_command(commands, "chat", chat))


def _with_turn_options(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--model", help="provider:name, such as openai:NAME or scripted:FILE")
    parser.add_argument("--agent", help="by default the thread's own, or `default`")
    parser.add_argument(
        "--thread",
        metavar="ID",
        help="create or continue this thread, named by up to 128 letters, digits and _.:-",
    )
    parser.add_argument(
        "--yes", action="store_true", help="skip tools' confirmations, but never a plugin's Ask"
    )
    return parser


async def _full_id(host: Host, given: str, console: Console) -> str:
    """Complete the prefix of an id that the host generated. Any other text names a thread."""
    store = host._runtime.store
    if not re.fullmatch("[0-9a-f]{4,}", given) or await store.thread(given):
        return given
    ids = [each.id for each in await store.threads_starting_with(given, SHOWN_MATCHES)]
    if id := complete_id(given, filter(_GENERATED_ID.fullmatch, ids), "threads"):
        console.note(f"Going on with thread {id}.", "dim")
    return id or given


async def _agent(host: Host, args: Namespace, thread: str) -> str:
    known = await host._runtime.store.thread(thread) if args.thread else None
    return str(args.agent or (known.agent if known else "default"))


async def _turn(
    host: Host, args: Namespace, thread: str, prompt: str, images: Sequence[Image]
) -> TurnResult:
    agent, model = await _agent(host, args, thread), with_absolute_path(args.model)
    turn = host.run(agent, prompt, thread=thread, images=images, model=model, confirm=not args.yes)
    interrupted = TurnResult(thread=thread, status="stopped", text="The turn was cancelled.")
    return await until_interrupted(turn) or interrupted


class _JsonLines:
    """Holds back a turn's end, so that it is the last line whatever observers send after it."""

    def __init__(self, console: Console, thread: str) -> None:
        self._console, self._thread = console, thread
        self._held: dict[str, Any] = {}

    def __call__(self, event: Event) -> None:
        is_own = event.thread == self._thread
        if self._held and is_own and event.type in (events.SESSION_STATUS, events.TURN_ENDED):
            self._console.json(self._held)
            self._held = {}
        if is_own and event.type == events.TURN_ENDED:
            self._held = event_to_json(event)
        else:
            self._console.json(event_to_json(event))

    def end(self, result: TurnResult) -> None:
        last = {"type": events.TURN_ENDED, "thread": result.thread, "timestamp": time.time()}
        if self._held.get("status") == result.status:
            self._console.json(self._held)
        else:
            self._console.json(last | {"status": result.status, "text": result.text})


async def run(args: Namespace, console: Console) -> int:
    """Run one turn in this folder.

    At a terminal it asks about each call that needs approval. Without one, the turn ends as
    `waiting`, for `hookstead approvals`. Ctrl-C stops the turn, and the thread stays usable. With
    --thread, a turn that was cut off is finished first. The exit status is 0 only if the turn
    completed.
    """
    thread = new_id() if args.thread is None else args.thread
    lines = _JsonLines(console, thread) if args.json else None
    if lines:
        hide_stopped_calls()
    try:
        prompt, images = _prompt(args.prompt), [*map(Image.from_file, args.image or ())]
        async with CommandHost(approver=approver(console, yes=args.yes)) as host:
            if args.thread:
                thread = await _full_id(host, thread, console)
                lines = _JsonLines(console, thread) if args.json else None
            with host.listen(lines or LiveDisplay(console)):
                result = await _turn(host, args, thread, prompt, images)
    except HooksteadError as error:
        if lines:
            lines.end(TurnResult(thread=thread, status="failed", text=str(error)))
        raise

    status = report(console, result)
    if lines:
        lines.end(result)
    else:
        console.note(f"See it again with: hookstead threads show {thread}", "dim")
    return status


def _prompt(given: str) -> str:
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if given == "-" else given
    if not text.strip():
        raise InvalidError("The prompt is empty. Say what the agent should do.")
    return text


async def chat(args: Namespace, console: Console) -> None:
    """Talk with an agent in this folder.

    Ctrl-C stops a turn, and Ctrl-D leaves. /help lists the commands.
    """
    async with CommandHost(approver=approver(console, yes=args.yes)) as host:
        thread = await _full_id(host, args.thread, console) if args.thread else new_id()
        runtime, agent = host._runtime, await _agent(host, args, thread)
        plugins = await runtime.plugins.get(".")
        runtime.agents.check_model(agent, plugins, with_absolute_path(args.model))
        console.note(f"Thread {thread}. /help lists the commands; Ctrl-D leaves.", "dim")
        with host.listen(LiveDisplay(console)):
            images: tuple[Image, ...] = ()
            while True:
                line = await until_interrupted(console.read_line("\n> "))
                if line is None or line == "/exit":
                    return
                try:
                    if line.partition(" ")[0] == "/image" and "image" not in plugins.commands:
                        images = checked_images([*images, _typed_image(line)])
                        console.note("The image goes with your next message.", "dim")
                    elif _COMMAND.match(line):
                        await until_interrupted(_command(host, agent, thread, line, console))
                    elif line.strip():
                        report(console, await _turn(host, args, thread, line, images))
                        images = ()
                except HooksteadError as error:
                    console.error(str(error))


def _typed_image(line: str) -> Image:
    """A file that is dropped on a terminal comes quoted or escaped, as for a shell."""
    path = line.removeprefix("/image").strip()
    if not path:
        raise InvalidError("Name the file, as in /image screenshot.png.")
    with contextlib.suppress(ValueError):
        (path,) = shlex.split(path)
    return Image.from_file(os.path.expanduser(path))


async def _command(host: Host, agent: str, thread: str, line: str, console: Console) -> None:
    name, _, arguments = line[1:].partition(" ")
    state = await host.create_thread(agent, id=thread)
    live = await host._runtime.threads.open(thread)
    commands = live.plugins.commands
    if name == "compact":
        await state.compact()
    elif name in commands:
        console.print((await host._runtime.invoker.call_command(live, name, arguments)).text)
    elif name != "help":
        known = [*commands, "compact", "exit", "help", "image"]
        raise InvalidError(f"There is no command /{name}. {suggest(name, known)}")
    else:
        console.print("/compact  Summarise the history.\n/exit  Leave.")
        console.print("/image FILE  Send an image with your next message.")
        for command, (tool, _) in commands.items():
            console.print(f"/{command}  {tool._manifest.description}")
        return
    async with live:
        live.append(Emitted(str(events.COMMAND_EXECUTED), {"name": name, "arguments": arguments}))
