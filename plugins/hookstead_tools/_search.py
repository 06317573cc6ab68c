"""The `search` tool."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

from hookstead import Session, ToolCall, ToolError, tool
from hookstead.process import run

from ._settings import Settings

_SCANNER = Path(__file__).with_name("_scanner.py")


@tool(kind="search", paths="path", idempotent=True)
async def search(
    pattern: Annotated[str, "A Python regular expression. Start it with (?i) to ignore case."],
    path: Annotated[str, "A file or a folder."] = ".",
    glob: Annotated[str | None, "Only files that match, such as *.py or src/**/*.ts."] = None,
    *,
    call: ToolCall,
    session: Session,
    settings: Settings,
) -> str:
    """Return matching lines as path:line:text. Ignored, hidden and binary files are skipped."""
    query = {
        "pattern": pattern,
        "root": call.paths[0] if call.paths else session.cwd,
        "glob": glob,
        "cwd": session.cwd,
        "remaining": settings.max_output,
        "seconds": settings.search_timeout,
    }
    # A match holds the GIL and cannot be interrupted, so only a process can be given a deadline.
    finished = await run(
        [sys.executable, "-P", str(_SCANNER)],
        cwd=_SCANNER.parent,
        env=os.environ,
        stdin=json.dumps(query).encode(),
        timeout=settings.search_timeout,
        merge_stderr=False,
        max_bytes=settings.max_output * 5,
    )
    if finished.timed_out:
        raise ToolError(
            f"{finished.stdout}The search was stopped after {settings.search_timeout:g} s. "
            "Use a simpler pattern, or a narrower path or glob."
        )
    if not finished.ok:
        raise ToolError(finished.stderr.strip() or f"The search died (status {finished.status}).")
    return finished.stdout or "No matches."
