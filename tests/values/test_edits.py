"""`call.edits`: each change to a file, from any runtime's write, edit or patch."""

import contextlib
import json

import pytest

from hookstead import Rewrite, ToolCall, hookimpl
from hookstead.adapters import Feature
from hookstead.testing import Kit
from support.payloads import ADAPTERS, RECORDED
from support.turns import hosting


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch\n"])


ADD = patch("*** Add File: b.txt", "+one")


def short(edits, root):
    return [(each.path.removeprefix(f"{root}/"), each.old, each.new) for each in edits]


class Spy:
    def __init__(self):
        self.before, self.after = [], []

    @hookimpl
    def tool_execute_before(self, call, session):
        self.before.append(short(call.edits, session.cwd))

    @hookimpl
    def tool_execute_after(self, call, session):
        self.after.append(short(call.edits, session.cwd))


@pytest.fixture
def sent(tmp_path):
    """Return the edits that hooks read in one of a client's own calls."""

    def send(client, name, args):
        with contextlib.closing(Kit(tmp_path / "kit", client)) as kit:
            kit.load(spy := Spy()).call(name, args)
        assert spy.after == spy.before
        return spy.before[0]

    return send


def edits(kind, project, paths=(), **args):
    return short(ToolCall("1", "tool", args, kind=kind, paths=paths).edits, project)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["*** Add File: a", "+one", "+", "++two"], [("a", "", "one\n\n+two\n")]),
        (["*** Add File: a"], [("a", "", "")]),
        (["*** Delete File: a"], [("a", "", "")]),
        (
            [
                "*** Update File: a",
                "@@ def f():",
                " same",
                "-1",
                "-2",
                "+3",
                " same",
                "+4",
                "@@",
                "-5",
            ],
            [("a", "1\n2", "3"), ("a", "", "4"), ("a", "5", "")],
        ),
        (["*** Update File: a", "@@", "+end", "*** End of File"], [("a", "", "end")]),
        (
            ["*** Update File: a", "*** Move to: sub/b", "@@", "-1", "+2"],
            [("a", "", ""), ("sub/b", "1", "2")],
        ),
        (
            [
                "*** Update File: a",
                "-1",
                "*** Delete File: ../b/../project/b",
                "*** Add File: /c",
                "+3",
            ],
            [("a", "1", ""), ("b", "", ""), ("/c", "", "3\n")],
        ),
        (["*** Add File: a", "+*** Delete File: b"], [("a", "", "*** Delete File: b\n")]),
        # Codex reads an indented header as a header, except inside an update.
        (
            ["  *** Add File: a", "+1", " *** Add File: b", "+2"],
            [("a", "", "1\n"), ("b", "", "2\n")],
        ),
        (["*** Update File: a", " *** Update File: b", " *** End Patch", "+1"], [("a", "", "1")]),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_patch_gives_each_run_of_changed_lines(project, lines, expected, newline):
    assert edits("edit", project, input=patch(*lines).replace("\n", newline)) == expected


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (f"apply_patch <<'EOF'\n{ADD}EOF", ["b.txt"]),
        (f"apply_patch '{ADD}'", ["b.txt"]),
        (f"""bash -lc "applypatch '{ADD}'" """, ["b.txt"]),
        (f"cat <<'EOF' | apply_patch\n{ADD}EOF", ["b.txt"]),
        (f"cd sub && apply_patch <<'EOF'\n{ADD}EOF", ["sub/b.txt"]),
        (f"apply_patch '{ADD}'; cd sub; apply_patch '{ADD}'; $NOT_SET", ["b.txt", "sub/b.txt"]),
        (f"apply_patch <<'EOF'\n{ADD}EOF\ncat <<EOF\n+two\nEOF", ["b.txt"]),
        (f"unheard-of <<'EOF' | apply_patch\n{ADD}EOF\ncat <<EOF\n+two\nEOF", ["b.txt"]),
        (f"cat > notes.md <<'EOF'\nGive apply_patch this:\n{ADD}EOF", []),
        ("echo one > b.txt", []),
    ],
)
def test_a_patch_in_a_shell_call_counts_where_it_would_be_applied(project, command, files):
    assert edits("shell", project, command=command) == [(file, "", "one\n") for file in files]


def replaced(kit, old):
    """Cursor has no tool for an edit. It writes the whole file."""
    return "" if kit.runtime == "cursor" else old


def test_a_file_whose_content_looks_like_a_patch_is_only_that_file(every_kit):
    every_kit.load(spy := Spy()).write("a.md", ADD)
    every_kit.edit("a.md", "old", ADD.strip())

    old = replaced(every_kit, "old")
    assert spy.before == spy.after == [[("a.md", "", ADD)], [("a.md", old, ADD.strip())]]


SEVERAL = [{"old_string": "1", "new_string": "2"}, {"old_string": "3", "new_string": ""}]


@pytest.mark.parametrize(
    ("client", "name", "args", "expected"),
    [
        ("claude-code", "MultiEdit", {"file_path": "a", "edits": SEVERAL}, [("1", "2"), ("3", "")]),
        (
            "opencode",
            "multiedit",
            {"filePath": "a", "edits": [{"filePath": "b", "oldString": "1", "newString": "2"}]},
            [("1", "2")],
        ),
        ("claude-code", "NotebookEdit", {"notebook_path": "a", "new_source": ADD}, [("", ADD)]),
        ("claude-code", "NotebookEdit", {"notebook_path": "a", "edit_mode": "delete"}, [("", "")]),
        ("claude-code", "Edit", {"file_path": "a", "old_string": 1, "edits": "2"}, [("", "")]),
        ("claude-code", "Read", {"file_path": "a", "content": "1"}, []),
    ],
)
def test_a_clients_other_tools(sent, client, name, args, expected):
    assert sent(client, name, args) == [("a", old, new) for old, new in expected]


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("write", {"filePath": "b.txt", "content": "one\n", "new": "x"}),
        ("write", {"filePath": "b.txt", "content": "one\n", "edits": [{}]}),
        ("edit", {"filePath": "b.txt", "oldString": "", "newString": "one\n", "content": "x"}),
        ("apply_patch", {"note": patch("*** Delete File: c"), "patchText": ADD, "path": "b.txt"}),
    ],
)
def test_an_argument_that_the_tool_does_not_have_hides_nothing(sent, name, args):
    assert ("b.txt", "", "one\n") in sent("opencode", name, args)


RECORDED_EDITS = {
    ("claude-code", "write"): [("new.txt", "", "one\n")],
    ("claude-code", "edit"): [("new.txt", "one", "two")],
    ("claude-code", "notebook-edit"): [("n.ipynb", "", "2")],
    ("codex", "apply-patch"): [
        ("new.txt", "", "one\n"),
        ("note.txt", "", ""),
        ("moved.txt", "RAW_NOTE", "two"),
    ],
    ("codex", "apply-patch-in-shell"): [("b.txt", "", "b\n")],
    ("codex", "shell-patch"): [("b.txt", "", "b\n")],
    ("opencode", "write"): [("new.txt", "", "one\n")],
    ("opencode", "edit"): [("new.txt", "one", "two")],
    ("opencode", "apply-patch"): [("new.txt", "", "one\n")],
}


@pytest.mark.parametrize("every_kit", RECORDED, indirect=True)
def test_every_recorded_call_has_just_its_edits(every_kit):
    client, found = every_kit.runtime, {}
    every_kit.load(spy := Spy())
    for name, payload in RECORDED[client].items():
        if name.startswith("pre-tool-"):
            text = json.dumps(payload).replace("/home/u/proj", str(every_kit.cwd))
            call = ADAPTERS[client].protocol.read(json.loads(text)).call
            every_kit.call(call.name, call.args)
            if spy.before[-1]:
                found[client, name.removeprefix("pre-tool-")] = spy.before[-1]

    assert found == {key: each for key, each in RECORDED_EDITS.items() if key[0] == client}


def test_a_rewritten_call_has_the_edits_that_would_be_made(every_kit, tmp_path, monkeypatch):
    class Rewriter:
        @hookimpl
        def tool_execute_before(self, call):
            return Rewrite(json.loads(json.dumps(call.args).replace("TWO", "2")))

    monkeypatch.chdir(tmp_path)
    every_kit.load(spy := Spy()).load(Rewriter()).edit("a", "1", "TWO")

    old = replaced(every_kit, "1")
    runs = every_kit.supports(Feature.REWRITE) and every_kit.runtime != "cursor"  # Only a command.
    assert spy.before == [[("a", old, "TWO")], [("a", old, "2")]]
    assert spy.after == [[("a", old, "2")]] * runs


@pytest.mark.parametrize(
    ("kind", "args", "paths", "expected"),
    [
        ("write", {"path": "a", "text": "1"}, [], [("a", "", "1")]),
        ("edit", {"file": "a", "old_str": "1", "new_str": ADD}, ["a"], [("a", "1", ADD)]),
        ("edit", {"input": ADD}, [], [("b.txt", "", "one\n")]),
        ("edit", {"input": ADD}, ["b.txt"], [("b.txt", "", "one\n")]),
        (
            "edit",
            {"edits": [{"path": "a", "old": "1", "new": "2"}, {"path": "b", "new": "3"}]},
            ["a", "b"],
            [("a", "1", "2"), ("b", "", "3")],
        ),
    ],
)
async def test_an_apps_call_is_read_in_its_sessions_folder(tmp_path, kind, args, paths, expected):
    call, spy = ToolCall("1", "change", args, kind=kind, paths=paths), Spy()

    async with hosting(plugins={"spy": spy}) as host, host.session("app", cwd=tmp_path) as session:
        permit = await session.before_tool(call)

    assert spy.before == [short(permit.call.edits, tmp_path)] == [expected]
