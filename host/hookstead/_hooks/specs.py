"""The hooks that run while an agent works.

A hook is sync or async, takes only the arguments that it needs, and returns an answer or `None` for
no opinion. A crash, a timeout and a wrong return type are all a *failure*.

Besides its own arguments, each of these hooks can take:

- `session`: the `Session`, which says who is calling and from which folder.
- `thread`: the `ThreadState`. A sync hook reaches its coroutines through `thread.sync`.
- `log`: a `Logger`, bound to the plugin and the session.
- `settings`: the plugin's own `Settings`, as configured for the session's project.
- `home`: hookstead's home folder, a `Path`, for the plugin's own files.
- `resource`: the value of the plugin's own `plugin_resource`.
- `clients`: the `ClientAdapter` of each coding client, by name. To call such a hook without a host,
  pass `hookstead.adapters.bundled_clients()`.
- `hooks`: pluggy's relay, to call the hooks that plugins add with `register_hookspecs`.

Where a hook offers them, `info` is the JSON that the caller attached to the turn, and `state` is
the thread's JSON key-value state. All JSON that a hook is given is read-only. `copy.deepcopy` makes
a copy that you can change.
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
    """Runs when a session starts, resumes or has been compacted.

    The patches of all hooks add up, and hold until the session's next start. A failure blocks the
    turn.

    - `source`: `startup`, `resume` or `compact`. A client may use a word of its own.
    """


@hookspec
def session_end(source: str) -> None:
    """Runs when a session ends.

    It is an observer: it has no answer, and a failure stops nothing.

    - `source`: `exit`, `idle` or `delete`. A client may use a word of its own.
    """


@hookspec
def turn_before(input: str, info: Json, state: Json) -> Patch | None:
    """Runs once a turn, before the first model call, and not again when the turn resumes.

    The patches of all hooks add up, and hold for this turn. A failure blocks the turn.

    - `input`: The user's message, as text.
    """


@hookspec
def step_before(step: int, info: Json, state: Json) -> Patch | None:
    """Runs before each model call.

    The patches of all hooks add up, and hold for this model call. A failure blocks the turn.

    - `step`: The number of this model call in the turn, from 0.
    """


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
    """Runs after each model call, before the tools that the model asked for.

    Each hook sees `text` as the hook before left it. `block` beats `retry`, and `retry` beats the
    answers about single calls. A failure blocks the turn.

    - `text`: The text of the model's reply.
    - `tool_calls`: The calls that the model proposes.
    - `attempt`: How many retries this hook point has caused in the turn. Use it to give up:
      otherwise only the turn's `max_steps` ends a hook that always asks for a retry.
    - `step`: The number of this model call in the turn, from 0.
    - `usage`: The tokens of this model call alone.
    - `model`: The model's name.
    """


@hookspec
def turn_after(
    text: str, output: Any, attempt: int, info: Json, state: Json
) -> TurnDecision | None:
    """Runs on the turn's final answer.

    Each hook sees the answer as the hook before left it, and `block` beats `retry`. A failure
    withholds the answer, with no retry.

    - `text`: The answer.
    - `output`: The answer as the agent's output type, or `None` if the agent has none.
    - `attempt`: How many retries this hook point has caused in the turn. Use it to give up:
      otherwise only the turn's `max_steps` ends a hook that always asks for a retry.
    """


@hookspec
def tool_execute_before(
    call: ToolCall, info: Json, state: Json
) -> Deny | Ask | Rewrite | Allow | None:
    """Runs before every tool call, whoever made it, and decides whether the call may run.

    `Deny` beats `Ask`, and `Ask` beats `Allow`. A failure denies the call.

    After a `Rewrite`, the hooks that saw an earlier form of the call judge the final form in a
    second pass. A rewrite in that pass is ignored, and an `Allow` of an earlier form no longer
    counts.

    A person's approval is for the final form. The host-wide plugins judge an approved call again
    before it runs, and one that has not asked yet can ask then.

    So this hook can run several times for one call. It also runs in `hookstead try` and `hookstead
    replay`. Put side effects in `tool_execute_starting`.
    """


@hookspec
def tool_execute_starting(call: ToolCall, info: Json, state: Json) -> None:
    """Runs just before a tool does, once the call has been judged and may run.

    The call waits until every hook has returned, so this is the place to act first, as by saving a
    copy of a file. It has no answer. A failure denies the call.

    It never runs in `hookstead try`, in `hookstead replay` or at a central daemon. It does run for
    the probe that `hookstead doctor` sends. A client that asks its user itself does not report the
    reply, so there it also runs for a call that the user then refuses.
    """


@hookspec
def tool_execute_after(call: ToolCall, result: ToolResult, info: Json, state: Json) -> Amend | None:
    """Runs after every call that ran, failed ones too, before the result is stored.

    Each hook sees `result` as the hook before left it. The `context` of all hooks is added at the
    end, and no hook sees another's. A failure withholds the result. A result that is replaced or
    withheld loses its images.
    """


@hookspec
def shell_env(cwd: str) -> Mapping[str, str] | None:
    """Runs before a shell starts in `cwd`, and returns variables to add to its environment.

    If two hooks set one variable, the later hook wins. A failure denies the call.
    """


@hookspec
def session_compacting(messages: tuple[Message, ...]) -> Compaction | None:
    """Runs before `messages` are replaced by a summary.

    The `context` of all hooks adds up, the last `prompt` wins, and any hook can `skip` the summary.
    A failure blocks the summary and its turn.
    """


@hookspec
def event(event: Event) -> None:
    """Runs for every event, in order.

    It is an observer: it runs apart from the turn and has no answer, and a failure stops nothing.
    """


@hookspec
def before_create_message(message: Message) -> Message | None:
    """Runs before a message is stored, and can return a changed copy.

    Make the copy with `attrs.evolve`. Only changes to `content`, `images`, `silent` and `metadata`
    count, and a tool's result whose text is replaced loses its images. Each hook sees the message
    as the hook before left it.

    A failure keeps the content out of the journal: it withholds a tool's result, and for any other
    message it blocks the turn.
    """


@hookspec
def after_create_message(message: Message) -> None:
    """Runs after a message is stored.

    It is an observer: it runs apart from the turn and has no answer, and a failure stops nothing.
    """


@hookspec
def filter_messages(messages: tuple[Message, ...]) -> Sequence[Message] | None:
    """Runs on the stored messages each time that the model's context is put together.

    Return the messages that the model should see. What is stored does not change. Each hook sees
    the list as the hook before left it. A failure blocks the turn.
    """


@hookspec
def prefilter_llm_history(messages: tuple[Message, ...]) -> Sequence[Message] | None:
    """Runs after `filter_messages`, on the messages in the form that the model gets.

    Return the messages to send. Each hook sees the list as the hook before left it. The host then
    repairs any call that has lost its result, so that providers accept the list. A failure blocks
    the turn.
    """
