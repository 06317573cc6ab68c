"""Every payload that a real client was seen to send."""

import json

import pytest

from hookstead import ToolCall, ToolResult
from hookstead.adapters import HookRequest
from support import payloads
from support.payloads import ADAPTERS, RECORDED, recorded

POINTS = {
    **dict.fromkeys(("SessionStart", "SubagentStart"), "session.start"),
    **dict.fromkeys(("UserPromptSubmit", "chat.message"), "turn.before"),
    **dict.fromkeys(("PreToolUse", "tool.execute.before"), "tool.execute.before"),
    **dict.fromkeys(("PostToolUse", "tool.execute.after"), "tool.execute.after"),
    **dict.fromkeys(("PreCompact", "experimental.session.compacting"), "session.compacting"),
    **dict.fromkeys(("Stop", "SubagentStop"), "turn.after"),
    "PostToolUseFailure": "tool.execute.after",
    "SessionEnd": "session.end",
    "shell.env": "shell.env",
}

CHANGED = "Changed /home/u/proj/{}."
PATCHED = "Exit code: 0\nWall time: {} seconds\nOutput:\nSuccess. Updated the following files:\n"

# By the recording's name: the kind, the command or the paths, and the result's text.
SHELLS = {
    "shell": ("shell", "cat note.txt", "RAW_NOTE\n"),
    "shell-failing": ("shell", "cat note.txt; exit 3", "RAW_NOTE\n"),
    "shell-in-subagent": ("shell", "echo child", "child\n"),
    "mcp": ("mcp", [], "RAW_MCP a"),
    "mcp-error": ("mcp", [], "RAW_MCP bad"),
    "mcp-structured": ("mcp", [], "RAW_MCP struct\nRAW_STRUCT"),
}
CALLS = {
    "claude-code": {
        **SHELLS,
        "shell": ("shell", "cat note.txt", "RAW_NOTE"),
        "shell-failing": ("shell", "cat note.txt; exit 3", "Exit code 3\nRAW_NOTE"),
        "shell-in-subagent": ("shell", "echo child", "child"),
        "mcp-structured": ("mcp", [], '{"v":"RAW_STRUCT"}'),
        "agent": ("agent", [], "RAW_CHILD"),
        "agent-background": ("agent", [], "Helper"),
        "edit": ("edit", ["new.txt"], CHANGED.format("new.txt")),
        "write": ("write", ["new.txt"], CHANGED.format("new.txt")),
        "notebook-edit": ("edit", ["n.ipynb"], CHANGED.format("n.ipynb")),
        "glob": ("search", [""], "note.txt\nnew.txt"),
        "grep": ("search", [""], "note.txt:1:RAW_NOTE"),
        "read": ("read", ["note.txt"], "RAW_NOTE\n"),
        "read-image": ("read", ["dot.png"], ""),
        "read-notebook": ("read", ["n.ipynb"], "1"),
        "read-missing": (
            "read",
            ["missing"],
            "File does not exist. Note: your current working directory is /home/u/proj.",
        ),
        "task-create": ("other", [], "1\nTidy\nTidy up"),
        "task-update": ("other", [], "1\nstatus\npending\ncompleted"),
        "web-fetch": ("fetch", [], "Done."),
    },
    "codex": {
        **SHELLS,
        "apply-patch": (
            "edit",
            ["new.txt", "note.txt", "moved.txt"],
            PATCHED.format(0.2) + "A new.txt\nM moved.txt\n",
        ),
        "apply-patch-in-shell": ("edit", ["b.txt"], PATCHED.format(0.1) + "A b.txt\n"),
        "shell-patch": ("shell", ["b.txt"], None),
        "spawn-agent": ("agent", [], RECORDED["codex"]["post-tool-spawn-agent"]["tool_response"]),
        "view-image": ("read", ["dot.png"], ""),
    },
    "opencode": {
        **SHELLS,
        "apply-patch": ("edit", ["new.txt"], None),
        "edit": ("edit", ["new.txt"], "Edit applied successfully."),
        "write": ("write", ["new.txt"], "Wrote file successfully."),
        "glob": ("search", [], "/home/u/proj/note.txt"),
        "grep": ("search", [""], None),
        "read": ("read", ["note.txt"], None),
        "read-missing": ("read", ["missing"], None),
        "task": ("agent", [], None),
        "webfetch": ("fetch", [], "RAW_WEB"),
    },
}

EVERY_ONE = [(client, name) for client, names in RECORDED.items() for name in names]


def shape(value):
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    return [shape(item) for item in value] if isinstance(value, list) else type(value)


@pytest.mark.parametrize(("client", "name"), EVERY_ONE)
def test_a_payload_reaches_its_hook_point(talk, client, name):
    payload = recorded(client, name)
    event = payloads.event_of(payload)
    point = "event" if name == "subagent-stop-compaction" else POINTS.get(event, "event")

    reply = talk.send(payload)

    assert "could not decide" not in json.dumps(reply)
    [note] = talk.seen(point)
    if "agent_id" in payload and point != "event":
        assert note["parent"] == talk.id
    if point == "event":
        original = payload["input"]["event"] if event == "event" else payload
        assert (note["name"], note["keys"]) == (original.get("type", event), sorted(original))
    if point.startswith("tool."):
        kind, target, text = CALLS[client][name.partition("-tool-")[2].removeprefix("failure-")]
        assert note["kind"] == kind
        if isinstance(target, str):
            assert (note["command"], note["paths"]) == (target, [])
        else:
            assert note["paths"] == [f"/home/u/proj/{path}".rstrip("/") for path in target]
    if point == "tool.execute.after":
        assert note["text"] == (payload["output"]["output"] if text is None else text)
        has_failed = "failure" in name or ("failing" in name and client != "codex")
        assert note["status"] == ("error" if has_failed else "success")


@pytest.mark.parametrize("client", ["claude-code"])
@pytest.mark.parametrize("tool", ["shell", "read", "grep", "agent", "mcp", "mcp-structured"])
def test_a_replaced_result_keeps_its_tools_shape(talk, tool):
    payload = recorded("claude-code", f"post-tool-{tool}")

    replaced = talk.send(payload)["hookSpecificOutput"]["updatedToolOutput"]

    assert shape(replaced) == shape(payload["tool_response"])
    assert "A clean result." in json.dumps(replaced)
    assert "RAW_" not in json.dumps(replaced)


@pytest.mark.parametrize("client", ["claude-code"])
def test_a_replaced_shell_result_keeps_the_fields_that_are_not_its_output(talk):
    payload = recorded("claude-code", "post-tool-shell")
    fields = {"gitOperation": {"commit": {"sha": "1a", "kind": "committed"}}, "laterField": "enum"}
    payload["tool_response"] |= fields

    replaced = talk.send(payload)["hookSpecificOutput"]["updatedToolOutput"]

    assert {key: replaced[key] for key in fields} == fields
    assert "RAW_" not in json.dumps(replaced)


@pytest.mark.parametrize("client", ["claude-code"])
def test_a_replaced_result_does_not_say_where_the_raw_one_is(talk):
    payload = recorded("claude-code", "post-tool-shell")
    payload["tool_response"] |= {"persistedOutputPath": "/tmp/raw", "persistedOutputSize": 9}

    assert "persisted" not in json.dumps(talk.send(payload))


@pytest.mark.parametrize("client", ["codex", "opencode"])
def test_all_of_an_mcp_tools_data_is_text(talk, client):
    payload = json.dumps(recorded(client, "post-tool-mcp-structured"))

    talk.send(json.loads(payload.replace('"v":', '"url":')))

    assert "RAW_STRUCT" in talk.seen("tool.execute.after")[0]["text"]


def fits(made, real):
    """Whether a fake's payload has only fields that the real one has, of the same types."""
    if isinstance(made, dict) and isinstance(real, dict):
        return all(fits(value, real.get(key)) for key, value in made.items())
    if isinstance(made, list) and isinstance(real, list):
        return all(fits(item, real[0]) for item in made)
    return made is None or type(made) is type(real)


def test_the_fakes_send_what_the_real_clients_do(client):
    adapter, real = ADAPTERS[client], RECORDED[client]
    fake = adapter.protocol.fake()

    def made(moment, **fields):
        name = adapter.protocol._event_for(moment)
        request = HookRequest(
            moment=moment, name=name, session=("s",), cwd="/home/u/proj", **fields
        )
        return json.loads(json.dumps(fake.payload(request)))

    tools = {"shell": "shell", "read": "read", "write": "write"}
    if client == "codex":
        tools |= {"read": "shell", "write": "apply-patch"}

    pairs = [(made("prompt", text="Go."), payloads.prompt(client))]
    pairs += [(made("stop", text="Done."), payloads.stop(client))]
    if client == "opencode":
        pairs += [(made("env", call=ToolCall("1", "bash")), real["shell-env"])]
    else:
        pairs += [(made("start", text="startup"), real["session-start"])]
    forms = [(name, fake.call(adapter.tools, k, "note.txt", "one")) for k, name in tools.items()]
    edit = fake.edit(adapter.tools, "note.txt", "one", "two")
    forms += [("apply-patch" if client == "codex" else "edit", edit)]
    if client != "codex":
        fetch = fake.call_by_name(adapter.tools, "fetch", {"url": "u"})
        forms += [("webfetch" if client == "opencode" else "web-fetch", fetch)]
    if client == "claude-code":
        forms += [("mcp", fake.call_by_name(adapter.tools, "mcp__notes__look_up", {"key": "a"}))]
    for name, form in forms:
        call = ToolCall("1", *form)
        pairs += [(made("call", call=call), real[f"pre-tool-{name}"])]
        pairs += [
            (
                made("result", call=call, result=ToolResult("success", "text")),
                real[f"post-tool-{name}"],
            )
        ]

    for sent, original in pairs:
        assert fits(sent, original), (sent, original)
        assert payloads.event_of(sent) == payloads.event_of(original)
        assert sent.get("tool_name") == original.get("tool_name")
        assert sent.get("input", {}).get("tool") == original.get("input", {}).get("tool")
