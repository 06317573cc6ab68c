"""`hookstead trust`, as a person uses it."""

import hashlib

import pytest

from support.daemon import command
from support.terminal import CTRL_D, Terminal, output


@pytest.fixture
def rule(judge, project):
    """Write the project's plugin, which denies with this reason."""
    return lambda why: judge("local", f"Deny({why!r})", folder=project / ".hookstead/plugins")


def test_diff_shows_a_change_and_trusts_nothing(rule):
    rule("Old.")
    output("trust")
    rule("New.")

    assert "-    return Deny('Old.')\n+    return Deny('New.')" in output("trust", "--diff")
    assert "deny: Old." in output("try", "true")


@pytest.mark.parametrize(
    ("keys", "status", "in_force"), [("y\n", 0, "New."), ("\n", 1, "Old."), (CTRL_D, 1, "Old.")]
)
def test_at_a_terminal_a_change_needs_a_yes(rule, keys, status, in_force):
    rule("Old.")
    output("trust")
    rule("New.")

    with Terminal("trust") as terminal:
        terminal.expect("+    return Deny('New.')")
        terminal.expect("[y/N]")
        terminal.type(keys)
        assert terminal.wait() == status

    assert f"deny: {in_force}" in output("try", "true")


def test_a_worktree_shares_its_repositorys_trust_and_can_end_it(rule, git, tmp_path):
    rule("Ours.")
    git("add", ".")
    git("commit", "-qm", "First")
    git("worktree", "add", "-q", str(tmp_path / "tree"))
    output("trust")

    assert "deny: Ours." in output("try", "true", cwd=tmp_path / "tree")
    assert "and its worktrees" in output("trust", "--revoke", cwd=tmp_path / "tree")
    assert "is not trusted" in command("status").stdout


def test_a_record_of_format_1_counts_and_outlasts_a_later_edit(rule, project, home):
    rule("Old.")
    file = project / ".hookstead/plugins/local.py"
    sha, root = hashlib.sha256(file.read_bytes()).hexdigest(), str(project)
    record = home / "trust" / hashlib.sha256(root.encode()).hexdigest()[:32]
    record.parent.mkdir(parents=True)
    record.write_text(f"{root!a}\n{sha} {str(file)!a}\n\n{root!a}\n\n")
    assert command("plugins").stderr == ""  # This load keeps a copy.

    rule("New.")

    assert "deny: Old." in output("try", "true")
