"""A secret is in no stored or published field, and its thread still works afterwards."""

import pytest

from hookstead import Agent, Ask, Host, ModelReply, ToolCall, ToolResult, tool
from support.fake_secrets import GITHUB, noise
from support.hooks import plugin
from support.models import Script, calls

OTHER = "ghp_" + noise(36, seed=1)
HIDDEN = "[REDACTED:github-token]"


def host(redact=None, agents=(), **plugins):
    config = {"plugins": {"redact": redact or {}}}
    return Host(agents, config=config, plugins=plugins, discover=False)


def stored(home):
    files = home.glob("journal.db*")
    return b"".join(path.read_bytes() for path in files).decode(errors="replace")


async def test_paths_keys_names_and_questions_are_masked(home):
    async def turn_before(thread):
        thread.emit(f"saw.{GITHUB}", {GITHUB: 1, "id": GITHUB, "pin": 48151623})
        await thread.update_state({GITHUB: 1, OTHER: 2, "status": GITHUB})

    async def approve(approval):
        return True

    asks = plugin(turn_before=turn_before, tool_execute_before=lambda call: Ask(f"{call.paths}?"))
    model = Script(calls(("write", {"path": GITHUB, "content": ""}), (OTHER, {OTHER: 1})), "Done.")
    events, config = [], {"plugins": {"redact": {"values": ["48151623"]}}}
    async with Host(
        config=config, plugins={"asks": asks}, discover=False, approver=approve
    ) as running:
        with running.listen(events.append):
            result = await running.run("default", "Go.", model=model, info={GITHUB: OTHER})

    assert {"file.edited", "session.diff", "permission.asked"} < {event.type for event in events}
    for secret in (GITHUB, OTHER, "48151623"):
        assert secret not in stored(home) + repr(events)
    async with host() as running:
        state = (await running.thread(result.thread)).state
    assert list(state.values()) == [1, 2, HIDDEN]


async def test_a_thread_in_a_folder_with_a_secret_name_goes_on_there(tmp_path):
    (folder := tmp_path / GITHUB).mkdir()
    async with host() as running:
        await running.run("default", "Hi.", thread="t", model=Script("Hi."), cwd=folder)
    async with host() as running:
        model = Script(calls(("write", {"path": "made", "content": ""})), "Done.")
        await running.run("default", "Go.", thread="t", model=model, confirm=False)
    assert (folder / "made").exists()


async def test_a_call_whose_path_came_back_masked_does_not_run_unjudged(tmp_path):
    (folder := tmp_path / GITHUB).mkdir()
    model = Script(calls(("write", {"path": "made", "content": ""})), "Done.", "Again.")
    asks = plugin(tool_execute_before=lambda: Ask("Sure?"))
    async with host(asks=asks) as running:
        waiting = await running.run("default", "Go.", model=model, cwd=folder)
    async with Host(config={"plugins": {"redact": {}}}, discover=False, model=model) as running:
        await running.approve(waiting.approvals[0].id)
        await running.run("default", "More.", thread=waiting.thread)
    assert "has a placeholder" in model.results[0]
    assert not (folder / "made").exists()


async def test_guard_s_reason_holds_no_half_of_a_token(home):
    config = {"plugins": {"guard": {}, "redact": {}}}
    async with Host(config=config, discover=False) as running, running.session("app") as session:
        for pad in range(50, 300, 20):
            command = f"git push --force {'x' * pad} https://me:{OTHER[4:]}@host {GITHUB} more"
            permit = await session.before_tool(
                ToolCall("", "sh", {"command": command}, kind="shell")
            )
            assert "git-force-push" in permit.reason
    assert OTHER[4:10] not in stored(home)
    assert GITHUB[:10] not in stored(home)


@pytest.fixture
def notes():
    @tool
    def take_note(text: str) -> str:
        """Keep a note."""
        return "noted"

    return [Agent("writer", tools=[take_note])]


async def test_while_redact_cannot_load_records_keep_their_shape_and_no_text(home, project, notes):
    typo, events = {"value": ["hunter2hunter2"]}, []
    async with host(agents=notes) as running:
        reply = ModelReply("Hi.", provider_data={"acme": {"model": "m", "thought": "Hm."}})
        await running.run("writer", "Hello.", thread="old", model=Script(reply))

    async with host(typo, notes) as running:
        with running.listen(events.append):
            for thread in ("old", "new"):
                await running.run("writer", GITHUB, thread=thread, model=Script("No."))
            async with running.session("app", id="theirs") as session:
                call = ToolCall("c1", "mcp__k8s__get_pod", {"pod_name": GITHUB, GITHUB: "hunter2"})
                await session.before_tool(call)
                await session.after_tool(call, ToolResult("success", GITHUB))

    assert GITHUB not in stored(home) + repr(events)
    assert "hunter2" not in stored(home) + repr(events)
    judged = next(e.data for e in events if e.type == "hook.ended" and e.data["call"])
    assert (judged["call"]["id"], judged["call"]["name"]) == ("c1", "mcp__k8s__get_pod")
    assert len(judged["call"]["args"]) == 2
    assert "pod_name" in judged["call"]["args"]
    assert judged["answers"][0]["plugin"] == "redact"
    assert any("Did you mean 'values'?" in e.data["text"] for e in events if e.type == "notice")

    async with host(agents=notes) as running:
        for thread in ("old", "new"):
            model = Script(calls(("take_note", {"text": "a"})), "Back.")
            assert (await running.run("writer", "Go.", thread=thread, model=model)).text == "Back."
        async with running.session("app", id="theirs") as session:
            assert (await session.before_tool(ToolCall("c2", "f"))).allowed
