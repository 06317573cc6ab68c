"""For the clients that also run Claude Code's hooks: the daemon's handler, without a daemon."""

import contextlib
import json
import os
from pathlib import Path

from hookstead import Deny, hookimpl
from hookstead._clients.dry_run import dry_runtime
from hookstead._clients.handler import RequestHandler
from hookstead._clients.install import hook_command
from hookstead._plugins.loading import Loader
from hookstead.adapters import Installation
from hookstead.files import write_atomically

from .payloads import ADAPTERS


def install(client, environ, *, undo=False):
    """Install a client's hook for the user, and return its file."""
    path = client.settings.path("user", environ=environ)
    command, events = None if undo else hook_command(client), client.protocol.events
    wanted = Installation(scope="user", path=path, root=Path("/"), command=command, events=events)
    for change in client.settings.plan(wanted):
        write_atomically(change.path, change.after) if change.after else change.path.unlink()
    return path


class Judge:
    """A plugin that denies the command `deny`, and the way to send it payloads."""

    def __init__(self, folder):
        self.environ = {"HOME": str(folder)}
        self.answers = []

    @classmethod
    @contextlib.asynccontextmanager
    async def under(cls, folder, disabled=None):
        judge = cls(folder)
        if disabled:
            (folder / "config.toml").write_text(f"[plugins.{disabled}]\nenabled = false\n")
        loader = Loader(home=folder, plugins={"judge": judge}, discover=False, levels=("user",))
        async with dry_runtime(loader, observes=True) as runtime:
            judge._handler = RequestHandler(runtime.threads, runtime.runners, Path(os.devnull))
            yield judge

    async def send(self, hook, payload):
        """Return the reply of one client's hook."""
        raw = json.dumps(payload).encode()
        return json.loads(await self._handler.answer(ADAPTERS[hook], raw, self.environ))

    @hookimpl
    def tool_execute_before(self, call):
        return Deny("No.") if call.command == "deny" else None

    @hookimpl
    def turn_after(self, text):
        self.answers.append(text)
