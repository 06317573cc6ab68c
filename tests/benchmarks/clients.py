"""What each bundled client waits for before a shell call: its hook's whole process."""

import json
import os
import uuid
from functools import partial
from pathlib import Path
from unittest import mock

from hookstead import ToolCall
from hookstead._clients.dry_run import parse_reply
from hookstead._clients.install import hook_command
from hookstead.adapters import HookRequest, Installation, bundled_clients
from support.daemon import Daemon

from .calls import FORBIDDEN, HARMLESS, home_with_plugins
from .figures import Row, within
from .hook import BARE, bare, timed
from .processes import environment

SHELLS = {"claude-code": "/bin/sh"}
"""Any other client that runs its hook in a shell is timed with bash, which starts more slowly."""


def rows(run):
    home = home_with_plugins(run)
    env = environment(HOOKSTEAD_HOME=str(home))
    hooks = {client.title: Hook(run, client, env) for client in bundled_clients().values()}
    cases = {title: hook.harmless_call for title, hook in hooks.items()}
    cases[BARE] = partial(bare, env)

    with Daemon(home, cwd=run.scratch) as daemon:
        for title, hook in hooks.items():
            _, response = hook.call(FORBIDDEN)
            # A hook that cannot reach the daemon denies too, but not with the plugins' reason.
            assert response.decision == "deny", (title, response)
            assert f"Refused by process {daemon.process.pid}" in response.reason, (title, response)
        for warm_up in cases.values():
            warm_up()
        times = run.sample(cases, rounds=300)

    floor = times.pop(BARE)
    for title, figure in times.items():
        yield within(f"{title}: the installed hook", figure, 1.2, floor, BARE)
    yield Row(BARE, floor)


class Hook:
    """A client's installed hook, with the adapter's fake in the client's place."""

    def __init__(self, run, client, env):
        self._client, self._fake, self._cwd = client, client.protocol.fake(), str(run.scratch)
        self._event, self._session = client.protocol._event_for("call"), uuid.uuid4().hex
        self._command = installed(client, run.folder(), env["HOOKSTEAD_HOME"])
        if self._command[:2] == ["sh", "-c"]:
            self._command[0], self._env = SHELLS.get(client.name, "bash"), env
        else:  # Our JavaScript spawns it, with this variable.
            self._env = env | {"HOOKSTEAD_WAITS": "stderr"}

    def call(self, command):
        """Return the process's milliseconds, and what the client makes of its reply."""
        name, args = self._fake.call(self._client.tools, "shell", command, "")
        request = HookRequest(
            moment="call",
            name=self._event,
            session=(self._session,),
            cwd=self._cwd,
            call=ToolCall(uuid.uuid4().hex, name, args),
        )
        body = json.dumps(self._fake.payload(request)).encode()
        elapsed, reply = timed(self._command, body, self._env)
        return elapsed, self._fake.read_reply(request, parse_reply(reply.decode()))

    def harmless_call(self):
        elapsed, response = self.call(HARMLESS)
        assert response.decision != "deny", (self._client.name, response)
        return elapsed


def installed(client, folder, home):
    """Install a client's hook for a user whose home is `folder`, and read its command back."""
    # With no Node on the PATH, `find` gives the command that a plugin spawns, not a probe of it.
    variables = {"HOME": str(folder), "HOOKSTEAD_HOME": home, "PATH": str(folder)}
    with mock.patch.dict(os.environ, variables, clear=True):
        path = client.settings.path("user")
        installation = Installation(
            scope="user",
            path=path,
            root=Path("/"),
            command=hook_command(client),
            events=client.protocol.events,
        )
        for change in client.settings.plan(installation):
            assert change.path.is_relative_to(folder), change.path
            change.path.parent.mkdir(parents=True, exist_ok=True)
            change.path.write_text(change.after)
        return [*client.settings.find(path, client.protocol._event_for("call")).command]
