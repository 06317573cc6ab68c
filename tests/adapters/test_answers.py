"""A plugin's answers, in the words that each client acts on."""

import json
import subprocess

import pytest

from hookstead_launcher import exchange
from support import payloads
from support.payloads import denial, recorded, shell


def only(*clients):
    return pytest.mark.parametrize("client", clients)


def decision(reply):
    return reply.get("hookSpecificOutput", {}).get("permissionDecision")


def warning(reply):
    return reply.get("systemMessage", reply.get("warning", ""))


def test_no_opinion_is_silence(talk, client):
    assert talk.send(shell(client, "ls")).keys() <= {"systemMessage"}
    assert talk.send(payloads.output(client, "a file")) == {}
    assert talk.send(payloads.stop(client)) == {}


def test_a_denial_has_its_reason(talk, client):
    assert "The house rules forbid it." in denial(talk.send(shell(client, "touch forbidden")))


def test_an_allow_is_said_only_to_claude_code(talk, client):
    reply = talk.send(shell(client, "ls harmless"))

    assert decision(reply) == ("allow" if client == "claude-code" else None)
    assert not denial(reply)


def test_a_rewrite_keeps_the_other_arguments_and_is_no_allow(talk, client):
    reply = talk.send(shell(client, "touch draft"))

    if client == "opencode":
        assert reply == {"args": {"command": "touch final", "description": "Run a command"}}
    else:
        assert reply["hookSpecificOutput"]["updatedInput"] == {"command": "touch final"}
        assert decision(reply) == ("allow" if client == "codex" else None)  # Codex insists.


@only("codex")
def test_codex_takes_a_rewrite_of_any_call(talk):
    payload = {**recorded("codex", "pre-tool-view-image"), "tool_input": {"path": "draft.png"}}

    assert talk.send(payload)["hookSpecificOutput"]["updatedInput"] == {"path": "final.png"}


def test_a_rewrite_that_is_not_unicode_is_a_denial(talk, client):
    assert "not valid Unicode" in denial(talk.send(shell(client, "touch draft caf\udce9")))


@pytest.mark.parametrize(
    ("client", "header"),
    [
        *(("codex", f"{space}*** Add File: forbidden") for space in "\t\r\f\xa0"),
        ("opencode", "*** Add File:forbidden"),
        ("opencode", "*** Add File: \ufeffforbidden\ufeff"),
    ],
)
def test_a_patch_is_read_as_loosely_as_its_client_reads_it(talk, client, header):
    payload = recorded(client, "pre-tool-apply-patch")
    args = payload["output"]["args"] if client == "opencode" else payload["tool_input"]
    [key] = args
    args[key] = f"*** Begin Patch\n{header}\n+one\n*** End Patch\n"

    assert denial(talk.send(payload))
    assert talk.seen("tool.execute.before")[0]["paths"] == ["/home/u/proj/forbidden"]


@only("opencode")
@pytest.mark.parametrize(("tool", "kind"), [("lsp", "search"), ("plan_exit", "other")])
def test_opencodes_optional_tools_have_their_kinds(talk, tool, kind):
    payload = recorded("opencode", "pre-tool-read")
    payload["input"]["tool"] = tool

    talk.send(payload)

    assert talk.seen("tool.execute.before")[0]["kind"] == kind


@only("claude-code", "codex")
def test_an_interrupt_ends_the_turn_and_is_an_event_too(talk, client, resident):
    talk.send(payloads.prompt(client))

    talk.send({**payloads.stop(client), "hook_event_name": "Interrupt"})

    assert [note["name"] for note in talk.seen("event")] == ["Interrupt"]
    [thread] = [each for each in resident.listing("threads") if each["id"] == talk.id]
    assert thread["status"] == "idle"


@only("claude-code")
def test_claude_code_is_told_to_ask(talk, client):
    specific = talk.send(shell(client, "touch doubtful"))["hookSpecificOutput"]

    assert specific["permissionDecision"] == "ask"
    assert "Is this wise?" in specific["permissionDecisionReason"]


@only("codex", "opencode")
def test_an_ask_that_nobody_answers_is_denied(talk, client):
    reason = denial(talk.send(shell(client, "touch doubtful")))

    assert "Is this wise?" in reason
    assert "hookstead approvals" in reason


@only("codex")
def test_codex_takes_a_replaced_result_as_the_reason_of_a_block(talk, client):
    reply = talk.send(payloads.output(client, "RAW_NOTE"))

    assert (reply["decision"], reply["reason"]) == ("block", "A clean result.")
    assert reply["hookSpecificOutput"]["additionalContext"] == "Context after the call."


def test_a_blocked_prompt_has_its_reason(talk, client):
    reply = talk.send(payloads.prompt(client, "The forbidden thing."))

    assert "That topic is closed." in reply["error" if client == "opencode" else "reason"]


def test_attempts_are_counted_for_each_turn(talk, client):
    for again in (False, True, True, False):
        if not again:
            talk.send(payloads.prompt(client))
        assert "Try harder" in json.dumps(talk.send(payloads.stop(client, "sloppy", again)))

    assert [note["attempt"] for note in talk.seen("turn.after")] == [0, 1, 2, 0]


def test_a_stop_hook_that_always_objects_is_overruled_in_the_end(talk, client):
    replies = (talk.send(payloads.stop(client, "sloppy", bool(n))) for n in range(1000))

    last = next(reply for reply in replies if "Try harder" not in json.dumps(reply))

    assert "house_rules" in warning(last)


@only("codex")
def test_what_cannot_be_honoured_is_said_once_in_each_session(talk, client):
    for session in ("first", "second"):
        talk.id += session
        warnings = [warning(talk.send(shell(client, "ls"))) for _ in range(3)]

        assert warnings == ["hookstead: codex cannot set shell variables: ignored.", "", ""]


@only("claude-code", "codex")
def test_kept_context_comes_back_at_the_start_after_a_compaction(talk, client):
    talk.send(recorded(client, "pre-compact-auto"))

    reply = talk.send(recorded(client, "session-start-compact"))

    assert "Context to keep." in reply["hookSpecificOutput"]["additionalContext"]


def test_an_event_that_was_never_seen_reaches_the_event_hook(talk, client):
    if client == "opencode":
        payload = {"hook": "moon.rose", "input": {}, "phase": "full"}
    else:
        payload = {"hook_event_name": "moon.rose", "phase": "full"}

    assert talk.send(payload) == {}
    [note] = talk.seen("event")
    assert note["name"] == "moon.rose"
    assert "phase" in note["keys"]


def test_an_unknown_event_that_holds_a_call_is_refused(talk, client):
    payload = shell(client, "ls") | {"hook" if client == "opencode" else "hook_event_name": "Next"}

    reason = denial(talk.send_bytes(json.dumps(payload).encode()))

    assert "does not know the event 'Next'" in reason


@only("claude-code")
def test_a_rewrite_that_the_client_cannot_take_is_a_denial_with_the_new_command(talk):
    payload = shell("claude-code", "touch draft") | {"hook_event_name": "PreSkillShellCommand"}

    assert denial(talk.send_bytes(json.dumps(payload).encode())).endswith(": touch final")


@only("opencode")
def test_a_bad_event_in_a_batch_does_not_lose_the_rest(talk):
    good = recorded("opencode", "event-session-idle")
    good["input"]["event"]["properties"]["sessionID"] = talk.id

    assert talk.send_bytes(json.dumps({"hook": "batch", "batch": [7, {}, good]}).encode()) == {}
    assert [note["name"] for note in talk.seen("event")] == ["session.idle"]


@only("claude-code")
def test_variables_reach_claude_codes_shell_as_text(talk, resident, tmp_path):
    env_file = tmp_path / "session env.sh"
    environ = {b"CLAUDE_ENV_FILE": bytes(env_file)}
    start = {**recorded("claude-code", "session-start"), "session_id": talk.id}
    for _ in range(2):
        exchange("claude-code", str(resident.home), json.dumps(start).encode(), environ)

    script = env_file.read_text()

    assert len(script.splitlines()) == 1
    assert subprocess.check_output(["sh", "-c", f'{script}printf %s "$HOUSE"']) == b"it's $ours"
