"""The masks for the daemon's log, as plugins load, change and fail."""

import threading

from ..._plugins.cache import PluginCache
from ..._values.masking import Mask, withhold

POLL_SECONDS = 0.05
"""Seconds between looks at text that is being held back."""

LOAD_SECONDS = 5.0
"""How long text waits for plugins that are loading, whose masks it may need."""


class LogMasks:
    """Any thread may use it."""

    def __init__(self) -> None:
        self.plugins: PluginCache | None = None
        self._local = threading.local()

    @property
    def are_known(self) -> bool:
        return self.plugins is not None

    @property
    def are_loading(self) -> bool:
        try:
            return self.plugins is None or self.plugins.is_loading
        except RuntimeError:  # The event loop is adding a project just now.
            return True

    @property
    def are_running(self) -> bool:
        """Whether the caller is a mask. What that prints would have to be masked, without end."""
        return bool(getattr(self._local, "is_masking", False))

    def current(self) -> Mask:
        if self.plugins is None or any(each.mask_or_none is withhold for each in self.plugins):
            return withhold
        return self.available

    def available(self, text: str) -> str:
        """Apply the masks that there are, even if some are missing."""
        self._local.is_masking = True
        try:
            return self.plugins.mask(text) if self.plugins else text
        finally:
            self._local.is_masking = False
