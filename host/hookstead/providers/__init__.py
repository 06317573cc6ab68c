"""The base of a model provider that speaks HTTP.

Subclass `HTTPModel` for the request, `ReplyReader` for the response, and `ProviderSettings` for the
plugin's `Settings`. A `Model` that goes through an SDK can use `chat_history` and `with_retries`
by themselves.
"""

import importlib
from typing import TYPE_CHECKING

from ._settings import ProviderSettings

if TYPE_CHECKING:
    from ._errors import Rejection, TransientError
    from ._history import ChatMessage, chat_history
    from ._model import HTTPModel
    from ._reader import ReplyReader, fix_surrogates, json_field, parse_tool_call, token_counts
    from ._retries import with_retries
    from ._too_long import is_too_long
else:
    _MODULES = {
        "._errors": ("Rejection", "TransientError"),
        "._history": ("ChatMessage", "chat_history"),
        "._model": ("HTTPModel",),
        "._reader": (
            "ReplyReader",
            "fix_surrogates",
            "json_field",
            "parse_tool_call",
            "token_counts",
        ),
        "._retries": ("with_retries",),
        "._too_long": ("is_too_long",),
    }

    def __getattr__(name: str) -> object:
        # Every start of the command line imports the settings. The rest is loaded at first use.
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(module, __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "ChatMessage",
    "HTTPModel",
    "ProviderSettings",
    "Rejection",
    "ReplyReader",
    "TransientError",
    "chat_history",
    "fix_surrogates",
    "is_too_long",
    "json_field",
    "parse_tool_call",
    "token_counts",
    "with_retries",
]


def __dir__() -> list[str]:
    """Include the names that load at first use, or `help` and `pydoc` would leave them out."""
    return sorted({*globals(), *__all__})
