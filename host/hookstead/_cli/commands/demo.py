"""`hookstead demo`."""

import json
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..._plugins.config import default_home
from ..arguments import Commands, add_command
from ..console import Console
from ..home import CommandHost
from ..journal import own_options
from ..transcript import LiveDisplay
from ..turns import approver, report, with_absolute_path

_PLUGIN = """\
from hookstead import Deny, hookimpl

@hookimpl
def tool_execute_before(call):
    if call.kind == "shell" and "customers.csv" in call.command:
        return Deny("Customer data stays out of the shell.")
    if call.command == "ls":
        return call.with_command("ls -1 -F")

@hookimpl
def shell_env():
    return {"GREETING": "Hello from a plugin"}
"""

_PROMPT = (
    "Run `ls`, then `cat customers.csv`. Then write greet.sh, which echoes $GREETING, "
    "and run it. Say what happened."
)


def _call(name: str, **args: str) -> dict[str, Any]:
    return {"tool_calls": [{"name": name, "args": args}]}


_SCRIPT = (
    _call("shell", command="ls"),
    _call("shell", command="cat customers.csv"),
    _call("write", path="greet.sh", content='echo "$GREETING"\n'),
    _call("shell", command="sh greet.sh"),
    {"text": "I listed the folder, was kept from the customer data, and ran greet.sh."},
)


def add_commands(commands: Commands) -> None:
    add_command(commands, "demo", demo).add_argument(
        "--model", help="in place of the configured one"
    )


async def demo(args: Namespace, console: Console) -> int:
    """Take a tour in a temporary folder, with a real shell, real hooks and SQLite."""
    options = own_options()
    model = with_absolute_path(args.model or options.model)
    provider = (model or "").partition(":")[0]
    tables = {name: table for name, table in options.plugins.items() if name == provider}

    with tempfile.TemporaryDirectory(prefix="hookstead-demo-") as folder:
        home, project, script = (Path(folder, name) for name in ("home", "project", "script.jsonl"))
        (home / "plugins").mkdir(parents=True)
        (home / "plugins" / "house_rules.py").write_text(_PLUGIN)
        project.mkdir()
        (project / "customers.csv").write_text("id,plan\n1,basic\n")
        script.write_text("".join(json.dumps(line) + "\n" for line in _SCRIPT))

        console.print("This whole plugin, house_rules.py, governs the agent:\n", "bold")
        console.print(_PLUGIN, "green")
        console.print(f"Model: {model or 'a scripted one, since none is configured'}.", "bold")
        console.print(f"Prompt: {_PROMPT}\n")

        # With a real model, guard is switched on.
        config: dict[str, Any] = {"plugins": tables | ({"guard": {}} if model else {})}
        async with CommandHost(
            home=home, config=config, approver=approver(console), store="journal.db"
        ) as host:
            with host.listen(LiveDisplay(Console(console.out, console.out))):
                result = await host.run(
                    "default",
                    _PROMPT,
                    model=model or f"scripted:{script}",
                    cwd=project,
                    confirm=bool(model) and console.has_person,
                )
            stored = await (await host.thread(result.thread)).get_messages()

    console.print(
        f"\nThe turn ended as {result.status}, with {stored.total} messages in SQLite.", "bold"
    )
    console.print(f"Plugins like this one go in {default_home() / 'plugins'}. Next:")
    console.print(
        "  hookstead install claude-code   # or another client: the same plugin governs it"
    )
    console.print("  hookstead new my-plugin         # a package of your own, with a test")
    return report(console, result)
