"""One turn of a small agent under some plugins, and all that can be seen of it afterwards."""

import textwrap
import types
from pathlib import Path

from attrs import define, field

from hookstead import Agent, Host, hookimpl, tool
from hookstead._plugins.config import default_home
from hookstead._plugins.projects import Project, hook_paths
from hookstead._plugins.trust import Trust
from hookstead.adapters import bundled_clients
from support.models import Script, calls

DENIES = """
    from hookstead import Deny, hookimpl

    @hookimpl
    def tool_execute_before(call):
        return Deny({reason!r})
"""


def plugin(**members):
    """A plugin module. Its functions are marked as hooks, unless they already are."""
    module = types.ModuleType("plugin")
    for name, member in members.items():
        unmarked = isinstance(member, types.FunctionType) and not vars(member)
        setattr(module, name, hookimpl(member) if unmarked else member)
    return module


def answering(hook, **answers):
    """Plugins by name, each of which gives one fixed answer at `hook`."""
    return {
        name: plugin(**{hook: lambda answer=answer: answer}) for name, answer in answers.items()
    }


def shell(*commands, text=""):
    return calls(*(("sh", {"command": command}) for command in commands), text=text)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return path


def trust(folder=".", home=None):
    """Do what `hookstead trust` does, without the cost of a process."""
    root = Path(folder).resolve()
    Trust(root, home or default_home()).grant(Project.read(root, hook_paths(bundled_clients())))


@define
class Played:
    model: Script
    result: object = None
    events: list = field(factory=list)
    ran: list = field(factory=list)
    """The commands that reached the `sh` tool, which only notes them."""
    environments: list = field(factory=list)
    state: dict = field(factory=dict)
    messages: list = field(factory=list)

    @property
    def ending(self):
        return self.result.status, self.result.text

    @property
    def told(self):
        """What the model read as the result of its one call."""
        (text,) = self.model.results
        return text

    def data(self, type):
        return [event.data for event in self.events if event.type == type]

    def answers(self, point):
        ended = [data for data in self.data("hook.ended") if data["point"] == point]
        return [answer for data in ended for answer in data["answers"]]

    def agent(self, *, confirm=False, **options):
        @tool(kind="shell", confirm=confirm)
        async def sh(command: str, shell_env):
            self.ran.append(command)
            self.environments.append(dict(shell_env))
            return f"ran {command}"

        return Agent("worker", tools=[sh, *options.pop("tools", ())], **options)


async def play(*replies, build=None, agent=None, run=None, tables=None, **host):
    """Run a turn. By default the model calls `sh` once, then answers.

    `agent` holds the agent's options, and `build` adds to it. `run` holds the options of
    `Host.run`, `tables` the plugins' config tables, and the rest goes to `Host`.
    """
    played = Played(Script(*(replies or (shell("ls"), "done"))))
    worker = played.agent(**(agent or {}))
    host = {"store": ":memory:", "discover": False, "model": played.model} | host
    if tables:
        host["config"] = {"plugins": tables}
    run = {"agent": "worker", "prompt": "go"} | (run or {})

    async with Host([build(worker) if build else worker], **host) as running:
        with running.listen(played.events.append):
            played.result = await running.run(**run)
        thread = await running.thread(played.result.thread)
        page = await thread.get_messages(order="asc", include_silent=True)
        played.state, played.messages = dict(thread.state), list(page.messages)
    return played
