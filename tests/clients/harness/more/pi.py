"""Pi, which asks no permission for any tool."""

import json

from ..clients import Client
from ..replies import Call


class Pi(Client):
    name = "pi"
    program = "pi"
    ready = r"\(auto\) scripted"

    def configure(self):
        provider = {
            "api": "openai-completions",
            "apiKey": "scripted",
            "baseUrl": f"{self.model.url}/v1",
            "models": [{"id": "scripted"}],
        }
        self.write(".pi/agent/models.json", json.dumps({"providers": {"scripted": provider}}))
        self.settings()
        self.env |= {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}

    def settings(self, **more):
        """Write the user's settings anew."""
        model = {"defaultProvider": "scripted", "defaultModel": "scripted"}
        self.write(".pi/agent/settings.json", json.dumps(model | more))

    def arguments(self, prompt, resume, flags):
        session = ["--continue"] if resume else []
        return [*session, *flags, "--print", prompt]

    def shell(self, command):
        return Call("bash", {"command": command})

    def create(self, name, line):
        return Call("write", {"path": name, "content": f"{line}\n"})

    def delegate(self, prompt):
        raise NotImplementedError("Pi has no sub-agents.")

    def connect(self, server, command):
        entry = {"command": command[0], "args": command[1:], "exposure": "direct"}
        self.write(".pi/agent/mcp.json", json.dumps({"mcpServers": {server: entry}}))

    def mcp(self, server, tool, args):
        return Call(f"mcp__{server}__{tool}", args)

    def watch(self, prompt="Go."):
        return self.run(prompt).stderr
