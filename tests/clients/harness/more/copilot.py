"""GitHub Copilot CLI."""

import json
import os
import tempfile
from pathlib import Path

from ..clients import Client
from ..replies import Call

# Copilot unpacks 235 MB at its first start. All runs share one copy, which outlasts the tests.
_UNPACKED = Path(tempfile.gettempdir(), f"hookstead-tests-copilot-{os.getuid()}")


class Copilot(Client):
    name = "copilot"
    program = "copilot"

    def configure(self):
        self.env |= {
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PKG_CACHE_HOME": str(_UNPACKED),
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
