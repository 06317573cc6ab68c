"""The `shell` tool."""

from collections.abc import Mapping
from typing import Annotated

from hookstead import Session, ToolError, tool
from hookstead.process import StartError, run

from ._settings import MAX_TIMEOUT, Settings


@tool(kind="shell", confirm=True)
async def shell(
    command: str,
    timeout: Annotated[float | None, "Seconds to wait before the command is killed."] = None,
    *,
    session: Session,
    settings: Settings,
    shell_env: Mapping[str, str],
) -> str:
    """Run a bash command in the working folder and return its output.

    Each call is a new shell with no input, so `cd` and variables do not carry over.
    """
    seconds = settings.shell_timeout if timeout is None else timeout
    if not 0 < seconds <= MAX_TIMEOUT:
        raise ToolError(f"timeout is in seconds, and must be over 0 and at most {MAX_TIMEOUT:,}.")
    try:
        finished = await run(
            command,
            cwd=session.cwd,
            env=session.environ,
            extra_env=shell_env,
            timeout=seconds,
            max_bytes=settings.max_output,
        )
    except StartError as error:
        raise ToolError(str(error)) from None
    if finished.ok:
        return finished.stdout

    footer = f"[exit status {finished.status}]"
    if finished.timed_out:
        footer = f"[timed out after {seconds:g} s and was killed; pass a longer timeout if need be]"
    raise ToolError("\n".join(filter(None, [finished.stdout.rstrip("\n"), footer])))
