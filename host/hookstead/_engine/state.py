"""A thread's state: the fold of its journal. An ordinary entry costs the same at any length."""

import heapq
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, cast

from attrs import Factory, define

from .. import events
from .._values import entries
from .._values.bounded import BoundedDict
from .._values.calls import Approval, ToolCall
from .._values.data import EMPTY, FrozenDict, freeze, freeze_object
from .._values.entries import OWN_RUNTIME, Entry, Retry, TurnRequest
from .._values.images import Image
from .._values.messages import Message, Side
from .._values.models import Usage
from .._values.outcomes import PluginPatch, Reason
from .._values.sessions import Effect
from .history import History

EFFECT_ACTION = "effect:"


@define
class OpenCall:
    """A call that has no result yet. `call` is its latest form."""

    call: ToolCall
    denial: Reason | None = None
    question: Reason | None = None
    started: bool = False
    depth: int = 0


@define
class Question:
    """The latest approval that was asked for a call."""

    approval: Approval
    answer: entries.Answered | None = None
    stop: events.ToolStopped | None = None
    """What an allowance for the call would be made from."""


@define
class Turn:
    """The turn that is open on a thread."""

    request: TurnRequest
    manifest: str
    info: Mapping[str, Any]
    patches: tuple[PluginPatch, ...] = ()
    opened: bool = False
    """Whether `turn.before` is done."""
    step: int = 0
    side: Side = "a"
    answers: int = 0
    calls: dict[str, OpenCall] = Factory(dict)
    queued: int = 0
    attempts: dict[str, int] = Factory(dict)
    retry: Retry | None = None
    """The latest step's retry."""
    owes_feedback: bool = False
    final: entries.StepCompleted | None = None
    stop: entries.StopRequested | None = None
    paused: bool = False
    wakes: int = 0
    """Counts what came from outside and may let a waiting call go on."""
    forced: int = 0
    following: Side | None = None
    usage: Usage = Usage()
    changed: dict[str, None] = Factory(dict)


@define(eq=False, repr=False)
class State:
    """A thread, as its entries so far leave it."""

    id: str
    head: int = 0
    """How many entries have been applied."""
    created: entries.Created = entries.Created("", "")
    is_own: bool = True
    """If false, another runtime runs the session, and the journal only records it."""
    place: tuple[str, str | None] = "", None
    """The folder of the latest calls, and the team member who made them."""
    values: Mapping[str, Any] = EMPTY
    history: History = Factory(History)
    patches: tuple[PluginPatch, ...] = ()
    turn: Turn | None = None
    last_request: TurnRequest | None = None
    requests: deque[TurnRequest] = Factory(deque)
    early_stops: dict[str, entries.StopRequested] = Factory(dict)
    tool_queue: deque[entries.CallQueued] = Factory(deque)
    results: dict[str, entries.TurnEnd] = Factory(dict)
    approvals: dict[str, Approval] = Factory(dict)
    """By id, those that still wait."""
    questions: dict[str, Question] = Factory(dict)
    """By call, for the calls that have not started or ended."""
    notices: set[str] = Factory(set)
    """The ids of the notices that were told."""
    left_to_client: BoundedDict[str, None] = Factory(lambda: BoundedDict(200))
    """The calls that a client has asked its own user about. A result shows that one ran."""
    awaited: BoundedDict[str, ToolCall] = Factory(lambda: BoundedDict(100))
    """The calls that another runtime may be running, the latest last."""
    turn_ids: set[str] = Factory(set)
    call_ids: set[str] = Factory(set)
    written: dict[str, Entry] = Factory(dict)
    effects: dict[str, Effect] = Factory(dict)
    started_effects: set[str] = Factory(set)
    _due: list[tuple[float, int, str]] = Factory(list)
    wants_compaction: bool = False
    compaction_error: str | None = None
    compacted_size: int = 0
    """The context's size after the last summary."""
    skipped_size: int = 0
    """Its size when a hook last skipped a summary."""
    measured: tuple[int, int] = (0, 0)
    """The context's tokens as the provider last counted them, and its size at that time."""

    @property
    def has_work(self) -> bool:
        if not self.is_own:
            return False
        if self.turn:
            return not self.turn.paused
        return bool(self.requests or self.tool_queue or self.wants_compaction)

    @property
    def status(self) -> Literal["idle", "running", "waiting"]:
        if not self.is_own:
            return "waiting" if self.approvals else "running" if self.turn else "idle"
        return "running" if self.has_work else "waiting" if self.turn else "idle"

    @property
    def queue(self) -> list[TurnRequest]:
        """The requests that wait for their turn, and have not been withdrawn."""
        return [each for each in self.requests if each.id not in self.early_stops]

    @property
    def current_patches(self) -> tuple[PluginPatch, ...]:
        """The session's and the turn's."""
        return self.patches + self.turn.patches if self.turn else self.patches

    @property
    def next_effect(self) -> Effect | None:
        while self._due and self._due[0][2] not in self.effects:
            heapq.heappop(self._due)
        return self.effects[self._due[0][2]] if self._due else None

    def images(self) -> Iterator[Image]:
        """Yield the images that a model, a hook or a tool may still be given."""
        for message in (*self.history.snapshot(), *(each.message for each in self.requests)):
            yield from message.images if message else ()
        for entry in self.written.values():
            yield from entries.images_of(entry)

    def apply(self, entry: Entry) -> None:
        self.head += 1
        if entry.key is not None:
            self.written[entry.key] = entry
        if fold := _FOLDS.get(type(entry)):
            fold(self, entry)

    def set_created(self, entry: entries.Created) -> None:
        self.created, self.place = entry, (entry.cwd, None)
        self.is_own = entry.runtime == OWN_RUNTIME

    def _turn_queued(self, entry: entries.TurnQueued) -> None:
        if entry.request.id not in self.turn_ids:
            self.turn_ids.add(entry.request.id)
            self.requests.append(entry.request)

    def _turn_started(self, entry: entries.TurnStart) -> None:
        request = self.last_request = entry.request
        if self.requests and self.requests[0].id == request.id:
            self.requests.popleft()
        self.turn_ids.add(request.id)
        self.turn = Turn(request, entry.manifest, freeze_object(request.info))
        self.turn.stop = self.early_stops.pop(request.id, None)
        if request.message:
            self._remember(request.message)

    def _patched(self, entry: entries.Patched) -> None:
        if entry.scope == "session":
            self.patches = entry.patches
        elif self.turn:
            self.turn.patches, self.turn.opened = entry.patches, True

    def _state_updated(self, entry: entries.StateUpdated) -> None:
        self.values = FrozenDict({**self.values, **freeze(entry.values)})

    def _model_called(self, entry: entries.ModelCalled) -> None:
        if self.turn:
            self.turn.usage += entry.usage
        if not entry.is_summary:
            self.measured = entry.usage.input_tokens, self.history.size

    def _step_completed(self, entry: entries.StepCompleted) -> None:
        if not (self.turn or self.is_own):
            return  # Two nodes have recorded a client's hooks out of order.
        turn, message = self._open_turn(), entry.message
        self._remember(message)
        turn.step, turn.following = turn.step + 1, None
        turn.opened, turn.side, turn.retry = True, entry.next_side, entry.retry
        if entry.usage.input_tokens or entry.usage.output_tokens:
            turn.usage += entry.usage
            self.measured = (
                entry.usage.input_tokens + entry.usage.output_tokens,
                self.history.size,
            )
        for call in message.tool_calls:
            self.call_ids.add(call.id)
            turn.calls[call.id] = OpenCall(
                call, entry.deny.get(call.id), entry.approve.get(call.id)
            )
        if entry.retry:
            turn.attempts[entry.retry.point] = turn.attempts.get(entry.retry.point, 0) + 1
            turn.owes_feedback = not message.tool_calls
        elif not message.tool_calls:
            turn.answers += 1
        if entry.final:
            turn.final = entry

    def _message_added(self, entry: entries.MessageAdded) -> None:
        self._remember(entry.message)
        if entry.is_feedback and self.turn:
            self.turn.owes_feedback = False

    def _call_queued(self, entry: entries.CallQueued) -> None:
        self.call_ids.add(entry.call.id)
        self.tool_queue.append(entry)
        if self.turn:
            self.turn.queued += 1

    def _call_dequeued(self, entry: entries.CallDequeued) -> None:
        turn, queued = self._open_turn(), self.tool_queue.popleft()
        self._remember(entry.message)
        turn.opened = True
        turn.calls[queued.call.id] = OpenCall(queued.call, depth=queued.depth)

    def _asked(self, entry: entries.Asked) -> None:
        approval = entry.approval
        self._close_question(approval.call.id)
        self.approvals[approval.id], self.questions[approval.call.id] = approval, Question(approval)
        if open := self._open_call(approval.call.id):
            open.call = approval.call

    def _answered(self, entry: entries.Answered) -> None:
        if approval := self.approvals.pop(entry.approval, None):
            self.questions[approval.call.id].answer = entry
            if self._open_call(approval.call.id):
                self._wake()
        elif not (entry.approved or self.is_own):  # An app refuses what was approved elsewhere.
            for question in self.questions.values():
                if question.approval.id == entry.approval:
                    question.answer = entry

    def _close_question(self, call: str) -> None:
        if question := self.questions.pop(call, None):
            self.approvals.pop(question.approval.id, None)

    def _call_started(self, entry: entries.CallStarted) -> None:
        self._close_question(entry.call.id)
        self.left_to_client.pop(entry.call.id, None)
        if not self.is_own:
            self.awaited[entry.call.id] = entry.call
        if open := self._open_call(entry.call.id):
            open.call, open.started = entry.call, True

    def _call_ended(self, entry: entries.CallEnded) -> None:
        self._close_question(entry.call_id)
        self.awaited.pop(entry.call_id, None)
        if entry.message:
            self._remember(entry.message)
        if self.tool_queue and self.tool_queue[0].call.id == entry.call_id:
            self.tool_queue.popleft()
        if self.turn:
            self.turn.calls.pop(entry.call_id, None)
            if entry.changed:
                self.turn.changed.update(dict.fromkeys(entry.changed))

    def _stop_requested(self, entry: entries.StopRequested) -> None:
        if self.turn and self.turn.request.id == entry.turn:
            self.turn.stop = entry
            self._wake()
        elif any(request.id == entry.turn for request in self.requests):
            self.early_stops[entry.turn] = entry

    def _side_forced(self, entry: entries.SideForced) -> None:
        if self.turn and entry.after_reply:
            self.turn.following = entry.side
        elif self.turn:
            self.turn.side = entry.side
            self.turn.forced += 1

    def _wake(self, entry: Entry | None = None) -> None:
        if self.turn:
            self.turn.paused = False
            self.turn.wakes += 1

    def _turn_ended(self, entry: entries.TurnEnd) -> None:
        if self.is_own:
            self.results[entry.turn] = entry
        else:
            for forgotten in (self.approvals, self.questions, self.turn_ids, self.call_ids):
                forgotten.clear()
        if entry.status == "waiting":
            self._open_turn().paused = True
            return
        self.turn = None
        if self.written:
            self.written = {k: e for k, e in self.written.items() if k.startswith(EFFECT_ACTION)}
        if entry.withdrawn:
            self.history = History(m for m in self.history.snapshot() if m.id != entry.withdrawn)

    def _compaction_requested(self, entry: entries.CompactionRequested) -> None:
        self.wants_compaction = True

    def _compacted(self, entry: entries.Compacted) -> None:
        self.wants_compaction, self.compaction_error = False, entry.error or entry.skipped
        self.skipped_size = self.history.size if entry.skipped else 0
        if self.turn:
            self.turn.usage += entry.usage
        if entry.message:
            self.history = History([entry.message, *self.history.snapshot()[entry.count :]])
            self.compacted_size, self.measured = self.history.size, (0, 0)

    def _emitted(self, entry: entries.Emitted) -> None:
        if entry.type == events.NOTICE:
            self.notices.add(entry.data["id"])
        elif entry.type == events.TOOL_ASKED:
            id, data = entry.data["callId"], entry.data
            self.left_to_client[id] = None
            self.awaited[id] = ToolCall(id, data["name"], data["args"])
        elif entry.type == events.SESSION_MOVED:
            self.place = entry.data["cwd"], entry.data["member"]
        elif entry.type == events.TOOL_STOPPED and entry.data["callId"] in self.questions:
            self.questions[entry.data["callId"]].stop = cast(events.ToolStopped, entry.data)

    def _effect_scheduled(self, entry: entries.EffectScheduled) -> None:
        self.effects[entry.effect.id] = entry.effect
        heapq.heappush(self._due, (entry.effect.due, self.head, entry.effect.id))

    def _effect_updated(self, entry: entries.EffectUpdate) -> None:
        if entry.status == "started":
            self.started_effects.add(entry.id)
            return
        self.effects.pop(entry.id, None)
        self.started_effects.discard(entry.id)
        own = EFFECT_ACTION + entry.id
        self.written = {k: e for k, e in self.written.items() if not k.startswith(own)}

    def _remember(self, message: Message) -> None:
        if self.is_own:
            self.history.add(message)

    def _open_turn(self) -> Turn:
        if self.turn is None:
            raise ValueError("an entry of a turn stands outside any turn")
        return self.turn

    def _open_call(self, id: str) -> OpenCall | None:
        return self.turn.calls.get(id) if self.turn else None


_FOLDS: Mapping[type, Callable[[State, Any], None]] = {
    entries.Created: State.set_created,
    entries.TurnQueued: State._turn_queued,
    entries.TurnStart: State._turn_started,
    entries.Patched: State._patched,
    entries.StateUpdated: State._state_updated,
    entries.ModelCalled: State._model_called,
    entries.StepCompleted: State._step_completed,
    entries.MessageAdded: State._message_added,
    entries.CallQueued: State._call_queued,
    entries.CallDequeued: State._call_dequeued,
    entries.Asked: State._asked,
    entries.Answered: State._answered,
    entries.CallStarted: State._call_started,
    entries.CallEnded: State._call_ended,
    entries.StopRequested: State._stop_requested,
    entries.SideForced: State._side_forced,
    entries.Resumed: State._wake,
    entries.TurnEnd: State._turn_ended,
    entries.CompactionRequested: State._compaction_requested,
    entries.Compacted: State._compacted,
    entries.Emitted: State._emitted,
    entries.EffectScheduled: State._effect_scheduled,
    entries.EffectUpdate: State._effect_updated,
}
