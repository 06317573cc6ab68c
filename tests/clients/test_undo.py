"""Undo, after the real Claude Code has run a script."""

from harness import ClaudeCode, only

from support.checkpoints import LOST_WORK, sh, tree


@only(ClaudeCode)
def test_what_a_script_has_deleted_comes_back_exactly(client, model, user):
    user.configure("[plugins.checkpoint]\n")
    user.run("install", client.name)
    sh(LOST_WORK, client.project)
    before = tree(client.project / "work")
    model.play(client.shell("sh tidy.sh"), client.shell("hookstead undo --yes"), "Finished.")

    client.run("Tidy up.")

    assert "Only a person may" in model.requests[-1]
    assert not (client.project / "work").exists()
    assert "sh tidy.sh" in user.run("checkpoints")
    user.run("undo", "--yes")
    assert tree(client.project / "work") == before
    client.run("Go on.", resume=True)
    assert "Put back as they were before: work/, work/a.txt" in model.requests[-1]
