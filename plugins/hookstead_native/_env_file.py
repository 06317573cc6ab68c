"""The file at `CLAUDE_ENV_FILE`, in which SessionStart hooks export variables."""

from hookstead import HooksteadError, process

from ._caller import Caller
from ._replies import Reply

SUFFIX = ".env.sh"

_LIST_SOURCE_LIST = r"""env -0; printf '\0'; . "$HOOK_ENV_FILE" >/dev/null; env -0"""


async def variables(caller: Caller) -> list[Reply]:
    """Return what the file changes in the caller's environment."""
    file = caller.file(SUFFIX)
    if not file.exists() or not file.stat().st_size:
        return []
    try:
        done = await process.run(
            _LIST_SOURCE_LIST,
            cwd=caller.session.cwd,
            env=caller.session.environ,
            extra_env={"HOOK_ENV_FILE": str(file)},
            timeout=10,
            merge_stderr=False,
            max_bytes=4_000_000,
        )
        if not done.ok or done.truncated:
            raise HooksteadError(f"the shell could not read it. {done.stderr[-500:]}")
    except HooksteadError as error:
        return [Reply(hook=f"file {file}", failure=str(error))]
    before, _, after = done.stdout.partition("\0\0")
    changed = {*after.split("\0")} - {*before.split("\0"), ""}
    return [Reply(hook=f"file {file}", variables=dict(line.split("=", 1) for line in changed))]
