"""Telling an agent what the person has undone since its last turn."""

import contextlib
from pathlib import Path

from ._display import escaped, join_names, name
from ._history import History
from ._projects import DATABASE, find_root, store_of

_MAX_PATHS = 30


def briefing(home: Path, cwd: str, since: float | None) -> str:
    """Return the text for the agent, if any. It takes no lock, so a prompt never waits."""
    steps = []
    # A store that cannot be read is reported at the first call that needs it.
    with contextlib.suppress(Exception):
        root = find_root(home, cwd)
        if (database := store_of(home, root) / DATABASE).exists():
            with contextlib.closing(History(database)) as history:
                undos = history.undos_since(since)
                steps = [step for undo in undos for step in history.changes_of(undo)]
    if not steps:
        return ""

    latest = {step.path: step for step in steps}.values()
    lines = [f"The user has run `hookstead undo` in {root}, which took back changes to files."]
    for label, is_there in (("Put back as they were before", True), ("Deleted", False)):
        found = [step for step in latest if bool(step.after) == is_there]
        if names := [escaped(name(step.path, is_folder=step.is_folder)) for step in found]:
            lines.append(f"{label}: {join_names(names, _MAX_PATHS)}.")
    lines.append("Read these files again before you rely on them. Do not redo the changes unasked.")
    return "\n".join(lines)
