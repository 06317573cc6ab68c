"""The `[plugins.checkpoint]` table."""

from attrs import Attribute, field, frozen
from attrs.validators import ge, gt, le

MAX_TIME_LIMIT = 300


def _check_patterns(_: object, __: "Attribute[tuple[str, ...]]", patterns: tuple[str, ...]) -> None:
    """Refuse the forms that would match less than they seem to, and so keep nothing."""
    for pattern in patterns:
        if (
            "**" in pattern
            or pattern.startswith(("!", "~/"))
            or {".", ".."} & {*pattern.split("/")}
        ):
            raise ValueError(
                f"keep cannot use {pattern!r}. Write a name, such as '.env', to match in any "
                "folder, or a path from the project's root, such as '/.env' or 'build/config.*'."
            )


@frozen(kw_only=True)
class Settings:
    keep: tuple[str, ...] = field(
        default=(), validator=_check_patterns, metadata={"hookstead": "restricts"}
    )
    """Patterns for ignored files that are to be kept all the same.

    A pattern with a `/` starts at the project's root. One without matches a name in any folder that
    is kept. `**`, `./` and `!` are refused. The lists of all config files add up.
    """
    deny_unrecorded: bool = False
    """Deny a call if the files cannot be recorded before it.

    That happens if git is missing, the disk is full, a limit is passed, or the project's folder
    holds your whole home. By default you are told, and the call goes on.
    """
    max_file_bytes: int = field(default=20_000_000, validator=ge(1))
    """A larger file is not kept."""
    max_files: int = field(default=100_000, validator=ge(1))
    """A project with more files and folders is not recorded."""
    max_bytes: int = field(default=2_000_000_000, validator=ge(1))
    """Bytes for one project's store. Past it the oldest turns go, but no unfinished undo."""
    max_days: float = field(default=14.0, validator=[gt(0), le(36_500)])
    """Older turns are dropped, and so is the store of a project that was unused for as long."""
    time_limit: float = field(default=60.0, validator=[gt(0), le(MAX_TIME_LIMIT)])
    """Seconds that a call waits for a snapshot, up to 300.

    After that, calls go unrecorded until the snapshot is done.
    """

    @property
    def max_seconds(self) -> float:
        return self.max_days * 86_400
