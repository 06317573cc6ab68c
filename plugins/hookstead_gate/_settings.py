"""The `[plugins.gate]` table."""

import shlex

from attrs import field, frozen
from attrs.validators import ge, gt, le

MAX_TIME_LIMIT = 3600


@frozen(kw_only=True)
class Settings:
    command: str | tuple[str, ...] = ""
    """The check: a string for the shell, or a list of arguments."""
    root: str | None = field(default=None, metadata={"hookstead": "root", "of": "command"})
    """The project that set `command`. The host fills it in."""
    run_untrusted: bool = False
    """Run the check outside trusted projects too, though it runs the project's code."""
    retries: int = field(default=2, validator=[ge(0), le(100)])
    block: bool = False
    """Withhold the answer if the check still fails after the retries."""
    only_after_changes: bool = False
    time_limit: float = field(default=300.0, validator=[gt(0), le(MAX_TIME_LIMIT)])
    max_output: int = field(default=8_000, validator=[ge(100), le(1_000_000)])

    @property
    def shown_command(self) -> str:
        return self.command if isinstance(self.command, str) else shlex.join(self.command)
