"""The calls of one run of the OpenAI Agents SDK: judging them, pausing, and their results.

One call of the SDK's can be several of ours, since its shell takes a list of commands. The first
of them has the SDK's id.
"""

import contextlib
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypedDict, TypeVar

from agents import RunContextWrapper, ToolApprovalItem, UserError
from attrs import define

from .._calls import Call
from .._governor import Governor
from .._run import CHANGED, Run, UserAnswer, Verdict

T = TypeVar("T")
Args = dict[str, Any]

UNSEEN_RUN = (
    "A governed agent is in a run that hookstead has not seen start. Govern the agent that the run"
    " starts with, start it with agents.Runner, and call govern after set_default_agent_runner."
)
_NO_PAUSE = (
    "The call needs a person's approval, and the SDK cannot pause for it: it never does for a"
    " LocalShellTool, or after always_approve. Use ShellTool, or approve one call at a time."
)


class PausedRun(TypedDict):
    """One of the runs that a pause has stopped."""

    session: str
    call: str
    """The id of the call in which it runs its sub-agent, if it does."""
    arguments: list[Args]


class PauseRecord(TypedDict):
    """Kept in a paused call's `raw_item`, so that it is stored with the run's state."""

    question: str
    arguments: list[Args]
    """The final form of each part of the call."""
    runs: list[PausedRun]
    """The outermost run and each sub-agent, down to the one that has paused."""


class Question(ToolApprovalItem):
    """An interruption that shows the call as it would run, not as the model has made it."""

    @property
    def question(self) -> str:
        record = pause_record(self)
        return record["question"] if record else ""

    @property
    def arguments(self) -> str | None:
        record = pause_record(self)
        return (
            _as_json(record["arguments"]) if record and record["arguments"] else super().arguments
        )


class Output(NamedTuple):
    """What a tool has returned, and all the text that the model would read of it."""

    value: Any
    text: str
    failed: bool = False
    images: Sequence[object] = ()


class Replaced(NamedTuple):
    """What the model is to read in place of a result."""

    text: str
    failed: bool


@define
class Caller:
    """The call in which a sub-agent runs."""

    handler: "CallHandler"
    runs: list[PausedRun]
    is_paused: bool = False


HANDLER: ContextVar["CallHandler | None"] = ContextVar("hookstead_call_handler", default=None)
CALLER: ContextVar[Caller | None] = ContextVar("hookstead_caller", default=None)


class CallHandler:
    """The SDK asks whether a call `pauses`, unless a person has answered, and then runs it."""

    def __init__(
        self, run: Run, governor: Governor, session: str, ancestors: list[PausedRun]
    ) -> None:
        self.run, self._session, self._ancestors = run, session, ancestors
        self.governor = self.current_governor = governor
        self._judged: dict[str, tuple[Call, Verdict]] = {}
        """By our call id. The tables below are by the SDK's."""
        self._waiting: dict[str, list[Verdict]] = {}
        """The verdicts on the calls that are about to pause."""
        self._approved_args: dict[str, list[Args]] = {}
        """The arguments that a person was shown and has approved."""
        self._started: dict[str, list[Args]] = {}
        """The arguments of the calls that had started when their sub-agent paused."""

    def mapped(self, call: Call) -> Call:
        """A handoff's target may have been governed with `tools=` of its own."""
        return call._replace(tool=self.current_governor.tool(call.name, call.tool))

    async def pauses(
        self, calls: Sequence[Call], tool_asks: Callable[[list[Args]], Awaitable[bool]]
    ) -> bool:
        """Judge a call. The tool's own rule is asked about its final form, unless it is denied."""
        verdicts = []
        for call in calls:
            verdicts.append(verdict := await self.run.before_tool(self.mapped(call)))
            self._judged[call.id] = call, verdict
            if verdict.decision == "deny":
                return False
        asks = any(verdict.decision == "ask" for verdict in verdicts)
        if pauses := asks or await tool_asks([verdict.args for verdict in verdicts]):
            self._waiting[calls[0].id] = verdicts
        return pauses

    def annotate(self, item: ToolApprovalItem) -> None:
        """Add the reason and the final form to an interruption."""
        if pause_record(item):  # It is a sub-agent's, or was not answered at the last pause.
            return
        verdicts = self._waiting.pop(item.call_id or "", [])
        arguments = [verdict.args for verdict in verdicts]
        reasons = dict.fromkeys(each.reason for each in verdicts if each.decision == "ask")
        call = f"{item.name} {_as_json(arguments) if arguments else item.arguments}"
        record = PauseRecord(
            question="\n".join([*reasons, call]), arguments=arguments, runs=self._runs()
        )
        raw, extra = item.raw_item, {"hookstead": record}
        # A copy, since the item itself is in the history that goes to the provider.
        item.raw_item = raw | extra if isinstance(raw, dict) else raw.model_copy(update=extra)
        item.__class__ = Question

    async def answered(self, item: ToolApprovalItem, approved: bool | None, reason: str) -> None:
        """Take a person's answer. The SDK calls no hook for a call that they have refused."""
        if (record := pause_record(item)) is None:
            return
        ours = next((run for run in record["runs"] if run["session"] == self._session), None)
        if ours is None:
            return
        if ours["call"]:  # The question is a sub-agent's, which takes the answer itself.
            self._started[ours["call"]] = ours["arguments"]
        elif approved:
            self._approved_args[item.call_id or ""] = record["arguments"]
        elif approved is False:
            for index in range(len(record["arguments"])):
                await self.run.refuse(part_id(item.call_id or "", index), reason)

    async def resume(self, context: RunContextWrapper[Any], item: ToolApprovalItem) -> None:
        """Take the answer that a run's state holds for an interruption."""
        name, id = item.name or "", item.call_id or ""
        approved = context.get_approval_status(name, id, existing_pending=item)
        reason = context.get_rejection_message(name, id, existing_pending=item)
        await self.answered(item, approved, reason or "")

    async def verdict(self, call: Call, sdk_id: str) -> Verdict:
        """Return the final verdict on a call that the SDK is about to run. It is never `ask`."""
        judged, verdict = self._judged.get(call.id, (None, None))
        if verdict is None or judged != call or verdict.decision == "ask":
            answer = UserAnswer(True) if sdk_id in self._approved_args else None
            verdict = await self.run.before_tool(self.mapped(call), answer=answer)
        if verdict.decision == "ask" and self._started.pop(sdk_id, None) == [verdict.args]:
            # It was approved in this form, and starts again only to go on with its sub-agent.
            verdict = await self.run.before_tool(self.mapped(call), answer=UserAnswer(True))
        if verdict.decision == "ask":
            why = CHANGED if sdk_id in self._approved_args else _NO_PAUSE
            await self.run.notify(f"A call was denied. {why}")
            refusal = UserAnswer(False, f"{verdict.reason} {why}")
            verdict = await self.run.before_tool(self.mapped(call), answer=refusal, can_pause=False)
        self._judged[call.id] = call, verdict
        return verdict

    def waiting(self, call_id: str) -> Verdict | None:
        """Return the verdict with which a call is about to pause."""
        return next(iter(self._waiting.get(call_id, ())), None)

    async def execute(
        self, calls: Sequence[Call], work: Callable[[list[Verdict]], Awaitable[Output]]
    ) -> Any:
        """Run a call if it is allowed. Return the tool's own value, or a `Replaced`."""
        verdicts, refusal = await self._permit(calls)
        if refusal is not None:
            return Replaced(refusal, failed=True)
        caller = Caller(self, self._runs(calls[0].id, [verdict.args for verdict in verdicts]))
        try:
            with using(CALLER, caller):
                output = await work(verdicts)
        except Exception as error:
            if (text := await self._review(verdicts, error_text(error), failed=True)) is None:
                raise
            return Replaced(text, failed=True)
        if caller.is_paused:  # The SDK drops this value, and runs the call again later.
            return output.value
        text = await self._review(verdicts, output.text, output.images, failed=output.failed)
        return output.value if text is None else Replaced(text, output.failed)

    def _runs(self, call: str = "", arguments: Sequence[Args] = ()) -> list[PausedRun]:
        return [
            *self._ancestors,
            PausedRun(session=self._session, call=call, arguments=[*arguments]),
        ]

    async def _permit(self, calls: Sequence[Call]) -> tuple[list[Verdict], str | None]:
        """Return the verdicts on all the parts of a call, or else why none of them may run."""
        id, verdicts = calls[0].id, list[Verdict]()
        earlier = (self._judged[call.id][1] for call in calls if call.id in self._judged)
        denial = next((each for each in earlier if each.decision == "deny"), None)
        for call in calls:
            if denial:
                break
            verdicts.append(verdict := await self.verdict(call, id))
            if verdict.decision == "deny":
                denial = verdict

        judged = [self._judged.pop(call.id)[1] for call in calls if call.id in self._judged]
        self._waiting.pop(id, None)
        shown = self._approved_args.pop(id, None)
        if denial is None and (not shown or shown == [each.args for each in verdicts]):
            return verdicts, None

        reason = denial.reason if denial else CHANGED
        for verdict in judged:  # The other parts do not run either.
            if verdict.decision == "run":
                await self.run.after_tool(verdict, reason, failed=True)
            elif verdict.decision == "ask":
                await self.run.refuse(verdict.permit.call.id, reason)
        return [], reason

    async def _review(
        self, verdicts: list[Verdict], text: str, images: Sequence[object] = (), *, failed: bool
    ) -> str | None:
        """Submit the whole output for each command, since a shell need not say which printed it."""
        replaced = None
        for verdict in verdicts:
            if (new := await self.run.after_tool(verdict, text, images, failed=failed)) is not None:
                replaced, text, images = new, new, ()
        return replaced


def call_handler() -> CallHandler:
    if (found := HANDLER.get()) is None:
        raise UserError(UNSEEN_RUN)
    return found


def part_id(call_id: str, index: int) -> str:
    return f"{call_id}-{index + 1}" if index else call_id


def pause_record(item: ToolApprovalItem) -> PauseRecord | None:
    raw: Any = item.raw_item
    return raw.get("hookstead") if isinstance(raw, dict) else getattr(raw, "hookstead", None)


def error_text(error: BaseException) -> str:
    return str(error) or type(error).__name__


def _as_json(arguments: list[Args]) -> str:
    return json.dumps(arguments[0] if len(arguments) == 1 else arguments, ensure_ascii=False)


@contextlib.contextmanager
def using(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
