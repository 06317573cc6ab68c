"""The file at `CLAUDE_ENV_FILE`, in which SessionStart hooks export variables."""

from hookstead import HooksteadError, process

from ._context import NativeContext
from ._replies import HookReply

SUFFIX = ".env.sh"

_ENV_BEFORE_AND_AFTER = r"""env -0; printf '\0'; . "$HOOK_ENV_FILE" >/dev/null; env -0"""


async def variables(ctx: NativeContext) -> list[HookReply]:
    """Return what the file changes in the session's environment."""
    file = ctx.file(SUFFIX)
    if not file.exists() or not file.stat().st_size:
        return []
    try:
        result = await process.run(
            _ENV_BEFORE_AND_AFTER,
            cwd=ctx.workdir,
            env=ctx.session.environ,
            extra_env={"HOOK_ENV_FILE": str(file)},
            timeout=10,
            merge_stderr=False,
            max_bytes=4_000_000,
        )
        if not result.ok or result.truncated:
            raise HooksteadError(f"the shell could not read it. {result.stderr[-500:]}")
    except HooksteadError as error:
        return [HookReply(hook=f"file {file}", failure=str(error))]
    before, _, after = result.stdout.partition("\0\0")
    changed = {*after.split("\0")} - {*before.split("\0"), ""}
    return [HookReply(hook=f"file {file}", variables=dict(line.split("=", 1) for line in changed))]
