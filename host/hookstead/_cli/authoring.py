"""`hookstead new`, `try` and `replay`: tools for people who write plugins."""

import json
import keyword
import os
import re
import shlex
import sys
from argparse import Namespace
from importlib import resources
from pathlib import Path

from hookstead_launcher import CLIENTS

from .. import events
from .._dialects import DIALECTS
from .._dialects.exchange import Ruling
from .._dialects.rehearsal import RUNTIMES, dry_runtime, rehearse
from .._dialects.sessions import ClientSessions
from .._hooks import discovery
from .._hooks.config import decode, default_home
from .._runtime.core import Runtime
from .._values.data import parse_json
from .._values.errors import InvalidError
from .._values.events import Event
from .console import Commands, Console, add_command
from .display import answer_text, call_text, indented
from .plugins import install_command
from .replay import replay


def add_commands(commands: Commands) -> None:
    add_command(commands, "new", new).add_argument("name", help="such as no-force-push")

    parser = add_command(commands, "try", try_out)
    parser.add_argument("words", nargs="?", metavar="COMMAND", help="a shell command, in quotes")
    parser.add_argument("--payload", metavar="FILE", help="a client's hook payload; - for stdin")
    parser.add_argument(
        "--client", choices=CLIENTS, help="whose payload it is, if not plain to see"
    )

    parser = add_command(commands, "replay", replay)
    parser.add_argument("--thread", metavar="ID", help="only this thread's calls")
    parser.add_argument("--json", action="store_true", help="print one change a line")


def new(args: Namespace, console: Console) -> None:
    """Write a new plugin package, with a hook and a test, in a folder of that name."""
    import importlib.metadata

    folder = Path(args.name)
    name = folder.name
    module = name.replace("-", "_").lower()
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InvalidError(
            f"{name!r} cannot name a package. Use letters, digits and single dashes."
        )
    if name in {candidate.name for candidate in discovery.installed()}:
        raise InvalidError(f"A plugin named {name!r} is installed already. Choose another name.")
    if next(iter(importlib.metadata.distributions(name=name)), None):
        raise InvalidError(f"It would replace the installed package {name!r}. Choose another name.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidError(f"{folder} exists already, and was left as it is. Choose another name.")
    if keyword.iskeyword(module) or module in {*sys.stdlib_module_names, "hookstead", "tests"}:
        module += "_plugin"

    places = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "plugin.py": f"src/{module}/__init__.py",
        "test.py": f"tests/test_{module}.py",
    }
    for template, place in places.items():
        text = (
            resources.files("hookstead._cli").joinpath("templates", f"{template}.txt").read_text()
        )
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_text(text.replace("MODULE", module).replace("NAME", name))

    console.print(f"Wrote {folder}/. Its hook is in {places['plugin.py']}. Next:\n")
    console.print(f"  {install_command('pytest', '-e', str(folder.absolute()))}")
    console.print(f"  {shlex.join([sys.executable, '-m', 'pytest', str(folder)])}")
    console.print("  hookstead try 'terraform destroy'")


async def try_out(args: Namespace, console: Console) -> None:
    """Show every plugin's answer to a command or a payload, and what each runtime would be told.

    Hooks run. The command, other tools and observers do not, and nothing is stored.
    """
    if (args.words is None) == (args.payload is None):
        raise InvalidError("Give either a command, such as 'git push --force', or --payload FILE.")
    async with dry_runtime(default_home(), observers=False) as runtime:
        if args.payload:
            await _try_payload(runtime, args, console)
        else:
            await _try_command(runtime, args.words, console)


class _Answers:
    """Prints each hook's answer as it is published, and then those who had none."""

    def __init__(self, runtime: Runtime, console: Console) -> None:
        self._runtime, self._console = runtime, console
        self._asked: dict[tuple[str, str], None] = {}
        runtime.bus.listeners.append(self._show)
        runtime.meter = lambda plugin, point, _: self._asked.setdefault((plugin, point))
        self._answered: set[tuple[str, str]] = set()
        console.print("Answers", "bold")

    def _show(self, event: Event) -> None:
        if judged := event.read(events.HOOK_ENDED):
            for answer in judged["answers"]:
                self._answered.add((answer["plugin"], judged["point"]))
                line = f"  [{answer['plugin']}] {judged['point']}: {answer_text(answer)}"
                self._console.print(indented(f"{line} ({answer['ms']:.1f} ms)", ""), "yellow")

    def end(self) -> None:
        self._runtime.bus.listeners.remove(self._show)
        for plugin, point in self._asked:
            if (plugin, point) not in self._answered:
                self._console.print(f"  [{plugin}] {point}: no opinion", "dim")
        if not self._asked:
            self._console.print("  No plugin has a hook for this. `hookstead plugins` lists them.")


def _merged(ruling: Ruling) -> str:
    parts = [f"{ruling.decision}: {ruling.reason}".removesuffix(": ")] if ruling.decision else []
    if ruling.args is not None:
        parts.append(call_text("rewrite", ruling.args))
    if ruling.text is not None:
        parts.append(f"replace the result: {ruling.text}")
    parts += [f"add context: {text}" for text in ruling.context]
    return "; ".join(parts) or "no opinion"


async def _try_command(runtime: Runtime, command: str, console: Console) -> None:
    answers: _Answers | None = _Answers(runtime, console)
    for name in RUNTIMES:
        async with rehearse(runtime, name, str(Path.cwd())) as session:
            ruling = await session.before(*session.tool("shell", command))
        if answers:
            answers.end()
            answers = None
            console.print("\nMerged", "bold")
            console.print(indented(f"  {_merged(ruling)}", ""))
            console.print("\nEach runtime is told", "bold")
        told = "the merged answer" if session.reply is None else json.dumps(session.reply)
        if ruling.decision == "ask" and name in ("codex", "opencode"):
            told = "nothing, until someone answers in `hookstead approvals`"
        console.print(indented(f"  {name:12} {told}", ""))


async def _try_payload(runtime: Runtime, args: Namespace, console: Console) -> None:
    content = sys.stdin.buffer.read() if args.payload == "-" else Path(args.payload).read_bytes()
    try:
        payload = parse_json(decode(content, "It"))
    except InvalidError as error:
        raise InvalidError(f"{args.payload}: {error}") from None
    if not (isinstance(payload, dict) and payload.keys() & {"hook", "hook_event_name"}):
        raise InvalidError(f"{args.payload} is no client's payload: it has no hook_event_name.")
    client = args.client or (
        "opencode" if "hook" in payload else "codex" if "turn_id" in payload else "claude-code"
    )
    occasion = DIALECTS[client].read(payload)

    if occasion.moment == "event":
        console.print(f"{occasion.name!r} has no hook point, so only observers would get it.\n")
    answers = _Answers(runtime, console)
    ruling = await ClientSessions(runtime).rule(client, occasion, os.environ)
    await runtime.threads.quiet()
    answers.end()
    console.print("\nMerged", "bold")
    console.print(indented(f"  {_merged(ruling)}", ""))
    console.print(f"\n{client} is told", "bold")
    console.print(f"  {json.dumps(DIALECTS[client].reply(occasion, ruling, payload))}")
