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
    """The agent's name."""
    cwd: str
    """The folder that the agent works in."""
    runtime: str = "hookstead"
    """`hookstead`, the name of a client, or the name that an app gave to `Host.session`."""
    parent: str | None = None
    """For a sub-agent, the session that started it."""
    project: str | None = None
    """The first of `projects`, if the person also trusts its clients' hooks. Otherwise `None`."""
    projects: tuple[str, ...] = ()
    """The roots of all the trusted projects around `cwd`, the innermost first."""
    is_local: bool = True
    """Whether calls really run here. False in `try`, in `replay` and at a central daemon."""
    environ: Mapping[str, str] = field(factory=lambda: os.environ, repr=False, eq=False)
    """The caller's environment, for the commands that a plugin runs. It is never stored."""
    mask: Callable[[str], str] = field(default=str, repr=False, eq=False)
    """Applies the plugins' masks to a text, for a plugin that writes files of its own."""


@frozen(kw_only=True)
class TurnInfo:
    """A thread's running turn, or else its latest. What is not known is `None`."""

    id: str | None = None
    """The turn's id."""
    model: str | None = None
    """The name of the turn's model."""
    permission_mode: str | None = None
    """`default`, `bypassPermissions` if confirmations are skipped, or a client's own word."""


@frozen(kw_only=True)
class TurnResult:
    """How a turn ended."""

    thread: str
    """The thread's id. Run another turn on it to go on with the conversation."""
    status: TurnStatus
    """`completed`, `blocked` by a hook, `waiting` for a person, `stopped` or `failed`."""
    text: str
    """The final answer. If the turn did not complete, this says why."""
    output: Any = None
    """The answer as an instance of the agent's output type, if it has one."""
    usage: Usage = Usage()
    """The tokens that the turn has used so far."""
    approvals: tuple[Approval, ...] = ()
    """The approvals that a `waiting` turn needs."""


@frozen(kw_only=True)
class Review:
    """What the plugins have made of a prompt, a model call or an answer in an app's session."""

    decision: Literal["deny", "retry"] | None = None
    """`deny` ends the turn. `retry` sends the model back, with `reason` as its feedback."""
    reason: str = ""
    """Why the plugins denied it, or their feedback for a retry."""
    text: str = ""
    """The prompt or the reply, as the plugins have left it."""
    instructions: tuple[str, ...] = ()
    """Instructions to add to the model's own."""

    @property
    def allowed(self) -> bool:
        """Whether to go on as planned."""
        return self.decision is None


@frozen(kw_only=True)
class Additions:
    """What the plugins add to an agent that has instructions and tools of its own."""

    instructions: tuple[str, ...] = ()
    """Instructions to add to the agent's own."""
    tools: tuple[ToolSpec, ...] = ()
    """Tools to offer the model, beside the agent's own."""


@frozen(kw_only=True)
class Effect:
    """A scheduled effect that has not ended."""

    id: str
    """The id that `ThreadState.schedule_effect` returned."""
    name: str
    """The name of the effect's function."""
    args: Mapping[str, Any]
    """The arguments that the function will get."""
    due: float
    """When it is to run, in seconds since the epoch."""
