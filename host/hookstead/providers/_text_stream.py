"""Showing a reply as it arrives, though it may take several attempts."""

import io
from collections.abc import Callable


class TextStream:
    """Streams the text of several attempts, leaving out what a retry only repeats."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._shown = io.StringIO()

    def restart(self) -> Callable[[str], None]:
        self._shown.seek(0)
        return self._show

    def _show(self, piece: str) -> None:
        start = self._shown.tell()
        repeated = self._shown.read(len(piece))
        if piece.startswith(repeated):
            unseen = piece[len(repeated) :]
        else:
            # What was shown cannot be taken back, so the new wording gets its own paragraph.
            unseen = f"\n\n{self._shown.getvalue()[:start]}{piece}"
            self._shown.truncate(start)
        self._shown.seek(start)
        self._shown.write(piece)
        if unseen:
            self._on_text(unseen)
