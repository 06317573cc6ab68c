"""Each real client in a throw-away home, set up with the scripted model and no hooks."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from abc import ABC, abstractmethod
from pathlib import Path

import attrs
import pytest
import tomlkit

from hookstead_codex._trust import listed_hooks

from .replies import Call

BINARIES = "HOOKSTEAD_TEST_CLIENTS"


@attrs.frozen
class Turn:
    """How a headless turn ended. Clients exit 0 after a denial: judge by files and requests."""

    status: int
    stdout: str
    stderr: str


class Client(ABC):
    """A client living under `root`. Give `env` to any command that should share its home."""

    name: str  # as `hookstead install` spells it
    program: str
    ready: str  # a pattern for its screen, once it takes a prompt

    def __init__(self, root, model):
        self.model = model
        self.home, self.project, scratch = root / "home", root / "home/proj", root / "tmp"
        self.project.mkdir(parents=True)
        self.home.chmod(0o700)
        scratch.mkdir()

        # Nothing else is inherited, so a client cannot find the developer's own account.
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        self.env = {"HOME": str(self.home), "TMPDIR": str(scratch), "PATH": f"{node}:{os.defpath}"}
        self.configure()

    @abstractmethod
    def configure(self):
        """Point the client at the scripted model, and switch off its other traffic."""

    @abstractmethod
    def arguments(self, prompt, resume, flags):
        """The command line of one headless turn."""

    @abstractmethod
    def shell(self, command):
        """The call with which this client's model runs `command`."""

    @abstractmethod
    def create(self, name, line):
        """The call that creates a file of one line in the project, with no shell."""

    @abstractmethod
    def delegate(self, prompt):
        """The call that starts a sub-agent."""

    @abstractmethod
    def connect(self, server, command):
        """Give the client an MCP server on stdio, whose tools need no confirmation."""

    @abstractmethod
    def mcp(self, server, tool, args):
        """The call to a tool of that server."""

    @abstractmethod
    def watch(self, prompt="Go."):
        """Run one turn in a new session, and return what the client has for its person to read."""

    def open(self, tmux, *flags):
        """Start it as a person does, and return its window."""
        window = tmux.open([self.binary, *flags], self.project)
        window.wait_for(self.ready)
        return window

    def run(self, prompt="Go.", *, resume=False, flags=(), timeout=90):
        """Run one turn; with `resume`, in the project's latest session."""
        command = [self.binary, *self.arguments(prompt, resume, flags)]
        # Files, not pipes: a daemon that a hook started may outlive the client.
        with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            process = subprocess.Popen(
                command,
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
            try:
                process.wait(timeout)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            stdout.seek(0)
            stderr.seek(0)
            return Turn(process.returncode, stdout.read(), stderr.read())

    @property
    def binary(self):
        folder = os.environ.get(BINARIES)
        found = folder and shutil.which(self.program, path=folder)
        if not found:
            raise RuntimeError(f"Set {BINARIES} to the node_modules/.bin that has {self.program}.")
        return Path(found).absolute()

    def write(self, name, text):
        """Create a file in the client's home."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path


class ClaudeCode(Client):
    name = "claude-code"
    program = "claude"
    ready = "for shortcuts|shift.tab to cycle"

    def configure(self):
        self.write(".claude/settings.json", json.dumps({"permissions": {"allow": ["Bash"]}}))
        self.env |= {
            "ANTHROPIC_API_KEY": "scripted",
            "ANTHROPIC_BASE_URL": self.model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def arguments(self, prompt, resume, flags):
        output = ["--output-format", "stream-json", "--verbose"]
        session = ["--continue"] if resume else []
        return ["--print", prompt, "--permission-mode", "acceptEdits", *output, *session, *flags]

    def shell(self, command):
        return Call("Bash", {"command": command})

    def create(self, name, line):
        return Call("Write", {"file_path": str(self.project / name), "content": f"{line}\n"})

    def delegate(self, prompt):
        return Call("Agent", {"description": "Help", "prompt": prompt, "run_in_background": False})

    def connect(self, server, command):
        servers = {server: {"command": command[0], "args": command[1:]}}
        self.write(".claude.json", json.dumps({"mcpServers": servers}))
        allowed = {"permissions": {"allow": [f"mcp__{server}"]}}
        self.write(".claude/settings.json", json.dumps(allowed))

    def mcp(self, server, tool, args):
        return Call(f"mcp__{server}__{tool}", args)

    def open(self, tmux, *flags):
        answers = {  # to the questions of a first start
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [self.env["ANTHROPIC_API_KEY"]]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        self.write(".claude.json", json.dumps(answers))
        return super().open(tmux, "--permission-mode", "default", *flags)

    def watch(self, prompt="Go."):
        shown = []
        for line in map(json.loads, self.run(prompt).stdout.splitlines()):
            if line.get("subtype") == "informational":
                shown.append(line["content"])
            elif line.get("subtype") == "hook_response":  # All that it prints of a session's start.
                shown.append(json.loads(line["output"]).get("systemMessage", ""))
        return "\n".join(shown)


class Codex(Client):
    name = "codex"
    program = "codex"
    ready = "GPT-5.5 .* for shortcuts"

    # Codex's own switch for automation. It lasts one run and writes no trust record.
    trust_hooks = True

    def configure(self):
        self.env["SCRIPTED_API_KEY"] = "scripted"
        self.write(".codex/config.toml", CODEX_CONFIG.format(url=self.model.url))

    def arguments(self, prompt, resume, flags):
        trust = ["--dangerously-bypass-hook-trust"] if self.trust_hooks else []
        session = ["resume", "--last"] if resume else []
        return ["exec", *session, "--skip-git-repo-check", *trust, *flags, prompt]

    def shell(self, command):
        return Call("exec_command", {"cmd": command})

    def create(self, name, line):
        patch = f"*** Begin Patch\n*** Add File: {name}\n+{line}\n*** End Patch\n"
        return Call("apply_patch", patch)

    def delegate(self, prompt):
        return Call("spawn_agent", {"message": prompt}, "multi_agent_v1")

    def connect(self, server, command):
        table = {"command": command[0], "args": command[1:], "required": True}
        table |= {"startup_timeout_sec": 60, "default_tools_approval_mode": "approve"}
        with (self.home / ".codex/config.toml").open("a") as config:
            config.write(tomlkit.dumps({"mcp_servers": {server: table}}))

    def mcp(self, server, tool, args):
        return Call(tool, args, f"mcp__{server}")

    def record_trust(self):
        """Write what Codex writes when the user chooses "Trust all"."""
        hooks = listed_hooks(self.project, self.env | {"PATH": self._path_with_codex})["hooks"]
        with (self.home / ".codex/config.toml").open("a") as file:
            for hook in hooks:
                if hook["trustStatus"] != "trusted":
                    file.write(f'[hooks.state."{hook["key"]}"]\n')
                    file.write(f'trusted_hash = "{hook["currentHash"]}"\n')

    def open(self, tmux, *flags):
        self.record_trust()
        return super().open(tmux, *flags)

    @contextlib.contextmanager
    def shared_server(self):
        """Let its windows share one app server, as they do by default."""
        config = self.home / ".codex/config.toml"
        config.write_text(config.read_text().replace("daemon_auto_start = false\n", ""))
        no_updates = json.dumps({"updater": {"autoUpdateEnabled": False}})
        self.write(".codex/app-server-daemon/settings.json", no_updates).parent.chmod(0o700)
        try:
            yield
        finally:
            stop = [self.binary, "app-server", "daemon", "stop"]
            subprocess.run(stop, env=self.env, capture_output=True, timeout=60, check=True)
            shutil.rmtree(self.home / ".codex/packages")  # The server's copy of Codex is large.

    def watch(self, prompt="Go."):
        """`codex exec` prints no hook's message, so ask the server that Codex's interfaces use."""
        self.record_trust()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([self.binary, "app-server"], env=self.env, **pipes) as server:
            timer = threading.Timer(90, server.terminate)
            timer.start()
            try:
                runs = list(_hook_runs(server, str(self.project), prompt))
            finally:
                timer.cancel()
                server.terminate()
        entries = [entry for run in runs for entry in run["entries"]]
        return "\n".join(entry["text"] for entry in entries if entry["kind"] == "warning")

    @property
    def _path_with_codex(self):
        return f"{self.env['PATH']}:{self.binary.parent}"


def _hook_runs(server, cwd, prompt):
    """Run one turn in Codex's app server, and yield its report of each hook."""

    def send(**message):
        print(json.dumps(message), file=server.stdin, flush=True)

    send(id=1, method="initialize", params={"clientInfo": {"name": "tests", "version": "1"}})
    send(method="initialized")
    send(id=2, method="thread/start", params={"cwd": cwd})
    for message in map(json.loads, server.stdout):
        assert "error" not in message, message
        if message.get("id") == 2:
            thread, said = message["result"]["thread"]["id"], [{"type": "text", "text": prompt}]
            send(id=3, method="turn/start", params={"threadId": thread, "input": said})
        elif message.get("method") == "hook/completed":
            yield message["params"]["run"]
        elif message.get("method") == "turn/completed":
            return


CODEX_CONFIG = """\
model = "gpt-5.5"  # Codex offers its patch tool only to a model that it knows.
model_provider = "scripted"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
api_key_model_discovery = false
apps = false
daemon_auto_start = false
plugins = false

[notice.model_migrations]  # Or it opens with an offer of a newer model.
"gpt-5.5" = "gpt-6-sol"

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
"""


class OpenCode(Client):
    name = "opencode"
    program = "opencode"
    ready = "Ask anything"

    def configure(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"apiKey": "scripted", "baseURL": f"{self.model.url}/v1"},
            "models": {"scripted": {"limit": {"context": 200_000, "output": 8_000}}},
        }
        config = {
            "model": "scripted/scripted",
            "provider": {"scripted": provider},
            "enabled_providers": ["scripted"],
            "share": "disabled",
        }
        self.write(".config/opencode/opencode.json", json.dumps(config))
        self.env |= {
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            # It tries to install its plugin types on start; offline, that fails at once.
            "npm_config_offline": "true",
        }

    def arguments(self, prompt, resume, flags):
        session = ["--continue"] if resume else ["--title", "Test"]
        return ["run", "--format", "json", *session, *flags, prompt]

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run a command"})

    def create(self, name, line):
        return Call("write", {"filePath": str(self.project / name), "content": f"{line}\n"})

    def delegate(self, prompt):
        return Call("task", {"description": "Help", "prompt": prompt, "subagent_type": "general"})

    def connect(self, server, command):
        path = self.home / ".config/opencode/opencode.json"
        servers = {server: {"type": "local", "command": command}}
        path.write_text(json.dumps({**json.loads(path.read_text()), "mcp": servers}))

    def mcp(self, server, tool, args):
        return Call(f"{server}_{tool}", args)

    def watch(self, prompt="Go."):
        return self.run(prompt).stderr


CLIENTS = (ClaudeCode, Codex, OpenCode)


def only(*clients):
    """Mark a test as one for these clients, not for all."""
    return pytest.mark.parametrize("client", clients, indirect=True, ids=lambda each: each.name)
