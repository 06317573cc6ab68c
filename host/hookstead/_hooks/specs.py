"""The specs of the hook points. Those of the hooks that run as plugins load are in `_plugins`.

An implementation takes only the arguments that it needs, is sync or async, and returns an answer
or `None` for no opinion. Besides those listed, every hook point offers:

- `session`: the `Session`, which says who is calling;
- `thread`: the `ThreadState`;
- `log`: a `Logger`, bound to the plugin and the session;
- `settings`: the plugin's own `Settings`, as configured for the session's project;
- `home`: the host's home folder, a `Path`, for the plugin's own files;
- `resource`: the value of the plugin's own `plugin_resource`;
- `clients`: the `ClientAdapter` of each coding client, by name;
- `hooks`: pluggy's relay, to call the hooks that plugins add with `register_hookspecs`.

Hooks run one after another, in a fixed order, and each sees what the one before left. A crash, a
timeout and a wrong return type are all a *failure*. Each spec says what a failure does.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pluggy

from .._values.answers import (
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
from .._values.calls import ToolCall, ToolResult
from .._values.events import Event
from .._values.messages import Message
from .._values.models import Usage

hookspec = pluggy.HookspecMarker("hookstead")
hookimpl = pluggy.HookimplMarker("hookstead")

Json = Mapping[str, Any]


@hookspec
def session_start(source: str) -> Patch | None:
    """A session starts. `source` is `startup`, `resume`, `compact`, or a client's own word.

    The patches hold until the next start. A failure blocks the model call.
    """


@hookspec
def session_end(source: str) -> None:
    """A session ends: `exit`, `idle`, `delete`, or a client's own word. A failure is logged."""


@hookspec
def turn_before(input: str, info: Json, state: Json) -> Patch | None:
    """Once a turn, before its first model call, and not again when the turn resumes.

    The patches hold for the turn. A failure blocks the turn.
    """


@hookspec
def step_before(step: int, info: Json, state: Json) -> Patch | None:
    """Before each model call. The patches hold for that call. A failure blocks the turn."""


@hookspec
def step_after(
    text: str,
    tool_calls: tuple[ToolCall, ...],
    attempt: int,
    step: int,
    info: Json,
    state: Json,
    usage: Usage,
    model: str,
) -> Decision | None:
    """After each model call, before its tools run.

    Block beats retry, and retry beats the answers for single calls. `attempt` counts this point's
    retries in the turn. `usage` is of this call alone, to the model named `model`. A failure blocks
    the turn.
    """


@hookspec
def turn_after(
    text: str, output: Any, attempt: int, info: Json, state: Json
) -> TurnDecision | None:
    """On the final answer. Block beats retry. A failure blocks the answer, and never retries."""


@hookspec
def tool_execute_before(
    call: ToolCall, info: Json, state: Json
) -> Deny | Ask | Rewrite | Allow | None:
    """Before every tool call, whoever made it.

    Deny beats ask, and ask beats allow. After a rewrite, the hooks that saw an earlier form judge
    the final one. A failure denies the call.
    """


@hookspec
def tool_execute_starting(call: ToolCall, info: Json, state: Json) -> None:
    """After the verdict, for a call that may now run. The call waits until every hook returns.

    It is never called in `try` or `replay`. A failure denies the call.
    """


@hookspec
def tool_execute_after(call: ToolCall, result: ToolResult, info: Json, state: Json) -> Amend | None:
    """After every call that ran, failed ones too, and before its result is stored.

    Replacements chain and context adds up. A failure withholds the result. A result that is
    replaced or withheld loses its images.
    """


@hookspec
def shell_env(cwd: str) -> Mapping[str, str] | None:
    """Before a shell starts. The later variable wins. A failure keeps the shell from starting."""


@hookspec
def session_compacting(messages: tuple[Message, ...]) -> Compaction | None:
    """Before `messages` are summarised.

    Context adds up, the later prompt wins, and any hook can skip it. A failure blocks the summary.
    """


@hookspec
def event(event: Event) -> None:
    """For every event, in order, and apart from the turn. A failure is logged."""


@hookspec
def before_create_message(message: Message) -> Message | None:
    """Before a message is stored. Its `content`, `images`, `silent` and `metadata` can be changed.

    A failure keeps the message's content out of the journal.
    """


@hookspec
def after_create_message(message: Message) -> None:
    """After a message is stored, and apart from the turn. A failure is logged."""


@hookspec
def filter_messages(messages: tuple[Message, ...]) -> Sequence[Message] | None:
    """At each context assembly, on the stored messages. A failure blocks the turn."""


@hookspec
def prefilter_llm_history(messages: tuple[Message, ...]) -> Sequence[Message] | None:
    """At each context assembly, on the messages as the model gets them.

    The host repairs the result so that providers accept it. A failure blocks the turn.
    """
