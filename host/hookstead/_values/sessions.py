"""Who is calling, and how a turn ended."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Literal

from attrs import field, frozen

from .calls import Approval
from .models import ToolSpec, Usage

TurnStatus = Literal["completed", "blocked", "waiting", "stopped", "failed"]


@frozen(kw_only=True)
class Session:
    """The conversation that a hook or a tool is called for."""

    id: str
    """The id of the thread that records this session."""
    agent: str
    cwd: str
    runtime: str = "hookstead"
    """`hookstead`, the name of a client, or the name that an app gave to `Host.session`."""
    parent: str | None = None
    """For a sub-agent, the session that started it."""
    project: str | None = None
    """The root of the project around `cwd`, if the user trusts it and its clients' hooks."""
    projects: tuple[str, ...] = ()
    """The roots of all the trusted projects around `cwd`, the innermost first."""
    is_local: bool = True
    """Its calls really run, on this machine. Not in `try` or `replay`, or at a central daemon."""
    environ: Mapping[str, str] = field(factory=lambda: os.environ, repr=False, eq=False)
    """The caller's environment, for the commands that a plugin runs. It is never stored."""
    mask: Callable[[str], str] = field(default=str, repr=False, eq=False)
    """Applies the plugins' masks to a text, for a plugin that writes files of its own."""


@frozen(kw_only=True)
class TurnInfo:
    """A thread's running turn, or else its latest. What is not known is `None`."""

    id: str | None = None
    model: str | None = None
    permission_mode: str | None = None
    """`default`, `bypassPermissions` if confirmations are skipped, or a client's own word."""


@frozen(kw_only=True)
class TurnResult:
    """How a turn ended. Unless it completed, `text` says why not."""

    thread: str
    status: TurnStatus
    text: str
    output: Any = None
    """The answer as an instance of the agent's output type, if it has one."""
    usage: Usage = Usage()
    approvals: tuple[Approval, ...] = ()
    """What a waiting turn waits for."""


@frozen(kw_only=True)
class Review:
    """What the plugins have made of a prompt, a model call or an answer in an app's session."""

    decision: Literal["deny", "retry"] | None = None
    """`deny` ends the turn. `retry` sends the model back, with `reason` as its feedback."""
    reason: str = ""
    text: str = ""
    """The prompt or the reply, as the plugins have left it."""
    instructions: tuple[str, ...] = ()
    """To add to the model's own."""

    @property
    def allowed(self) -> bool:
        """Whether to go on as planned."""
        return self.decision is None


@frozen(kw_only=True)
class Additions:
    """What the plugins add to an agent that has instructions and tools of its own."""

    instructions: tuple[str, ...] = ()
    tools: tuple[ToolSpec, ...] = ()


@frozen(kw_only=True)
class Effect:
    """A scheduled effect that has not ended. `due` is in seconds since the epoch."""

    id: str
    name: str
    args: Mapping[str, Any]
    due: float
