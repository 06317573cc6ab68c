"""What a flow asks of the runtime, and what it is told about its surroundings."""

from collections.abc import Callable, Container, Generator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from attrs import Factory, define

from .._values.allowances import Allowance
from .._values.calls import Approval, ToolCall
from .._values.entries import Entry
from .._values.features import RuntimeProfile
from .._values.manifests import Manifest
from .._values.messages import Message, Side
from .._values.models import ToolSpec
from .._values.requests import HookRequest
from .state import State

T = TypeVar("T")


@define(eq=False, repr=False)
class TurnContext:
    """All that a flow may look at."""

    thread: State
    manifest: Manifest
    hooked: Container[str]
    """The points that have hooks. The others make no action."""
    cwd: str = ""
    pin: str = ""
    """What a turn of this agent is pinned to."""
    profile: RuntimeProfile = RuntimeProfile()
    rewritten: Callable[[ToolCall, Mapping[str, Any]], ToolCall] = lambda call, args: call
    """Returns a call with new arguments, and with the `kind` and `paths` that they give it."""
    forward: HookRequest | None = None
    """The request that is being served, if a central daemon is to answer it too."""
    must_record: bool = False
    """A call may run only once its start is on disk."""
    is_required: Callable[[str], bool] = lambda plugin: False
    is_paused: Callable[[str], bool] = lambda plugin: False
    folders: Callable[[], list[str]] = lambda: [""]
    """Returns the working folder, and those above it as far as its project's."""
    tells_remedy: bool = False
    """Whether `hookstead allow` could find this thread's calls, for the person who is told."""
    portable: Container[str] = ()
    """The capabilities that other runtimes are offered."""
    max_steps: int = 0
    context_window: Callable[[Side], int | None] = lambda side: None
    model_name: Callable[[Side], str] = lambda side: ""
    tally: dict[str, list[float]] = Factory(dict)
    """By point: actions, hook calls and milliseconds."""
    offers: dict[Side, tuple[object, Any]] = Factory(dict)
    """By side, the patches of its last step, and the tools and instructions that they gave."""
    has_started_session: bool = False
    """The turn's flow has run `session.start` to its end."""


@define(eq=False, repr=False)
class RunHooks:
    """Run every hook at one point. Gives an `Outcome`."""

    point: str
    id: str | None
    """The same each time this action is run for the same reason, so that its writes are too."""
    args: dict[str, Any]
    depth: int = 0
    recheck: bool = False
    """Only host-wide plugins judge, and they cannot rewrite."""
    final: bool = False
    """No hook can rewrite."""


@define(eq=False, repr=False)
class CallModel:
    """Gives a `ModelReply`, and records its usage, or raises `ModelError`."""

    side: Side
    instructions: tuple[str, ...]
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    output_schema: Mapping[str, Any] | None = None
    stream_as: str | None = None
    """The id of the message that streamed text belongs to. If `None`, nothing is streamed."""
    is_summary: bool = False


@define(eq=False, repr=False)
class Withdraw:
    """Tell listeners that the text which was streamed for a message does not stand."""

    message_id: str


@define(eq=False, repr=False)
class RunTool:
    """Store `start` durably, then run the tool. Gives a `ToolResult`, or `None` if it waits."""

    call: ToolCall
    start: Entry | None
    """`None` if the start is recorded already."""
    shell_env: Mapping[str, str]
    depth: int


@define(eq=False, repr=False)
class CheckOutput:
    """Raises `InvalidError` unless the data fits the agent's output type."""

    data: Any


@define(eq=False, repr=False)
class Confirm:
    """Ask a person, if there is one. Gives the stored `Answered`, or `None`."""

    approval: Approval
    timeout: float | None = None
    """Seconds to wait for an answer from elsewhere. After that, the question is closed."""


@define(eq=False, repr=False)
class AskCentral:
    """Gives the central daemon's `HookResponse`. Its warnings are passed on as by `Warn`."""

    request: HookRequest
    recheck: bool = False
    """It has the call on record, and is asked only whether it would deny it by now."""


@define(eq=False, repr=False)
class FindAllowances:
    """Gives the thread's allowances, by the key of each objection that they lift."""


@define(eq=False, repr=False)
class UseAllowance:
    """Gives false if it is used up."""

    allowance: Allowance


@define(eq=False, repr=False)
class CheckPersonOnly:
    """Gives true if the call would allow, pause, trust, or answer an approval."""

    call: ToolCall


@define(eq=False, repr=False)
class Flush:
    """Wait until the entries so far are on disk, or raise `StoreError`."""


@define(eq=False, repr=False)
class Warn:
    """Tell the person, not the model."""

    text: str
    stopped: ToolCall | None = None
    """The call that the text gives a remedy for. It is quoted last, after the advice."""


@define(eq=False, repr=False)
class Together:
    """Run flows at the same time. Gives their results."""

    flows: Sequence["Flow[Any]"]


Action: TypeAlias = (
    RunHooks
    | CallModel
    | Withdraw
    | RunTool
    | CheckOutput
    | Confirm
    | AskCentral
    | FindAllowances
    | UseAllowance
    | CheckPersonOnly
    | Flush
    | Warn
    | Together
)
Flow: TypeAlias = Generator[Action | Entry, Any, T]


class BlockedError(Exception):
    """Unwinds a flow to the end of its turn. The argument is the reason."""
