"""Running the check, and telling a failed one from one that could not run."""

from hookstead import Logger, Session
from hookstead.process import StartError, run

from ._settings import Settings

_NOT_RUNNABLE = (126, 127)
"""A shell's statuses for a program that is not executable, or not there."""

_ADVICE = "Install it, or change command in [plugins.gate]."


async def run_check(session: Session, settings: Settings, log: Logger) -> str | None:
    """Return a failure's text for the model. If the check cannot run, warn the user instead."""
    check = f"`{settings.shown_command}`"
    if not settings.command:
        log.warn_once("gate has no check to run. Set command in [plugins.gate].")
        return None
    if not (session.project or settings.run_untrusted):
        log.warn_once(
            f"gate skipped {check}: the project is not trusted. Run `hookstead trust` beside its "
            "hookstead.toml, or set run_untrusted = true in [plugins.gate]."
        )
        return None

    try:
        finished = await run(
            settings.command,
            cwd=session.project or session.cwd,
            env=session.environ,
            extra_env={"NO_COLOR": "1"},
            timeout=settings.time_limit,
            max_bytes=settings.max_output,
        )
    except StartError as error:
        log.warn_once(f"gate: {error} {_ADVICE}")
        return None
    if finished.ok:
        return None
    if finished.timed_out:
        outcome = f"was stopped after {settings.time_limit:g} s"
    elif finished.status in _NOT_RUNNABLE:
        log.warn_once(f"gate: {check} needs a program that cannot be run. {_ADVICE}")
        return None
    else:
        outcome = f"failed with exit status {finished.status}"
    return f"The check {check} {outcome}.\n{finished.stdout}".rstrip()
