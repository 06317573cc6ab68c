"""A hook host for AI agents: write a hook once, and every agent obeys it.

These names are the public API, with the modules `adapters`, `client`, `events`, `files`,
`integrations`, `process`, `providers`, `proxies`, `shell` and `testing`.
"""

from typing import TYPE_CHECKING

from . import events as events
from ._authoring.agents import Agent
from ._authoring.capabilities import Capability, capability
from ._authoring.cli_commands import CliCommand
from ._authoring.tools import Tool, tool
from ._hooks.specs import hookimpl, hookspec
from ._runtime.thread_state import Execution, ThreadState
from ._values.answers import (
    Allow,
    Amend,
    Ask,
    Compaction,
    Decision,
    Deny,
    Patch,
    Rewrite,
    TurnDecision,
)
from ._values.calls import Approval, ToolCall, ToolResult
from ._values.edits import Edit
from ._values.errors import (
    ContextOverflowError,
    HooksteadError,
    InvalidError,
    ModelError,
    NotFoundError,
    StoreError,
    ToolError,
)
from ._values.events import Event
from ._values.images import Image
from ._values.logger import Logger
from ._values.messages import Message, MessagePage
from ._values.models import Model, ModelReply, ModelRequest, ToolSpec, Usage
from ._values.permits import Permit
from ._values.sessions import Additions, Effect, Review, Session, TurnInfo, TurnResult

if TYPE_CHECKING:
    from ._runtime.external_session import BlockingSession, ExternalSession
    from ._runtime.host import Host
else:

    def __getattr__(name: str) -> object:
        # The engine, the stores and the runtime are half of the import, and a plugin needs none.
        if name not in ("Host", "ExternalSession", "BlockingSession"):
            raise AttributeError(f"module 'hookstead' has no attribute {name!r}")
        from ._runtime import external_session, host

        return getattr(host if name == "Host" else external_session, name)


__all__ = [
    "Additions",
    "Agent",
    "Allow",
    "Amend",
    "Approval",
    "Ask",
    "BlockingSession",
    "Capability",
    "CliCommand",
    "Compaction",
    "ContextOverflowError",
    "Decision",
    "Deny",
    "Edit",
    "Effect",
    "Event",
    "Execution",
    "ExternalSession",
    "HooksteadError",
    "Host",
    "Image",
    "InvalidError",
    "Logger",
    "Message",
    "MessagePage",
    "Model",
    "ModelError",
    "ModelReply",
    "ModelRequest",
    "NotFoundError",
    "Patch",
    "Permit",
    "Review",
    "Rewrite",
    "Session",
    "StoreError",
    "ThreadState",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "ToolSpec",
    "TurnDecision",
    "TurnInfo",
    "TurnResult",
    "Usage",
    "capability",
    "hookimpl",
    "hookspec",
    "tool",
]


def __dir__() -> list[str]:
    """Include the names that load at first use, or `help` and `pydoc` would leave them out."""
    return sorted({*globals(), *__all__})
