import json

from ..clients import Client
from ..replies import Call

SETTINGS = {
    "general": {"enableAutoUpdate": False},
    "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "openai"}},
}


class Qwen(Client):
    name = "qwen"
    program = "qwen"

    def configure(self):
        self.settings = self.write(".qwen/settings.json", json.dumps(SETTINGS))
        self.env |= {
            "OPENAI_API_KEY": "scripted",
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
            "OPENAI_MODEL": "scripted",
            "QWEN_CODE_NO_RELAUNCH": "true",  # Or it starts a second Node, with a larger heap.
        }

    def arguments(self, prompt, resume, flags):
        session = ["--continue"] if resume else []
        return ["--prompt", prompt, "--approval-mode", "yolo", *session, *flags]

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def create(self, name, line):
        return Call("write_file", {"file_path": str(self.project / name), "content": f"{line}\n"})

    def delegate(self, prompt):
        args = {"description": "Help", "prompt": prompt, "subagent_type": "general-purpose"}
        return Call("agent", {**args, "run_in_background": False})

    def connect(self, server, command):
        servers = {server: {"command": command[0], "args": command[1:]}}
        settings = json.loads(self.settings.read_text())
        self.settings.write_text(json.dumps({**settings, "mcpServers": servers}))

    def mcp(self, server, tool, args):
        return Call("tool_call", {"name": f"mcp__{server}__{tool}", "arguments": args})

    def watch(self, prompt="Go."):
        return self.run(prompt).stderr
