"""The type of the `log` argument."""

from typing import Any, Protocol


class Logger(Protocol):
    """A hook's `log` argument: a structlog logger, bound to the plugin and the session.

    Each method takes a short message and any fields, as in `log.info("denied", tool=call.name)`.
    All that it writes is masked.
    """

    def debug(self, event: str, /, **fields: Any) -> None:
        """Log a detail that helps to find a fault."""

    def info(self, event: str, /, **fields: Any) -> None:
        """Log something that happened as it should."""

    def warning(self, event: str, /, **fields: Any) -> None:
        """Log a problem that the plugin can work around."""

    def error(self, event: str, /, **fields: Any) -> None:
        """Log a problem that kept the plugin from doing something."""

    def exception(self, event: str, /, **fields: Any) -> None:
        """Log an error, with the traceback of the exception that is being handled."""

    def bind(self, **fields: Any) -> "Logger":
        """Return a logger that adds these fields to each line."""
