"""The `[plugins.notify]` table."""

from typing import Literal
from urllib.parse import urlsplit

from attrs import field, frozen
from attrs.validators import gt, le


@frozen(kw_only=True)
class Settings:
    events: tuple[Literal["permission.asked", "turn.ended"], ...] = (
        "permission.asked",
        "turn.ended",
    )
    """Which of the two events to send."""
    webhook: str | None = field(default=None, repr=False)
    """An `http` or `https` URL. It is often a secret, so warnings name only its host."""
    desktop: bool | None = None
    """Show a desktop notice on the host's machine. Unset, it is on if there is no webhook."""
    details: bool = False
    """Also send the first 300 characters of the approval's prompt or the turn's answer."""
    time_limit: float = field(default=5.0, validator=[gt(0), le(12)])
    """Seconds for each delivery, up to 12."""

    @property
    def uses_desktop(self) -> bool:
        return self.webhook is None if self.desktop is None else self.desktop

    @webhook.validator
    def _is_a_url(self, _: object, webhook: str | None) -> None:
        if webhook is not None:
            url = urlsplit(webhook)
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError("webhook: expected a URL that starts with https:// or http://")
