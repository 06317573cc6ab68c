"""The `[plugins.tools]` table."""

from attrs import field, frozen
from attrs.validators import ge, gt, le

MAX_TIMEOUT = 86_400


@frozen(kw_only=True)
class Settings:
    shell_timeout: float = field(default=120.0, validator=[gt(0), le(MAX_TIMEOUT)])
    """Seconds for a command whose call names no timeout, up to 86,400."""
    search_timeout: float = field(default=20.0, validator=[gt(0), le(3600)])
    """Seconds for a search."""
    max_output: int = field(default=50_000, validator=[ge(100), le(1_000_000)])
    """The size of one result: bytes of a command's output, characters of a read or a search.

    A command keeps the start and the end of its output. A read or a search says where it stopped.
    """
