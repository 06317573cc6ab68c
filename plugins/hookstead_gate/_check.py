"""Running the check, and telling a failed one from one that could not run."""

from hookstead import Session, ThreadState
from hookstead.process import StartError, missing_program, run

from ._settings import Settings

_NOT_RUNNABLE = (126, 127)
"""A shell's statuses for a program that is not executable, or not there."""

_ADVICE = "Install it, or change command in [plugins.gate]."


def folder_for(session: Session, settings: Settings) -> str:
    return settings.root or next(iter(session.projects), session.cwd)


def obstacle(session: Session, settings: Settings) -> str | None:
    """Return why config keeps the check from running in a session's folder."""
    if not settings.command:
        return "gate has no check to run. Set command in [plugins.gate]."
    if not (session.projects or settings.run_untrusted):
        return (
            f"gate skipped `{settings.shown_command}` in {session.cwd}: the project is not "
            "trusted. Run `hookstead trust` beside its hookstead.toml, or set run_untrusted = true "
            "in [plugins.gate]."
        )
    return None


def problems(session: Session, settings: Settings) -> list[str]:
    if problem := obstacle(session, settings):
        return [problem]
    folder = folder_for(session, settings)
    program = missing_program(settings.command, cwd=folder, env=session.environ)
    return [f"gate cannot find {program!r}. {_ADVICE}"] if program else []


async def run_check(session: Session, thread: ThreadState, settings: Settings) -> str | None:
    """Return a failure's text for the model. If the check cannot run, tell the person instead."""
    check = f"`{settings.shown_command}`"
    if problem := obstacle(session, settings):
        thread.notify(problem, problem=True)
        return None

    try:
        finished = await run(
            settings.command,
            cwd=folder_for(session, settings),
            env=session.environ,
            extra_env={"NO_COLOR": "1"},
            timeout=settings.time_limit,
            max_bytes=settings.max_output,
        )
    except StartError as error:
        thread.notify(f"gate skipped its check. {error} {_ADVICE}", problem=True)
        return None
    if finished.ok:
        return None
    if finished.timed_out:
        outcome = f"was stopped after {settings.time_limit:g} s"
    elif finished.status in _NOT_RUNNABLE:
        cause = "it needs a program that cannot be run"
        thread.notify(f"gate skipped {check}: {cause}. {_ADVICE}", problem=True)
        return None
    else:
        outcome = f"failed with exit status {finished.status}"
    return f"The check {check} {outcome}.\n{finished.stdout}".rstrip()
