"""The type of the `log` argument."""

from typing import Any, Protocol


class Logger(Protocol):
    """A structlog logger, bound to the plugin and the session. All that it writes is masked."""

    def debug(self, event: str, /, **fields: Any) -> None: ...

    def info(self, event: str, /, **fields: Any) -> None: ...

    def warning(self, event: str, /, **fields: Any) -> None: ...

    def error(self, event: str, /, **fields: Any) -> None: ...

    def exception(self, event: str, /, **fields: Any) -> None:
        """Log an error, with the traceback of the exception that is being handled."""

    def bind(self, **fields: Any) -> "Logger":
        """Return a logger that adds these fields to each line."""
