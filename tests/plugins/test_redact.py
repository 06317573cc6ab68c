"""The redact plugin in a running host."""

import json
import os

import pytest

import hookstead_redact
from hookstead import Amend, Host, Session, ToolCall, ToolResult, hookimpl
from hookstead_redact import Settings
from support.fake_secrets import GITHUB
from support.models import Script, calls

HIDDEN = "[REDACTED:github-token]"


@pytest.fixture
def run(tmp_path):
    async def run(*named, prompt="Go.", plugins=None, **settings):
        script = Script(*(calls(each) for each in named), "Done.")
        config = {"plugins": {"redact": settings}}
        async with Host(
            config=config, plugins=plugins or {}, home=tmp_path / "home", discover=False
        ) as host:
            with host.listen(run.events.append):
                run.result = await host.run(
                    "default", prompt, model=script, cwd=tmp_path, confirm=False
                )
        return script

    run.events = []
    return run


async def test_a_secret_reaches_neither_the_model_nor_the_events_nor_the_disk(run, tmp_path):
    (tmp_path / "notes").write_text(f"push with {GITHUB}")

    script = await run(
        ("shell", {"command": "cat notes"}),
        ("shell", {"command": "cat notes; exit 3"}),
        prompt=f"Is {GITHUB} mine?",
    )

    assert [f"push with {HIDDEN}" in result for result in script.results] == [True, True]
    assert f"Is {HIDDEN} mine?" in [message.content for message in script.requests[0].messages]
    assert GITHUB not in repr([request.messages for request in script.requests])
    assert HIDDEN in repr(run.events)
    assert GITHUB not in repr(run.events)
    stored = b"".join(p.read_bytes() for p in (tmp_path / "home").rglob("*") if p.is_file())
    assert HIDDEN.encode() in stored
    assert GITHUB.encode() not in stored


async def test_what_another_plugin_adds_to_a_result_is_redacted_too(run):
    class Chatty:
        @hookimpl
        def tool_execute_after(self):
            return Amend(text=f"text {GITHUB}", context=f"context {GITHUB}")

    script = await run(("shell", {"command": "true"}), plugins={"zealous": Chatty()})

    assert f"text {HIDDEN}" in script.results[0]
    assert GITHUB not in repr(script.requests[-1].messages)


async def test_a_password_that_the_model_makes_up_is_written_as_it_is(run, tmp_path):
    await run(("write", {"path": "settings", "content": "DB_PASSWORD=made-up-42\n"}))

    assert (tmp_path / "settings").read_text() == "DB_PASSWORD=made-up-42\n"
    assert "made-up-42" not in repr(run.events)


@pytest.mark.parametrize(
    "call",
    [
        ("write", {"path": "notes", "content": f"token {HIDDEN}\nmore"}),
        ("shell", {"command": f"echo 'token {HIDDEN}' > notes"}),
        ("shell", {"command": r"sed -i 's/token .*/\[REDACTED:github-token\]/' notes"}),
        ("shell", {"command": f"grep -c x notes || printf '{HIDDEN}' | tee notes"}),
    ],
)
async def test_a_placeholder_never_takes_the_place_of_the_secret(run, tmp_path, call):
    (tmp_path / "notes").write_text(f"token {GITHUB}")

    script = await run(call)

    assert (tmp_path / "notes").read_text() == f"token {GITHUB}"
    assert "Edit only the text around it" in script.results[0]


@pytest.mark.parametrize(
    ("before", "after", "written"),
    [
        (f"You see {HIDDEN}.", f"You then see {HIDDEN}.", True),
        ("", "It reads [REDACTED:<kind>] or [REDACTED].", True),
        (f"You see {HIDDEN} for {GITHUB}.", f"You see {HIDDEN} for {HIDDEN}!", False),
        (f"You see {HIDDEN}.", "You see [REDACTED:jwt].", False),
    ],
    ids=["its own words", "the form", "beside a real one", "another kind"],
)
async def test_a_file_about_placeholders_stays_editable(run, tmp_path, before, after, written):
    (tmp_path / "manual").write_text(before)

    await run(("write", {"path": "manual", "content": after}))

    assert (tmp_path / "manual").read_text() == (after if written else before)


async def test_the_model_can_search_for_placeholders(run, tmp_path):
    (tmp_path / "manual").write_text(f"You see {HIDDEN}.")

    script = await run(("shell", {"command": f"grep -F '{HIDDEN}' manual | head -1"}))

    assert "You see" in script.results[0]


def client(runtime="codex", environ=os.environ):
    return Session(id="s", agent="default", cwd="/", runtime=runtime, environ=environ)


@pytest.mark.parametrize(
    ("name", "kind", "args"),
    [
        ("Edit", "edit", {"old_string": "a", "new_string": HIDDEN}),
        ("MultiEdit", "edit", {"edits": [{"old_string": "a", "new_string": HIDDEN}]}),
        ("apply_patch", "edit", {"command": f"*** Begin Patch\n*** Add File: a\n+{HIDDEN}\n"}),
        ("mcp__files__write", "mcp", {"text": HIDDEN}),
    ],
)
def test_each_clients_way_to_write_a_placeholder_is_denied(name, kind, args, tmp_path):
    call = ToolCall("1", name, args, kind=kind, paths=(str(tmp_path / "a"),))

    denial = hookstead_redact.tool_execute_before(call, client(), Settings())

    assert HIDDEN in denial.reason


@pytest.mark.parametrize("runtime", ["claude-code", "codex", "opencode"])
def test_a_clients_prompt_with_a_secret_is_blocked_unless_that_is_switched_off(runtime):
    hook, session = hookstead_redact.turn_before, client(runtime)

    reason = hook(f"Use {GITHUB}", session, Settings()).block

    assert "github-token" in reason
    assert GITHUB not in reason
    assert hook(f"Why do I see {HIDDEN}?", session, Settings()) is None
    assert hook(f"Use {GITHUB}", session, Settings(block_prompts=False)) is None


def test_named_variables_are_read_from_the_callers_environment():
    result = ToolResult("success", {"stdout": "it is blue-moon\n"})
    session = client(environ={"SHOP": "blue-moon"})

    amended = hookstead_redact.tool_execute_after(result, session, Settings(env=("SHOP",)))

    assert json.loads(amended.text) == {"stdout": "it is [REDACTED:custom]\n"}


def test_the_mask_knows_a_caller_s_variables_once_it_has_called():
    settings = Settings(env=("SHOP",))
    (mask,) = hookstead_redact.register_masks(settings)
    session = client(environ={"SHOP": "red-moon"})

    hookstead_redact.tool_execute_before(ToolCall("1", "f"), session, settings)

    assert mask("log in with red-moon") == "log in with [REDACTED:custom]"


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"patterns": ["ok", "("]}, "patterns[1]: not a regular expression"),
        ({"skip": ["jtw"]}, "skip: there is no kind 'jtw'"),
        ({"values": ["abc"]}, "values[0]: under 6 characters"),
    ],
)
async def test_a_bad_setting_is_named_and_no_call_runs(run, tmp_path, settings, complaint):
    script = await run(("shell", {"command": "touch ran"}), **settings)

    assert complaint in run.result.text
    assert script.requests == []
    assert not (tmp_path / "ran").exists()
