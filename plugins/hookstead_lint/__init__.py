"""After an edit, run a checker on the file and hand its findings to the model.

The default checkers take only the files that no pattern of yours matches. They run none of a
project's code, so they need no trust. Ruff runs with fixing off, whatever its config says.
"""

import time
from pathlib import Path

from hookstead import Amend, Session, ThreadState, ToolCall, ToolResult, hookimpl
from hookstead.process import StartError, run

from ._checkers import checkers_for, folder_for, problems
from ._settings import MAX_TIME_LIMIT, Settings

__all__ = ["Settings", "tool_execute_after"]

HOOK_TIMEOUT = MAX_TIME_LIMIT + 30  # Above time_limit: a hook's timeout withholds the result.


@hookimpl
def plugin_check(session: Session, settings: Settings) -> list[str]:
    return problems(session, settings)


@hookimpl
async def tool_execute_after(
    call: ToolCall, result: ToolResult, session: Session, thread: ThreadState, settings: Settings
) -> Amend | None:
    if call.kind not in ("write", "edit") or result.status != "success":
        return None

    deadline = time.monotonic() + settings.time_limit
    checks = [
        (checker, file)
        for file in map(Path, dict.fromkeys(call.paths))
        for checker in checkers_for(file, session, thread, settings)
    ]
    reports: list[str] = []
    remaining = settings.max_output
    for checker, file in checks:
        if remaining <= 0:
            reports.append("The other files were not checked.")
            break
        try:
            finished = await run(
                [*checker, str(file)],  # The path is absolute, so it is never read as an option.
                cwd=folder_for(session, settings),
                env=session.environ,
                extra_env={"NO_COLOR": "1"},
                timeout=deadline - time.monotonic(),
                max_bytes=remaining,
            )
        except StartError as error:
            advice = "Install it, or change [plugins.lint.checkers]."
            thread.notify(f"lint: {error} {advice}", problem=True)
            continue
        if finished.timed_out:
            advice = "Raise time_limit in [plugins.lint]."
            thread.notify(
                f"lint stopped {checker[0]!r}, which was too slow. {advice}", problem=True
            )
            break
        if not finished.ok:
            findings = finished.stdout.strip() or f"Exit status {finished.status}, with no output."
            reports.append(f"{checker[0]} found problems in {file}:\n{findings}")
            remaining -= len(reports[-1])
    return Amend(context="\n\n".join(reports)) if reports else None
