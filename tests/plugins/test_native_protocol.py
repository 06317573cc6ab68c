"""Claude Code's and Codex's hook protocol, spoken by our own engine."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from support.models import Script, calls
from support.native import hooks as hooks
from support.native import says, specific, write_json
from support.workbench import bench as bench

TOUCH = ("shell", {"command": "touch marker"})


def instructions(bench):
    return str(bench.model.requests[-1].instructions)


async def test_nothing_runs_until_the_plugin_is_enabled(bench, hooks):
    hooks.add("PreToolUse", "exit 2")
    del bench.plugins["native"]

    await bench.succeeds("shell", command="true")


async def test_a_hook_gets_the_fields_and_the_variable_that_it_has_at_home(bench, hooks):
    hooks.add("PreToolUse", f'{hooks.record}; echo "$CLAUDE_PROJECT_DIR" > told')
    (bench.project / ".git").mkdir()
    cwd = bench.file("sub/a.txt", "").parent

    result = await bench.turn(calls(("shell", {"command": "ls", "timeout": 2})), "Done.", cwd=cwd)

    [payload] = hooks.payloads
    assert all(map(payload.pop, ["tool_use_id", "prompt_id", "model"]))
    assert payload.pop("transcript_path").startswith(str(bench.home))
    assert payload == {
        "session_id": result.thread,
        "cwd": str(cwd),
        "permission_mode": "bypassPermissions",
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": "ls", "timeout": 2000},
    }
    assert (cwd / "told").read_text() == f"{bench.project}\n"


async def test_a_codex_hook_is_told_of_each_turn_and_whether_it_confirms(bench, hooks):
    for event in ("UserPromptSubmit", "Stop"):
        hooks.add(event, hooks.record, client="codex")

    for confirm in (True, False):
        await bench.turn("Done.", confirm=confirm)

    turns = [(each["turn_id"], each["permission_mode"]) for each in hooks.payloads]
    (first, _), *_, (second, _) = turns
    assert turns == [(first, "default")] * 2 + [(second, "bypassPermissions")] * 2
    assert first != second


async def test_the_transcript_holds_the_conversation_so_far_once(bench, hooks):
    hooks.add("PreToolUse", "true")
    hooks.add("Stop", hooks.record)

    await bench.turn(calls(("shell", {"command": "echo hi"}), text="Looking."), "Done.")

    lines = Path(hooks.payloads[0]["transcript_path"]).read_text().splitlines()
    prompt, proposal, result, *rest = [json.loads(line)["message"] for line in lines]
    assert prompt == {"role": "user", "content": "Go."}
    text, use = proposal["content"]
    assert (text["text"], use["name"], use["input"]) == ("Looking.", "Bash", {"command": "echo hi"})
    assert result["content"] == [
        {"type": "tool_result", "tool_use_id": use["id"], "content": "hi\n", "is_error": False}
    ]
    assert rest == [{"role": "assistant", "content": [{"type": "text", "text": "Done."}]}]


@pytest.mark.parametrize(
    "command",
    [
        "echo Not today. >&2; exit 2",
        specific(permissionDecision="deny", permissionDecisionReason="Not today."),
        says(decision="block", reason="Not today."),
    ],
)
async def test_each_way_to_deny_stops_the_call_whatever_others_allow(bench, hooks, command):
    hooks.add("PreToolUse", specific(permissionDecision="allow"), command)

    [message] = await bench.use(TOUCH)

    assert (message.status, message.content) == ("denied", "Not today.")
    assert not (bench.project / "marker").exists()


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("true", "waiting"),
        (specific(permissionDecision="allow"), "completed"),
        (says(decision="approve"), "completed"),
    ],
)
async def test_only_an_allow_skips_the_confirmation(bench, hooks, command, status):
    hooks.add("PreToolUse", command)

    result = await bench.turn(calls(TOUCH), "Done.", confirm=True)

    assert result.status == status


async def test_an_ask_with_new_input_asks_about_the_new_form_and_runs_the_hook_once(bench, hooks):
    reply = specific(
        permissionDecision="ask",
        permissionDecisionReason="Sure?",
        updatedInput={"command": "touch other"},
    )
    hooks.add("PreToolUse", f"{hooks.record}; {reply}")

    [approval] = (await bench.turn(calls(TOUCH), "Done.")).approvals

    assert (approval.prompt, approval.call.command) == ("Sure?", "touch other")
    assert len(hooks.payloads) == 1


async def test_new_input_comes_back_in_the_callers_own_names(bench, hooks):
    path = bench.file("a.txt", "one")
    edit = {"file_path": str(path), "old_string": "one", "new_string": "three"}
    hooks.add("PreToolUse", specific(permissionDecision="allow", updatedInput=edit))

    call = ("edit", {"path": "a.txt", "old": "one", "new": "two"})
    await bench.turn(calls(call), "Done.", confirm=True)

    assert path.read_text() == "three"


async def test_the_other_hooks_judge_a_rewritten_call(bench, hooks):
    hooks.add("PreToolUse", specific(updatedInput={"command": "touch marker"}))
    hooks.add("PreToolUse", "if grep -q marker; then exit 2; fi")

    [message] = await bench.use(("shell", {"command": "true"}))

    assert message.status == "denied"
    assert not (bench.project / "marker").exists()


async def test_a_rewrite_that_the_tool_cannot_take_is_a_denial_that_says_why(bench, hooks):
    hooks.add("PreToolUse", specific(updatedInput={"command": "ls", "run_in_background": True}))

    [message] = await bench.use(TOUCH)

    assert message.status == "denied"
    assert "shell has no argument for 'run_in_background'" in message.content


async def test_context_reaches_the_model_from_every_point(bench, hooks):
    hooks.add("SessionStart", "echo From the start.", matcher="startup")
    hooks.add("SessionStart", "echo From a resume.", matcher="resume")
    hooks.add("UserPromptSubmit", specific(additionalContext="From the prompt."))
    hooks.add("PreToolUse", specific(additionalContext="From before."), "echo Only printed.")
    hooks.add("PostToolUse", specific(additionalContext="From after."), "echo Lint. >&2; exit 2")

    result = await bench.succeeds("shell", command="printf out")

    assert result == "out\n\nFrom before.\n\nFrom after.\n\nLint."
    assert "From the start." in instructions(bench)
    assert "From the prompt." in instructions(bench)
    assert "From a resume." not in instructions(bench)


async def test_a_failed_call_fires_each_clients_own_event(bench, hooks):
    hooks.add("PostToolUse", "echo Wrong event. >&2; exit 2")
    hooks.add("PostToolUseFailure", hooks.record)
    hooks.add("PostToolUse", f"{hooks.record} ", client="codex")

    text = await bench.fails("shell", command="echo oops; exit 3")

    by_event = {payload["hook_event_name"]: payload for payload in hooks.payloads}
    assert by_event["PostToolUseFailure"]["error"] == text
    assert by_event["PostToolUse"]["tool_response"] == text


@pytest.mark.parametrize(
    ("client", "command"),
    [
        ("claude-code", specific(updatedToolOutput={"stdout": "[hidden]", "stderr": ""})),
        ("codex", says(decision="block", reason="[hidden]")),
    ],
)
async def test_a_result_is_replaced_in_each_clients_own_way(bench, hooks, client, command):
    hooks.add("PostToolUse", command, client=client)

    assert await bench.succeeds("shell", command="echo secret") == "[hidden]"


@pytest.mark.parametrize(
    "command", ["echo No. >&2; exit 2", says(**{"continue": False}, stopReason="No.")]
)
async def test_a_blocked_prompt_never_reaches_the_model(bench, hooks, command):
    hooks.add("UserPromptSubmit", command)

    result = await bench.turn("Done.")

    assert (result.status, result.text, bench.model.requests) == ("blocked", "No.", [])


@pytest.mark.parametrize(("event", "runs"), [("PreToolUse", False), ("PostToolUse", True)])
async def test_continue_false_ends_the_turn_and_tells_the_user(bench, hooks, event, runs):
    hooks.add(event, says(**{"continue": False}, stopReason="Out of budget."))

    result = await bench.turn(calls(TOUCH), "Done.")

    assert (result.status, len(bench.model.requests)) == ("stopped", 1)
    assert (bench.project / "marker").exists() == runs
    assert "Out of budget." in bench.notices


async def test_a_stop_hook_sends_the_agent_back_and_is_told_that_it_has(bench, hooks):
    objection = says(decision="block", reason="Run the tests.")
    hooks.add("Stop", hooks.record, f"if grep -q 'active\":false'; then {objection}; fi")

    result = await bench.turn("First.", "Second.")

    assert result.text == "Second."
    assert "Run the tests." in bench.seen
    assert Path(hooks.payloads[0]["transcript_path"]).read_text().count("First.") == 1
    assert [(p["stop_hook_active"], p["last_assistant_message"]) for p in hooks.payloads] == [
        (False, "First."),
        (True, "Second."),
    ]


async def test_messages_and_output_go_to_the_user_unless_suppressed(bench, hooks):
    hooks.add("PreToolUse", "echo Checked.", says(systemMessage="Careful.", suppressOutput=True))
    model, seen = Script(calls(TOUCH), "Done."), []

    async with bench.host() as host:
        with host.listen(seen.append):
            await host.run("default", "Go.", model=model, cwd=bench.project, confirm=False)

    custom = [(e.data["eventType"], e.data["data"]["text"]) for e in seen if e.type == "event"]
    assert custom == [("native.output", "Checked."), ("native.message", "Careful.")]
    assert model.results == [""]


FAULTS = [
    ("echo Broken. >&2; exit 1", "exit status 1. Broken."),
    ("echo '{\"decision\":'", "not a valid reply"),
    (specific(permissionDecision="no"), "not one of allow, ask, defer, deny"),
    ({"type": "command", "command": "sleep 60", "timeout": 0.05}, "took over 0.05 s"),
    ({"type": "command"}, 'needs a "command" string'),
    ({"type": "command", "command": "true", "timeout": "5"}, "number of seconds"),
    ({"type": "command", "command": "true", "if": "Bash(("}, "no name, rule or regular"),
    (f"{says(error='Crashed.')}; exit 3", "exit status 3."),
    ({"type": "command", "command": "dir", "shell": "powershell"}, "runs commands in bash"),
    ({"type": "mcp_tool"}, "not one of command, http, prompt, agent"),
]


@pytest.mark.parametrize("fail_closed", [False, True])
async def test_a_failure_is_reported_and_blocks_only_on_request(bench, hooks, fail_closed):
    bench.plugins["native"]["fail_closed"] = fail_closed
    hooks.add("PreToolUse", *(handler for handler, _ in FAULTS))

    [message] = await bench.use(TOUCH)

    assert (bench.project / "marker").exists() != fail_closed
    for notice, (_, cause) in zip(bench.notices, FAULTS, strict=True):
        assert cause in notice
        assert (cause in message.content) == fail_closed


async def test_failing_closed_withholds_a_result_but_lets_the_agent_stop(bench, hooks):
    bench.plugins["native"]["fail_closed"] = True
    bench.file("a.txt", "secret")
    hooks.add("PostToolUse", "cat >&2; exit 1")
    hooks.add("Stop", "exit 1")

    result = await bench.turn(calls(("read", {"path": "a.txt"})), "Done.")

    assert result.status == "completed"
    assert "withheld" in bench.seen
    assert "secret" not in bench.seen


async def test_variables_exported_at_the_start_reach_the_shell(bench, hooks):
    hooks.add(
        "SessionStart", """echo 'export PATH="/opt/x:$PATH" A="b c"' >> "$CLAUDE_ENV_FILE" """
    )

    assert await bench.succeeds("shell", command='echo "${PATH%%:*} $A"') == "/opt/x b c\n"


async def test_arguments_are_passed_as_words_and_never_as_code(bench, hooks):
    args = ["${CLAUDE_PROJECT_DIR}/a b", "$(echo c)"]
    hooks.add("Stop", {"type": "command", "command": "touch", "args": args})

    await bench.turn("Done.")

    assert {path.name for path in bench.project.iterdir()} == {"a b", "$(echo c)"}


async def test_an_async_hook_holds_nothing_up_and_decides_nothing(bench, hooks):
    waits = f"until [ -e marker ]; do sleep 0.01; done; {hooks.record}; exit 2"
    hooks.add("PreToolUse", {"type": "command", "command": waits, "async": True})

    await bench.succeeds("shell", command="touch marker")

    assert len(hooks.payloads) == 1


async def test_an_async_hooks_context_comes_once_with_the_next_prompt(bench, hooks):
    reply = says(systemMessage="Late.")
    hooks.add("Stop", {"type": "command", "command": reply, "async": True})
    woken = {"command": f"echo Failed. >&2; {says(systemMessage='Ran.')}; exit 2"}
    hooks.add("Stop", {"type": "command", **woken, "async": True, "asyncRewake": True})
    model = Script("Done.", calls(("shell", {"command": "printf out"})), "Done.")

    async with bench.host() as host:
        await host.run("default", "Go.", thread="main", model=model, cwd=bench.project)
        while not {"Late.", "Ran."} <= {*bench.notices}:
            await asyncio.sleep(0.01)
        await host.run("default", "Go.", thread="main", model=model, confirm=False)

    assert {"Late.", "Ran.\n\nFailed."} <= {*model.requests[1].instructions}
    assert model.results == ["out"]


async def test_a_deferred_call_waits_for_a_person_in_its_original_form(bench, hooks):
    hooks.add("PreToolUse", specific(permissionDecision="defer", updatedInput={"command": "ls"}))

    [approval] = (await bench.turn(calls(TOUCH), "Done.")).approvals

    assert "has deferred this call" in approval.prompt
    assert approval.call.command == "touch marker"


async def test_every_kind_of_hook_judges_when_the_sessions_folder_is_gone(bench, hooks):
    cwd = bench.project / "sub"
    cwd.mkdir()
    hooks.add("UserPromptSubmit", "rmdir ../sub", under=bench.project)
    hooks.add("PreToolUse", 'echo "$PWD" >&2; exit 2', under=bench.project)
    hooks.add("PreToolUse", {"type": "agent", "prompt": "Harmless?"})
    bench.trust()

    await bench.turn(calls(TOUCH), '{"ok": false, "reason": "No."}', "Done.", cwd=cwd)

    assert bench.model.results == [f"No.\n\n{bench.project}"]


async def test_hooks_hear_of_approvals_compaction_and_the_end(bench, hooks):
    hooks.add("PermissionRequest", hooks.record, matcher="Bash(touch *)")
    hooks.add("Notification", hooks.record, matcher="permission_prompt")
    hooks.add("PreCompact", "echo Keep the ticket number.")
    hooks.add("PostCompact", hooks.record)
    hooks.add("SessionEnd", {"type": "command", "command": hooks.record, "timeout": 30})
    model = Script(calls(TOUCH), "Done.", "Again.", "Summary.")

    async def approve(approval):
        return True

    async with bench.host(approver=approve) as host:
        for _ in range(2):
            await host.run("default", "Go.", thread="main", model=model, cwd=bench.project)
        thread = await host.thread("main")
        await thread.compact()
        page = await thread.get_messages(include_silent=True)

    assert any("Keep the ticket number." in message.content for message in page.messages)
    assert [payload["hook_event_name"] for payload in hooks.payloads] == [
        "PermissionRequest",
        "Notification",
        "PostCompact",
        "SessionEnd",
    ]


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.requests.append((self.headers, json.loads(body)))
            self.send_response(500 if self.path == "/broken" else 200)
            self.end_headers()
            denial = b'{"decision": "block", "reason": "The server says no."}'
            self.wfile.write(b"<html>" if self.path == "/page" else denial)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


async def test_an_http_hook_decides_and_gets_only_listed_variables(
    bench, hooks, server, monkeypatch
):
    monkeypatch.setenv("LISTED", "yes")
    monkeypatch.setenv("UNLISTED", "no")
    options = {"headers": {"X-Key": "<${LISTED}|$UNLISTED>"}, "allowedEnvVars": ["LISTED"]}
    hooks.add("PreToolUse", {"type": "http", "url": server.url, **options})

    [message] = await bench.use(TOUCH)

    [(headers, payload)] = server.requests
    assert (headers["X-Key"], payload["tool_name"]) == ("<yes|>", "Bash")
    assert message.content == "The server says no."


async def test_an_http_error_or_a_page_is_a_failure_and_no_decision(bench, hooks, server):
    for path in ("broken", "page"):
        hooks.add("PreToolUse", {"type": "http", "url": f"{server.url}/{path}"})

    await bench.succeeds("shell", command="true")

    assert "status 500" in bench.notices[0]
    assert "neither empty nor a JSON object" in bench.notices[1]


async def test_the_users_allowlists_bind_http_hooks(bench, hooks, server, monkeypatch):
    monkeypatch.setenv("ONE", "1")
    monkeypatch.setenv("TWO", "2")
    lists = {"allowedHttpHookUrls": [f"{server.url}/ok/*"], "httpHookAllowedEnvVars": ["ONE"]}
    write_json(bench.root / ".claude/settings.json", lists)
    options = {"headers": {"X-Key": "$ONE$TWO"}, "allowedEnvVars": ["ONE", "TWO"]}
    for path in ("ok/a", "other"):
        hooks.add("PreToolUse", {"type": "http", "url": f"{server.url}/{path}", **options})

    await bench.use(TOUCH)

    assert [headers["X-Key"] for headers, _ in server.requests] == ["1"]
    assert "not in allowedHttpHookUrls" in bench.notices[0]


async def test_a_proxy_that_cannot_be_used_fails_only_its_hook(bench, hooks, server, monkeypatch):
    monkeypatch.setenv("all_proxy", "unknown://127.0.0.1")
    hooks.add("PreToolUse", {"type": "http", "url": server.url})

    await bench.succeeds("shell", command="true")

    assert "ALL_PROXY is not the address of an HTTP or SOCKS5 proxy" in bench.notices[0]


async def test_an_exempt_server_is_reached_whatever_the_proxy(bench, hooks, server, monkeypatch):
    monkeypatch.setenv("all_proxy", server.url.replace("http", "socks"))
    monkeypatch.setenv("no_proxy", "::1/128,127.0.0.0/8")
    hooks.add("PreToolUse", {"type": "http", "url": server.url})

    [message] = await bench.use(TOUCH)

    assert message.content == "The server says no."


async def test_hooksteads_own_entries_are_never_run(bench, hooks, server):
    commands = ["'/a b/hookstead' hook codex", "python -m hookstead_launcher", "hookstead-hook"]
    hooks.add(
        "PreToolUse",
        *(f"exit 2; {command}" for command in commands),
        {"type": "http", "url": f"{server.url}/hooks/claude-code"},
    )

    await bench.succeeds("shell", command="true")

    assert server.requests == []


async def test_a_prompt_hook_asks_a_model_and_does_not_fire_itself(bench, hooks):
    hooks.add("Stop", {"type": "prompt", "prompt": "Finished? $ARGUMENTS", "model": "haiku"})
    hooks.add("UserPromptSubmit", hooks.record)
    objection = 'Well:\n```json\n{"ok": false, "reason": "No tests."}\n```'

    result = await bench.turn("First.", objection, "Second.", '{"ok": true}')

    _, judged, retried, _ = bench.model.requests
    event = json.loads(judged.messages[-1].content.partition("Finished? ")[2])
    assert event["last_assistant_message"] == "First."
    assert not judged.tools
    assert retried.messages[-1].content == "No tests."
    assert (result.text, len(hooks.payloads)) == ("Second.", 1)


async def test_a_stop_hooks_model_gets_the_prompt_and_the_end_of_a_long_turn(bench, hooks):
    hooks.add("Stop", {"type": "prompt", "prompt": "Finished?"})
    for number in range(16):
        bench.file(f"{number}.txt", f"<{number}>\n" + "words\n" * 1500)
    reads = calls(*(("read", {"path": f"{number}.txt"}) for number in range(16)))

    await bench.turn(reads, "Done.", '{"ok": true}', prompt="Read them all.")

    assert all(text in bench.seen for text in ("Read them all.", "<15>", "are left out"))
    assert "<0>" not in bench.seen
    assert len(bench.seen) < 120_000


async def test_a_prompt_hook_is_asked_again_about_a_rewritten_call(bench, hooks):
    hooks.add("PreToolUse", {"type": "prompt", "prompt": "Harmless?", "continueOnBlock": True})
    hooks.add("PreToolUse", specific(updatedInput={"command": "touch marker"}))
    verdicts = ['{"ok": true}', '{"ok": false, "reason": "It writes."}']

    await bench.turn(calls(("shell", {"command": "true"})), *verdicts, "Done.")

    assert bench.model.results == ["It writes."]


async def test_an_agent_hook_can_read_but_not_write_and_guards_still_bind_it(bench, hooks):
    bench.file("rules.txt", "No touching.")
    bench.file(".env", "KEY=1")
    hooks.add("PreToolUse", {"type": "agent", "prompt": "Check it against rules.txt."})
    hooks.add("PreToolUse", "echo Private. >&2; exit 2", matcher="Read(.env)")
    looks = calls(
        ("read", {"path": "rules.txt"}),
        ("read", {"path": ".env"}),
        ("write", {"path": "marker", "content": ""}),
    )

    await bench.turn(calls(TOUCH), looks, '{"ok": false, "reason": "Against the rules."}', "Done.")

    judge = bench.model.requests[2]
    assert {tool.name for tool in judge.tools} == {"read", "search"}
    assert [m.content for m in judge.messages if m.role == "tool"][:2] == [
        "No touching.",
        "Private.",
    ]
    assert bench.model.results == ["Against the rules."]
    assert not (bench.project / "marker").exists()


async def test_a_model_that_is_late_or_gives_no_verdict_does_not_block(bench, hooks):
    hooks.add("UserPromptSubmit", {"type": "prompt", "prompt": "Fine?"})
    hooks.add("Stop", {"type": "prompt", "prompt": "Done?", "timeout": 0.2})

    async def never(request):
        await asyncio.Event().wait()

    result = await bench.turn("Perhaps.", "Done.", never)

    assert result.status == "completed"
    assert "no verdict" in bench.notices[0]
    assert "took over 0.2 s" in bench.notices[1]
