"""Ending a hook that does not return. Python can only raise an exception inside it."""


class HookInterrupt(BaseException):
    """Raised inside plugin code. As with `KeyboardInterrupt`, `except Exception` lets it pass."""
