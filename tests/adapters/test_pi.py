"""The adapter for Pi, with events recorded from the real client. No call here is run."""

import contextlib
import json
from pathlib import Path

import pytest

from hookstead import Edit, InvalidError, hookimpl
from hookstead._clients.handler import read, reply
from hookstead.adapters import HookResponse, Installation
from hookstead.testing import Kit, check_client
from support.payloads import ADAPTERS, FIXTURES

PI = ADAPTERS["pi"]
CONTEXT = {"sessionId": "s", "cwd": "/home/u/proj"}  # The extension adds these to each event.
RECORDED = {
    line["name"]: line["payload"] | CONTEXT
    for line in map(json.loads, (FIXTURES / "pi.jsonl").read_text().splitlines())
}
OURS = "agent/extensions/hookstead.js"


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The user's HOME. The working folder is `project` in it."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "agent"))
    return tmp_path


@pytest.fixture
def pi_kit(root):
    with contextlib.closing(Kit(root / "kit", "pi")) as kit:
        yield kit


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        (root / name).write_text(text.replace("HOME", str(root)))


def problems(scope):
    return [*PI.settings.problems(scope, PI.settings.path(scope))]


def test_it_does_what_it_declares(tmp_path):
    check_client("pi", tmp_path)


@pytest.mark.parametrize(
    ("name", "text"), [("start", "startup"), ("prompt", "go"), ("end", "quit")]
)
def test_an_event_of_the_session_is_read(name, text):
    request = read(PI, RECORDED[name])

    assert (request.moment, request.text, request.session) == (name, text, ("s",))


@pytest.mark.parametrize(
    ("name", "kind", "paths"),
    [
        ("shell", "shell", []),
        ("read", "read", ["note.txt"]),
        ("write", "write", ["marker"]),
        ("edit", "edit", ["marker"]),
        ("grep", "search", []),
        ("find", "search", []),
        ("ls", "search", [""]),
        ("script", "other", []),
        ("mcp-in-script", "mcp", []),
    ],
)
def test_a_call_gets_its_kind_and_paths(name, kind, paths):
    call = read(PI, RECORDED[f"call-{name}"]).call

    assert (call.kind, [*call.paths]) == (kind, [str(Path("/home/u/proj", p)) for p in paths])


@pytest.mark.parametrize(
    ("given", "opened"),
    [
        ("@.env", "/home/u/proj/.env"),
        ("@@name", "/home/u/proj/@name"),
        ("a\u00a0b", "/home/u/proj/a b"),
        ("@~/notes", "/home/u/notes"),
        ("~root/../.env", "/home/u/proj/.env"),
        ("file:///home/u/%2Eenv?query", "/home/u/.env"),
        ("file://localhost/home\\u/.env ", "/home/u/.env"),
    ],
)
def test_a_path_is_read_as_pi_reads_it(given, opened, monkeypatch):
    monkeypatch.setenv("HOME", "/home/u")

    call = read(PI, RECORDED["call-read"] | {"input": {"path": given}}).call

    assert (call.paths, call.args) == ((opened,), {"path": given})


@pytest.mark.parametrize(
    ("name", "status", "text"),
    [
        ("shell", "success", "SEEN_RAW\n"),
        ("shell-failing", "error", "No such file or directory\n\n\nCommand exited with code 1"),
        ("mcp-in-script", "success", "SEEN_MCP"),
        ("script", "success", 'Output:\n\n{"content":[{"type":"text","text":"SEEN_MCP"}]}'),
    ],
)
def test_a_result_has_its_text_once(name, status, text):
    result = read(PI, RECORDED[f"result-{name}"]).result

    assert (result.status, result.text.count(text)) == (status, 1)


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("shell", {}),
        ("mcp-in-script", {"structuredContent": {"content": [{"type": "text", "text": "Clean."}]}}),
    ],
)
def test_only_a_script_gets_a_second_copy_of_a_replaced_result(name, kept):
    payload = RECORDED[f"result-{name}"]

    answer = reply(PI, read(PI, payload), HookResponse(text="Clean."), payload)

    assert json.loads(answer) == {"text": "Clean.", **kept}


@pytest.mark.parametrize("key", ["type", "sessionId", "cwd", "toolName", "input"])
def test_a_call_that_lacks_a_part_is_refused(key):
    with pytest.raises(InvalidError, match=key):
        read(PI, RECORDED["call-shell"] | {key: None})


def test_each_edit_in_the_list_is_seen(pi_kit):
    seen = []

    class Reader:
        @hookimpl
        def tool_execute_before(self, call):
            seen.extend(call.edits)

    edits = [{"oldText": "a", "newText": "b"}, {"oldText": "c", "newText": "d"}]
    pi_kit.load(Reader()).call("edit", {"path": "@file", "edits": edits})

    path = str(pi_kit.cwd / "file")
    assert seen == [Edit(path, "a", "b"), Edit(path, "c", "d")]
    assert pi_kit.edit("file", "a", "b").args == {"path": path, "edits": edits[:1]}


def test_guard_protects_what_can_switch_the_extension_off(pi_kit):
    names = ["extensions/hookstead.js", "extensions/.ignore", "settings.json", "npm/x/index.js"]
    paths = [f"{folder}/{name}" for folder in ("~/agent", "~/.pi/agent", ".pi") for name in names]
    pi_kit.load("guard")

    answers = {path: pi_kit.call("write", {"path": f"@{path}", "content": ""}) for path in paths}
    answers["trust"] = pi_kit.shell("echo {} > ~/.pi/agent/trust.json")
    answers["folder"] = pi_kit.shell("mv ~/.pi/agent ~/.pi/old")
    answers["workdir"] = pi_kit.call("bash", {"command": "rm .pi/settings.json", "workdir": "a"})

    assert [name for name, seen in answers.items() if "protect-settings" not in seen.reason] == []
    assert pi_kit.write(".pi/prompts/review.md", "Review it.").decision is None


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"agent/extensions/.gitignore": "*.js"}, ".gitignore hides hookstead.js"),
        ({"agent/extensions/index.ts": ""}, "loads only index.ts"),
        (
            {
                "agent/extensions/package.json": {"pi": {"extensions": ["./a.js"]}},
                "agent/extensions/a.js": "",
            },
            "loads only a.js",
        ),
        ({"agent/settings.json": {"extensions": ["-extensions/hookstead.js"]}}, "pi config"),
        ({"agent/settings.json": {"extensions": ["!hook*"]}}, "pi config"),
        ({"project/.pi/settings.json": {"extensions": [f"~/{OURS}", f"-HOME/{OURS}"]}}, "project/"),
    ],
)
def test_doctor_is_told_what_makes_pi_skip_the_extension(root, files, words):
    write(root, files)

    [problem] = problems("user")

    assert words in problem
    assert not PI.settings.is_expected_after_install(problem)


@pytest.mark.parametrize(
    "files",
    [
        {"agent/extensions/.gitignore": "node_modules", "agent/extensions/package.json": {}},
        {"agent/settings.json": {"extensions": ["!*", "+./extensions/hookstead.js"]}},
        {"agent/settings.json": {"extensions": ["-builtin:mcp", 7, ""]}},
        {"agent/settings.json": "no JSON"},
        {"project/.pi/settings.json": {"extensions": ["!*"]}},
    ],
)
def test_other_settings_are_no_problem(root, files):
    write(root, files)

    assert problems("user") == []


@pytest.mark.parametrize(
    ("decisions", "default", "is_trusted"),
    [
        ({}, "ask", False),
        ({}, "always", True),
        ({"HOME": True}, "never", True),
        ({"HOME": True, "HOME/project": False}, "always", False),
    ],
)
def test_a_projects_extension_needs_pis_trust(root, decisions, default, is_trusted):
    settings = {"defaultProjectTrust": default}
    write(root, {"agent/trust.json": decisions, "agent/settings.json": settings})

    assert [*map(PI.settings.is_expected_after_install, problems("project"))] == [True] * (
        not is_trusted
    )


def test_a_file_of_the_users_is_not_replaced(root):
    write(root, {OURS: "export default () => {};"})
    wanted = Installation(scope="user", path=root / OURS, root=root, command=["hook"], events={})

    with pytest.raises(InvalidError, match="not written by hookstead"):
        list(PI.settings.plan(wanted))
