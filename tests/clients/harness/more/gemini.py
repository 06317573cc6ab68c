import json

from ..clients import Client
from ..replies import Call

SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


class Gemini(Client):
    name = "gemini"
    program = "gemini"

    def configure(self):
        self.settings = self.write(".gemini/settings.json", json.dumps(SETTINGS))
        self.env |= {
            "GEMINI_API_KEY": "scripted",
            "GEMINI_CLI_NO_RELAUNCH": "true",  # Or it starts a second Node, with a larger heap.
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
        }

    def arguments(self, prompt, resume, flags):
        options = ["--model", "gemini-2.5-flash", "--approval-mode", "yolo"]
        session = ["--resume", "latest"] if resume else []
        return ["--prompt", prompt, *options, *session, *flags]

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def create(self, name, line):
        return Call("write_file", {"file_path": name, "content": f"{line}\n"})

    def delegate(self, prompt):
        return Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt})

    def connect(self, server, command):
        servers = {server: {"command": command[0], "args": command[1:]}}
        settings = json.loads(self.settings.read_text())
        self.settings.write_text(json.dumps({**settings, "mcpServers": servers}))

    def mcp(self, server, tool, args):
        # Gemini CLI offers this argument on every tool, and passes it on to the server.
        return Call(f"mcp_{server}_{tool}", {**args, "wait_for_previous": True})

    def watch(self, prompt="Go."):
        return self.run(prompt).stderr
