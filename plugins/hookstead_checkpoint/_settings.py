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
    """Patterns for the ignored files that are to be kept all the same."""
    deny_unrecorded: bool = False
    """Deny a call before which the files could not be recorded."""
    max_file_bytes: int = field(default=20_000_000, validator=ge(1))
    max_files: int = field(default=100_000, validator=ge(1))
    max_bytes: int = field(default=2_000_000_000, validator=ge(1))
    """Of one project's store."""
    max_days: float = field(default=14.0, validator=[gt(0), le(36_500)])
    time_limit: float = field(default=60.0, validator=[gt(0), le(MAX_TIME_LIMIT)])
    """Seconds that a call waits for a snapshot."""

    @property
    def max_seconds(self) -> float:
        return self.max_days * 86_400
