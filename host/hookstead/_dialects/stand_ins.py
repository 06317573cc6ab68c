"""Stand-ins for the clients: the payloads that each sends, and what it makes of a reply.

They are the far side of the dialects, for rehearsals with no client installed.
"""

import shlex
from collections.abc import Mapping
from typing import Any

from hookstead_launcher.results import text_of

from .exchange import HookResponse, Payload

Call = tuple[str, dict[str, Any]]


class ClaudeCode:
    def __init__(self, session: str, cwd: str) -> None:
        self.session, self.cwd, self.calls = session, cwd, 0

    def tool(self, kind: str, target: str, content: str) -> Call:
        """Return this client's name and arguments for a `shell`, `read` or `write` call."""
        return {
            "shell": ("Bash", {"command": target}),
            "read": ("Read", {"file_path": target}),
            "write": ("Write", {"file_path": target, "content": content}),
        }[kind]

    def _payload(self, event: str, **fields: Any) -> Payload:
        return {"session_id": self.session, "cwd": self.cwd, "hook_event_name": event, **fields}

    def start(self) -> Payload:
        return self._payload("SessionStart", source="startup")

    def prompt(self, text: str) -> Payload:
        return self._payload("UserPromptSubmit", prompt=text)

    def before(self, name: str, args: Mapping[str, Any]) -> Payload:
        self.calls += 1
        return self._payload(
            "PreToolUse", tool_name=name, tool_input=args, tool_use_id=f"call_{self.calls}"
        )

    def env(self) -> Payload | None:
        return None

    def after(self, name: str, args: Mapping[str, Any], output: str) -> Payload:
        fields = {"tool_name": name, "tool_input": args, "tool_use_id": f"call_{self.calls}"}
        return self._payload("PostToolUse", **fields, tool_response=self._response(name, output))

    def _response(self, name: str, output: str) -> Any:
        if name == "Bash":
            return {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
        if name == "Write":
            return {"type": "create", "content": output}
        return {"type": "text", "file": {"content": output}}

    def stop(self, text: str, again: bool) -> Payload:
        return self._payload("Stop", last_assistant_message=text, stop_hook_active=again)

    def understand(self, payload: Payload, reply: Payload) -> HookResponse:
        specific, event = reply.get("hookSpecificOutput", {}), payload["hook_event_name"]
        understood = HookResponse(
            decision=specific.get("permissionDecision"),
            reason=specific.get("permissionDecisionReason", reply.get("reason", "")),
            args=specific.get("updatedInput"),
            context=tuple(filter(None, [specific.get("additionalContext")])),
        )
        if "updatedToolOutput" in specific:
            understood.text = text_of(specific["updatedToolOutput"])
        if reply.get("decision") == "block" and event != "PostToolUse":
            understood.decision = "retry" if event == "Stop" else "deny"
        return understood


class Codex(ClaudeCode):
    def tool(self, kind: str, target: str, content: str) -> Call:
        added = "".join(f"+{line}\n" for line in content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {target}\n{added}*** End Patch\n"
        return {
            "shell": ("Bash", {"command": target}),
            "read": ("Bash", {"command": f"cat {shlex.quote(target)}"}),  # It has no tool for that.
            "write": ("apply_patch", {"command": patch}),
        }[kind]

    def _response(self, name: str, output: str) -> Any:
        return output

    def understand(self, payload: Payload, reply: Payload) -> HookResponse:
        understood = super().understand(payload, reply)
        if understood.decision == "allow":  # It only carries a rewrite.
            understood.decision = None
        if reply.get("decision") == "block" and payload["hook_event_name"] == "PostToolUse":
            understood.text = reply["reason"]
        return understood


class OpenCode(ClaudeCode):
    def tool(self, kind: str, target: str, content: str) -> Call:
        return {
            "shell": ("bash", {"command": target}),
            "read": ("read", {"filePath": target}),
            "write": ("write", {"filePath": target, "content": content}),
        }[kind]

    def _hook(self, hook: str, output: Any = None, **given: Any) -> Payload:
        call = {"callID": f"call_{self.calls}"} if hook.startswith(("tool.", "shell.")) else {}
        given = {"sessionID": self.session, **call, **given}
        return {"hook": hook, "input": given, "output": output, "directory": self.cwd}

    def start(self) -> Payload:
        return self._hook("session.start", text="startup")

    def prompt(self, text: str) -> Payload:
        return self._hook("chat.message", {"parts": [{"type": "text", "text": text}]})

    def before(self, name: str, args: Mapping[str, Any]) -> Payload:
        self.calls += 1
        return self._hook("tool.execute.before", {"args": args}, tool=name)

    def env(self) -> Payload | None:
        return self._hook("shell.env", cwd=self.cwd)

    def after(self, name: str, args: Mapping[str, Any], output: str) -> Payload:
        return self._hook("tool.execute.after", {"output": output}, tool=name, args=args)

    def stop(self, text: str, again: bool) -> Payload:
        return self._hook("session.stop", text=text, again=again)

    def understand(self, payload: Payload, reply: Payload) -> HookResponse:
        return HookResponse(
            decision="deny" if "error" in reply else "retry" if "retry" in reply else None,
            reason=reply.get("error") or reply.get("retry", ""),
            args=reply.get("args"),
            text=reply.get("output"),
            context=tuple(reply.get("context", ())),
            env=reply.get("env"),
        )


STAND_INS: Mapping[str, type[ClaudeCode]] = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "opencode": OpenCode,
}
