"""The `[plugins.gate]` table."""

import shlex

from attrs import field, frozen
from attrs.validators import ge, gt, le

MAX_TIME_LIMIT = 3600


@frozen(kw_only=True)
class Settings:
    command: str | tuple[str, ...] = ""
    """The check: a string for the shell, or a list of arguments.

    It runs with the caller's environment, in the root of the project that sets it, or else in the
    innermost trusted project.
    """
    root: str | None = field(default=None, metadata={"hookstead": "root", "of": "command"})
    """The project that set `command`. The host fills it in."""
    run_untrusted: bool = False
    """Run the check outside trusted projects too, though it runs the project's code."""
    retries: int = field(default=2, validator=[ge(0), le(100)])
    """How often one turn is sent back. Retries that other plugins ask for count too."""
    block: bool = False
    """End the turn as `blocked` if the check fails after the last retry. A client ignores this."""
    only_after_changes: bool = False
    """Skip the check if the agent has only read, searched or fetched since the last one."""
    time_limit: float = field(default=300.0, validator=[gt(0), le(MAX_TIME_LIMIT)])
    """Seconds for the check, up to 3,600. A check that takes longer has failed."""
    max_output: int = field(default=8_000, validator=[ge(100), le(1_000_000)])
    """How many bytes of output the model gets, from its start and its end."""

    @property
    def shown_command(self) -> str:
        return self.command if isinstance(self.command, str) else shlex.join(self.command)
