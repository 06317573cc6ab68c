"""Undo, after an agent in a real framework has run a script."""

from pathlib import Path

from apps import app_in, shell

from support.checkpoints import LOST_WORK, sh, tree
from support.terminal import output


def test_what_a_script_has_deleted_comes_back_exactly(bench, model):
    def run(command: str) -> str:
        """Run a command."""
        sh(command)
        return "Ran."

    run.__name__ = "shell"
    (bench.home / "config.toml").write_text("[plugins.checkpoint]\n")
    sh(LOST_WORK)
    before = tree()
    app = app_in("pydantic_ai")(model, [run], host=bench.host())
    model.play(shell("sh tidy.sh"), "Finished.")

    app.run("Tidy up.")

    assert not Path("work").exists()
    output("undo", "--yes")
    assert tree() == before
    app.run("Go on.")
    assert "Put back as they were before: work/, work/a.txt" in model.requests[-1]
