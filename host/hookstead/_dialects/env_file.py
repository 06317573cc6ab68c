"""Getting `shell.env` variables into Claude Code's shell, which takes them only from a file."""

import contextlib
import shlex
from collections.abc import Mapping
from pathlib import Path

from .._values.files import write_atomically
from .._values.ids import digest
from .exchange import HookRequest, HookResponse


def pass_variables(
    folder: Path, occasion: HookRequest, ruling: HookResponse, environ: Mapping[str, str]
) -> None:
    """Claude Code caches its env file, so that only sources ours, which is kept current."""
    if ruling.env is None and occasion.moment not in ("start", "end"):
        return
    ours = folder / digest(occasion.session[0])
    if occasion.moment == "end":
        ours.unlink(missing_ok=True)
    if occasion.name == "SessionStart" and (theirs := environ.get("CLAUDE_ENV_FILE")):
        line = "if [ -f {0} ]; then . {0}; fi\n".format(shlex.quote(str(ours)))
        with contextlib.suppress(OSError), Path(theirs).open("a+") as file:
            file.seek(0)
            file.write("" if line in file.read() else line)
    if ruling.env:
        usable = {k: v for k, v in ruling.env.items() if k.isascii() and k.isidentifier()}
        write_atomically(ours, "".join(f"export {k}={shlex.quote(v)}\n" for k, v in usable.items()))
    elif ruling.env is not None:
        ours.unlink(missing_ok=True)
