"""A real folder and a real host, for the plugins that touch files and run commands."""

import os

import pytest

from hookstead import Agent, Host, tool
from support.hooks import trust
from support.models import Script, calls


class Bench:
    """Runs turns of the default agent, each in a new host, on one thread unless told otherwise."""

    def __init__(self, root, logs):
        self.root = root
        self.home = root / "home"
        self.project = root / "project"
        self.project.mkdir(exist_ok=True)
        self.plugins = {}
        """The `[plugins]` table."""
        self._logs = logs

    def host(self, **options):
        return Host(config={"plugins": self.plugins}, home=self.home, discover=False, **options)

    async def turn(self, *replies, prompt="Go.", thread="main", confirm=False, cwd=None):
        self.model = Script(*replies)
        async with self.host() as host:
            return await host.run(
                "default",
                prompt,
                thread=thread,
                model=self.model,
                cwd=cwd or self.project,
                confirm=confirm,
            )

    async def turns(self, *threads):
        """Run a turn on each of these threads, all in one host."""
        self.model = Script(*["Done."] * len(threads))
        self.events = []
        async with self.host() as host:
            with host.listen(self.events.append):
                return [
                    await host.run("default", "Go.", thread=id, model=self.model, cwd=self.project)
                    for id in threads
                ]

    async def delegate(self):
        """Run a turn, on the thread `main`, in which a sub-agent runs one of its own."""

        @tool
        async def ask(thread) -> str:
            return (await thread.run_agent("child", "Go.")).text

        agents = [
            Agent("parent", tools=[ask], model=Script(calls(("ask", {})), "Done.")).build(),
            Agent("child", model=Script("My part is done.")).build(),
        ]
        async with self.host(agents=agents) as host:
            await host.run("parent", "Go.", thread="main", cwd=self.project)
            page = await (await host.thread("main")).get_messages()
        assert "My part is done." in [message.content for message in page.messages]

    async def use(self, *named):
        """Return the messages that answer some calls, each given as `(name, args)`."""
        await self.turn(calls(*named), "Done.")
        answers = [m for m in self.model.requests[-1].messages if m.role == "tool"]
        return answers[-len(named) :]

    async def succeeds(self, name, **args):
        [message] = await self.use((name, args))
        assert message.status == "success", message.content
        return message.content

    async def fails(self, name, **args):
        [message] = await self.use((name, args))
        assert message.status == "error", message.content
        return message.content

    @property
    def seen(self):
        """Everything in the model's last request."""
        request = self.model.requests[-1]
        return "\n".join([*request.instructions, *(m.content for m in request.messages)])

    @property
    def notices(self):
        return [
            record.getMessage() for record in self._logs.records if record.levelname == "WARNING"
        ]

    def file(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def program(self, name, script):
        """Put a shell script first on the PATH."""
        path = self.root / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def trust(self, config="", *, folder="."):
        """Make a trusted project, with this hookstead.toml, and return its root."""
        root = self.file(f"{folder}/hookstead.toml", config).parent
        trust(root, self.home)
        return root


@pytest.fixture
def bench(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    return Bench(tmp_path, caplog)
