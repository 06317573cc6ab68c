"""The payloads recorded from the real clients, and the replies that those clients accept."""

import copy
import json
from pathlib import Path

from hookstead.adapters import bundled_clients

ADAPTERS = bundled_clients()
CLIENTS = ("claude-code", "codex", "opencode")
"""The other clients' payloads are played by tests of their own."""
FIXTURES = Path(__file__).parents[1] / "fixtures/clients"
RECORDED = {
    client: {
        line["name"]: line["payload"]
        for line in map(json.loads, (FIXTURES / f"{client}.jsonl").read_text().splitlines())
    }
    for client in CLIENTS
}

_CONTEXT = {"hookEventName", "additionalContext"}
_SPECIFIC = {
    "PreToolUse": {*_CONTEXT, "permissionDecision", "permissionDecisionReason", "updatedInput"},
    **dict.fromkeys(("SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUse"), _CONTEXT),
    "PostToolUseFailure": _CONTEXT,
}
_BLOCKABLE = ("UserPromptSubmit", "PostToolUse", "Stop", "SubagentStop")
_OPENCODE = {
    "session.start": {"context"},
    "chat.message": {"error", "context"},
    "tool.execute.before": {"error", "args"},
    "tool.execute.after": {"output", "context"},
    "shell.env": {"error", "env"},
    "session.stop": {"retry"},
    "experimental.session.compacting": {"context", "prompt"},
}


def recorded(client, name):
    return copy.deepcopy(RECORDED[client][name])


def shell(client, command):
    payload = recorded(client, "pre-tool-shell")
    args = payload["output"]["args"] if client == "opencode" else payload["tool_input"]
    args["command"] = command
    return payload


def output(client, text):
    payload = json.dumps(RECORDED[client]["post-tool-shell"])
    return json.loads(payload.replace("RAW_NOTE", json.dumps(text)[1:-1]))


def prompt(client, text="Go."):
    payload = RECORDED[client]["chat-message" if client == "opencode" else "user-prompt-submit"]
    return json.loads(json.dumps(payload).replace('"Go."', json.dumps(text)))


def stop(client, text="Done.", again=False):
    if client == "opencode":  # It has no such hook. Our plugin sends this when it falls idle.
        given = {**RECORDED[client]["chat-message"]["input"], "text": text, "again": again}
        return {"hook": "session.stop", "input": given, "directory": "/home/u/proj"}
    return {**RECORDED[client]["stop"], "last_assistant_message": text, "stop_hook_active": again}


def denial(reply):
    """The reason for which a reply, parsed or not, refuses a call, or `None`."""
    reply = reply if isinstance(reply, dict) else json.loads(reply or "{}")
    specific = reply.get("hookSpecificOutput", {})
    if specific.get("permissionDecision") == "deny":
        return specific["permissionDecisionReason"]
    return reply.get("error")


def check_accepted(client, event, reply):
    """Fail for a reply that the client would drop, in whole or in part."""
    if client == "opencode":
        assert reply.keys() <= {"warning", *_OPENCODE.get(event, ())}
        return
    if isinstance(reply, str):
        assert client == "claude-code"
        assert event in ("PreCompact", "WorktreeCreate")
        return

    keys = set() if event == "SessionEnd" else {"systemMessage"}
    keys |= {"decision", "reason"} if event in _BLOCKABLE else set()
    keys |= {"hookSpecificOutput"} if event in _SPECIFIC else set()
    assert reply.keys() <= keys
    if "decision" in reply:
        assert reply["decision"] == "block"
        assert reply["reason"].strip()
    if specific := reply.get("hookSpecificOutput"):
        can_replace = (client, event) == ("claude-code", "PostToolUse")
        assert specific.keys() <= {*_SPECIFIC[event], *["updatedToolOutput"] * can_replace}
        assert specific["hookEventName"] == event
        decision = specific.get("permissionDecision")
        assert decision != "deny" or specific["permissionDecisionReason"].strip()
        if client == "codex":
            assert decision != "ask"
            assert (decision == "allow") == ("updatedInput" in specific)


def event_of(payload):
    return payload.get("hook_event_name", payload.get("hook"))
