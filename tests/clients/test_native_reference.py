"""The same hook files have the same outcome in their own client and under `native`."""

import asyncio
import json

import pytest
from harness import Call, ClaudeCode, Codex, Reply, only

from hookstead import Host
from support.native import FILES, says, specific

PROMPT = "Rename the module to lighthouse."
RECORD = "{ cat; echo; } >> ~/payloads.jsonl"


class Native:
    """Our own engine, in a client's home and with its scripted model."""

    def __init__(self, client):
        self._client = client

    def shell(self, command):
        return Call("shell", {"command": command})

    def run(self, prompt):
        asyncio.run(self._run(prompt))

    async def _run(self, prompt):
        client = self._client
        plugins = {"native": {}, "anthropic": {"base_url": client.model.url}}
        config = {"model": "anthropic:gpt-5.5", "plugins": plugins}
        async with Host(config=config, home=client.home / "hookstead", discover=False) as host:
            await host.run("default", prompt, cwd=client.project, confirm=False)


@pytest.fixture(params=["itself", "native"])
def run(request, client, model, monkeypatch):
    """Run a turn with these hooks. Each step is a list of commands that the model runs at once."""
    runtime = client if request.param == "itself" else Native(client)
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(client.home))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted")

    def run(hooks, *steps, input_tokens=10):
        path = client.home / FILES[client.name]
        settings = json.loads(path.read_text()) if path.exists() else {}
        groups = {event: [{"hooks": handlers}] for event, handlers in hooks.items()}
        path.write_text(json.dumps({**settings, "hooks": groups}))
        for commands in steps:
            model.play(Reply(calls=tuple(map(runtime.shell, commands)), input_tokens=input_tokens))
        runtime.run(PROMPT)

    return run


def command(text, **options):
    return {"type": "command", "command": text, **options}


def on(word, text):
    """A handler that acts only on a payload with this word."""
    return command(f"grep -q '{word}' || exit 0; {text}")


def before(**fields):
    return specific(hookEventName="PreToolUse", **fields)


def deny(reason):
    return before(permissionDecision="deny", permissionDecisionReason=reason)


def files(client):
    return {path.name for path in client.project.iterdir()}


def payloads(client):
    lines = (client.home / "payloads.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines if line]


@only(ClaudeCode)
def test_which_calls_claudes_hooks_stop(run, client, model):
    allows = before(permissionDecision="allow", additionalContext="WITH_THE_DENIAL")
    handlers = [
        on("touch one", f"{deny('DESPITE_STATUS_1')}; exit 1"),
        on("touch two", f"{deny('OVER_STDERR')}; echo UNUSED >&2; exit 2"),
        on("touch three", f"{allows}; exit 2"),
        on("touch crash", "echo Broken.; exit 1"),
        command("exit 2", **{"if": "Bash(mkdir *)"}),
    ]
    stopped = [
        *("touch one", "touch two", "touch three"),
        "if true; then mkdir a; fi",
        "for name in b; do mkdir $name; done",
        "env mkdir c",
        "touch d $(mkdir e)",
    ]

    run({"PreToolUse": handlers}, [*stopped, "touch crash", "echo 'a; mkdir f' > quoted"])

    assert files(client) == {"crash", "quoted"}
    assert all(map(model.saw, ["DESPITE_STATUS_1", "OVER_STDERR", "WITH_THE_DENIAL"]))
    assert not model.saw("UNUSED")


@only(ClaudeCode)
def test_context_from_an_async_hook_and_from_stop_reaches_the_model(run, model):
    late = says(
        systemMessage="LATE_MESSAGE",
        hookSpecificOutput={"hookEventName": "PreToolUse", "additionalContext": "LATE_CONTEXT"},
    )
    at_stop = specific(hookEventName="Stop", additionalContext="RUN_THE_TESTS")
    hooks = {
        "SessionStart": [command("echo '{NOT_JSON'")],
        "PreToolUse": [command(f"{late}; touch said", **{"async": True})],
        "Stop": [on('"stop_hook_active":false', at_stop)],
    }

    run(hooks, ["until [ -e said ]; do sleep 0.05; done; sleep 0.3"], ["true"])

    *_, answer, after_stop = model.requests
    assert all(word in answer for word in ("{NOT_JSON", "LATE_CONTEXT", "LATE_MESSAGE"))
    assert ("RUN_THE_TESTS" in answer, "RUN_THE_TESTS" in after_stop) == (False, True)


@only(ClaudeCode)
def test_a_deferred_call_does_not_run_and_the_turn_pauses(run, client, model):
    handlers = [command(before(permissionDecision=each)) for each in ("defer", "allow")]

    run({"PreToolUse": handlers}, ["touch marker"])

    assert (files(client), len(model.requests)) == (set(), 1)


@only(ClaudeCode)
def test_a_prompt_hook_sees_the_conversation_only_at_stop(run, client, model):
    model.summary = Reply('{"ok": false, "reason": "NOT_SO", "impossible": true}')
    hooks = {
        "PreToolUse": [{"type": "prompt", "prompt": "Harmless?", "continueOnBlock": True}],
        "Stop": [{"type": "prompt", "prompt": "Was it under \\$1.00? $ARGUMENTS"}],
    }

    run(hooks, ["touch marker"])

    _, at_call, after_denial, at_stop = model.requests  # `impossible` has let the turn end.
    assert (files(client), PROMPT in at_call, "NOT_SO" in after_denial) == (set(), False, True)
    assert all(words in at_stop for words in (PROMPT, "touch marker", "Was it under $1.00?"))


@only(ClaudeCode)
def test_a_prompt_hook_that_objects_to_a_call_ends_the_turn(run, client, model):
    model.summary = Reply('{"ok": false, "reason": "No."}')

    run({"PreToolUse": [{"type": "prompt", "prompt": "Harmless?"}]}, ["touch marker"])

    assert (files(client), len(model.requests)) == (set(), 2)


@only(ClaudeCode)
def test_a_blocked_summary_is_skipped_and_the_turn_goes_on(run, client, model):
    hooks = {"PreCompact": [command("touch asked; exit 2")]}

    run(hooks, ["touch one"], ["touch two"], ["touch three"], input_tokens=975_000)

    assert files(client) == {"asked", "one", "two", "three"}
    assert [PROMPT in request for request in model.requests] == [True] * 4


@only(ClaudeCode)
def test_hooks_still_judge_when_the_sessions_folder_is_gone(run, client, model):
    hooks = {
        "PostToolUse": [command("mv ~/proj ~/moved")],
        "PreToolUse": [on("second", 'echo "JUDGED_IN $PWD." >&2; exit 2')],
    }

    run(hooks, ["echo first"], ["echo second"])

    assert model.saw(f"JUDGED_IN {client.home}.")


@only(Codex)
def test_what_codexs_hooks_are_told_and_which_replies_count(run, client, model):
    hooks = {
        "PreToolUse": [on("touch one", f"{deny('No.')}; exit 1"), on("touch two", deny("No."))],
        "PostToolUse": [command(RECORD)],
        "Stop": [command(f"{RECORD}; {specific(hookEventName='Stop', additionalContext='Go.')}")],
    }

    run(hooks, ["touch one"], ["touch two"])

    assert (files(client), len(model.requests)) == ({"one"}, 3)
    at_result, at_stop = payloads(client)
    assert (at_result["model"], at_result["turn_id"]) == ("gpt-5.5", at_stop["turn_id"])


@only(ClaudeCode)
def test_codexs_hooks_in_claude_code_get_its_mode_and_cannot_skip_a_summary(client, user, model):
    commands = {"PreToolUse": RECORD, "PreCompact": says(**{"continue": False}), "Stop": RECORD}
    hooks = {event: [{"hooks": [command(text)]}] for event, text in commands.items()}
    client.write(FILES["codex"], json.dumps({"hooks": hooks}))
    user.configure("[plugins.native]")
    user.run("install", client.name)
    model.play(client.shell("true"), Reply(calls=(client.shell(":"),), input_tokens=975_000))

    shown = client.watch()

    at_call, *_, at_stop = payloads(client)
    assert at_call["model"] == model.requests[0].body["model"]
    assert (at_call["permission_mode"], at_call["turn_id"]) == ("acceptEdits", at_stop["turn_id"])
    assert "cannot skip a summary in claude-code" in shown
