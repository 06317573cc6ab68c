"""The `[plugins.memory]` table."""

from attrs import field, frozen
from attrs.validators import ge, le


@frozen(kw_only=True)
class Settings:
    transcripts: bool = True
    """Save each conversation. The files are not rotated; deleting a thread deletes its file."""
    max_pins: int = field(default=50, validator=[ge(1), le(500)])
    """How many notes one conversation can have. A further note is refused, and you are told."""
    max_pin_chars: int = field(default=1_000, validator=[ge(1), le(5_000)])
    """How many characters one note can have. A longer note is refused, and you are told."""
