"""GitHub Copilot CLI."""

import atexit
import functools
import json
import shutil
import tempfile

from ..clients import Client
from ..replies import Call


@functools.cache
def _unpacked():
    """Copilot unpacks 235 MB at its first start, so the runs of one process share a copy."""
    folder = tempfile.mkdtemp(prefix="hookstead-tests-copilot-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


class Copilot(Client):
    name = "copilot"
    program = "copilot"

    def configure(self):
        self.env |= {
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PKG_CACHE_HOME": _unpacked(),
            "COPILOT_PROVIDER_API_KEY": "scripted",
            "COPILOT_PROVIDER_BASE_URL": f"{self.model.url}/v1",
        }

    def arguments(self, prompt, resume, flags):
        session = ["--continue"] if resume else []
        return ["--prompt", prompt, "--allow-all-tools", *session, *flags]

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run a command"})

    def create(self, name, line):
        return Call("create", {"path": str(self.project / name), "file_text": f"{line}\n"})

    def delegate(self, prompt):
        args = {"name": "help", "description": "Help", "agent_type": "general-purpose"}
        return Call("task", {**args, "prompt": prompt, "mode": "sync"})

    def connect(self, server, command):
        entry = {"type": "local", "command": command[0], "args": command[1:], "tools": ["*"]}
        self.write(".copilot/mcp-config.json", json.dumps({"mcpServers": {server: entry}}))

    def mcp(self, server, tool, args):
        return Call(f"{server}-{tool}", args)

    def watch(self, prompt="Go."):
        return self.run(prompt).stdout
