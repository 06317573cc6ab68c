"""Asking git for the status, without letting the repository's config run a program."""

from hookstead import HooksteadError, Session
from hookstead.process import ProcessResult, StartError, run

from ._errors import AbsentError

_TIMEOUT = 5
_ADVICE = "To go without the status, set git = false in [plugins.context]."

_CONFIG_OVERRIDES = ("core.fsmonitor=", "core.hooksPath=/dev/null", "core.quotePath=false")
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",  # Do not write the index, or race the agent for its lock.
    "GIT_ALLOW_PROTOCOL": "none",  # A partial clone would fetch, by a command of its own choice.
    "LC_ALL": "C",
}


async def describe_repository(session: Session, max_changes: int) -> str:
    overrides = [*_CONFIG_OVERRIDES, *(f"{key}=" for key in await _filter_keys(session))]
    status = await _git(
        session,
        *(word for override in overrides for word in ("-c", override)),
        # Looking inside a submodule would use its config, whose filters are not switched off.
        *("status", "--porcelain", "--branch", "--ignore-submodules=dirty"),
    )
    if not status.ok:
        cause = status.stderr.strip().partition("\n")[0].removeprefix("fatal: ")
        kind = AbsentError if cause.startswith("not a git repository") else HooksteadError
        raise kind(f"git has no status for {session.cwd}: {cause!r}. {_ADVICE}")

    branch, *changes = status.stdout.rstrip("\n").split("\n")
    lines = [f"Git branch: {branch.removeprefix('## ')}"]
    lines += ["Git status, as this turn starts:" if changes else "Git status: clean"]
    lines += changes[:max_changes]
    if (more := len(changes) - max_changes) > 0:
        lines += [f"[and {'many' if status.truncated else more} more]"]
    return "\n".join(lines)


async def _filter_keys(session: Session) -> list[str]:
    """Return the config keys of content filters, which `git status` runs on touched files."""
    found = await _git(session, "config", "--null", "--name-only", "--get-regexp", r"^filter\.")
    # `-c` cannot spell a key that has `=` in it, or one whose bytes were lost in decoding.
    if found.truncated or {"=", "\ufffd"} & set(found.stdout):
        raise HooksteadError(f"git's config has a filter that cannot be switched off. {_ADVICE}")
    return found.stdout.split("\0")[:-1]


async def _git(session: Session, *args: str) -> ProcessResult:
    # With GIT_CONFIG set, `git config` would list another file than the ones `git status` obeys.
    env = {name: value for name, value in session.environ.items() if name != "GIT_CONFIG"}
    try:
        finished = await run(
            ["git", *args],
            cwd=session.cwd,
            env=env,
            extra_env=_ENVIRONMENT,
            timeout=_TIMEOUT,
            merge_stderr=False,
            max_bytes=500_000,
        )
    except StartError as error:
        raise HooksteadError(f"{error} {_ADVICE}") from None
    if finished.timed_out:
        raise HooksteadError(f"git took over {_TIMEOUT} s in {session.cwd}. {_ADVICE}")
    return finished
