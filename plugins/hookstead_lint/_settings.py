"""The `[plugins.lint]` table."""

import shlex
from collections.abc import Mapping

from attrs import field, frozen
from attrs.validators import ge, gt, le

MAX_TIME_LIMIT = 300


def split_command(command: str | tuple[str, ...]) -> tuple[str, ...]:
    """Split a checker as a shell would. No shell runs it, so none can misread a file's name."""
    return tuple(shlex.split(command)) if isinstance(command, str) else command


@frozen(kw_only=True)
class Settings:
    checkers: Mapping[str, str | tuple[str, ...]] = field(factory=dict)
    """Commands by file pattern, each a string or a list. Every one that matches runs.

    A pattern with a `/` is matched against the path from the project's root, and any other against
    the file's name. The file's absolute path is added as the last argument, and no shell is
    involved. A checker runs in the root of the project that sets `checkers`, or else in the
    innermost trusted project.
    """
    root: str | None = field(default=None, metadata={"hookstead": "root", "of": "checkers"})
    """The project that set `checkers`. The host fills it in."""
    run_untrusted: bool = False
    """Run `checkers` outside trusted projects too, though a checker may load a project's code."""
    time_limit: float = field(default=20.0, validator=[gt(0), le(MAX_TIME_LIMIT)])
    """Seconds for all the checks of one call, up to 300. A client's own timeout still applies."""
    max_output: int = field(default=8_000, validator=[ge(100), le(1_000_000)])
    """How many bytes of findings the model gets for one call."""

    @checkers.validator
    def _check_commands(self, _: object, checkers: Mapping[str, str | tuple[str, ...]]) -> None:
        for pattern, command in checkers.items():
            try:
                split_command(command)
            except ValueError as error:
                raise ValueError(f"checkers: cannot read that for {pattern!r}: {error}") from None
