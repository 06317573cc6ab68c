"""A hook host for AI agents: write a hook once, and every agent obeys it.

These names, with `hookstead.events`, `hookstead.testing` and `hookstead.client`, are the whole
public API.
"""

from typing import TYPE_CHECKING

from . import events as events
from ._authoring.agents import Agent
from ._authoring.capabilities import Capability, capability
from ._authoring.tools import Tool, tool
from ._hooks.specs import hookimpl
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
from ._values.messages import Message, MessagePage
from ._values.models import Model, ModelReply, ModelRequest, ToolSpec, Usage
from ._values.sessions import Effect, Session, TurnResult

if TYPE_CHECKING:
    from ._runtime.host import Host
else:

    def __getattr__(name: str) -> object:
        # The engine, the stores and the runtime are half of the import, and a plugin needs none.
        if name != "Host":
            raise AttributeError(f"module 'hookstead' has no attribute {name!r}")
        from ._runtime.host import Host

        return Host


__all__ = [
    "Agent",
    "Allow",
    "Amend",
    "Approval",
    "Ask",
    "Capability",
    "Compaction",
    "ContextOverflowError",
    "Decision",
    "Deny",
    "Effect",
    "Event",
    "Execution",
    "HooksteadError",
    "Host",
    "InvalidError",
    "Message",
    "MessagePage",
    "Model",
    "ModelError",
    "ModelReply",
    "ModelRequest",
    "NotFoundError",
    "Patch",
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
    "TurnResult",
    "Usage",
    "capability",
    "hookimpl",
    "tool",
]
