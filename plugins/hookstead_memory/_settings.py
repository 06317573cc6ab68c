"""The `[plugins.memory]` table."""

from attrs import field, frozen
from attrs.validators import ge, le


@frozen(kw_only=True)
class Settings:
    transcripts: bool = True
    max_pins: int = field(default=50, validator=[ge(1), le(500)])
    max_pin_chars: int = field(default=1_000, validator=[ge(1), le(5_000)])
