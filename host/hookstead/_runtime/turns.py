"""Turns from the outside: sending, waiting, approving and cancelling."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from .. import events
from .._engine import calls, hooks, turns
from .._engine.actions import BlockedError
from .._stores.store import Store
from .._values import entries
from .._values.calls import Approval, ToolCall, ToolResult
from .._values.data import EMPTY, checked_text, freeze_object
from .._values.entries import TurnRequest
from .._values.errors import HooksteadError, InvalidError, NotFoundError
from .._values.ids import digest, is_within, new_id, parent_of
from .._values.images import Image
from .._values.messages import Message
from .._values.models import Model
from .._values.operations import check_choice
from .._values.sessions import TurnInfo, TurnResult
from .agents import Agents
from .approvals import Remember, remember
from .driver import Driver
from .live import LiveThread
from .runner import Runners
from .tasks import Tasks
from .threads import Threads
from .turn_models import TurnModels

_QUEUE_UPDATED = entries.Emitted(str(events.QUEUE_UPDATED), EMPTY)


def _no_approval(id: str) -> NotFoundError:
    return NotFoundError(f"No approval {id!r:.60} is waiting. `hookstead approvals` lists them.")


class Turns:
    """What callers, hooks and tools can ask of a thread's turns."""

    def __init__(
        self,
        tasks: Tasks,
        store: Store,
        threads: Threads,
        agents: Agents,
        runners: Runners,
        driver: Driver,
    ) -> None:
        self._tasks, self._store, self._threads = tasks, store, threads
        self._agents, self._runners, self._driver = agents, runners, driver

    async def send(
        self,
        live: LiveThread,
        prompt: str,
        *,
        images: Sequence[Image] = (),
        info: Mapping[str, Any] | None = None,
        model: str | Model | None = None,
        confirm: bool = True,
        key: str | None = None,
    ) -> str:
        """Add a turn to a held thread, and return its id. A `key` seen before adds nothing."""
        state, id = live.state, new_id() if key is None else digest(live.id, key)
        if not state.is_own:
            raise InvalidError(
                f"This thread records a {state.created.runtime} session. Write there."
            )
        if isinstance(model, Model):
            live.models[id] = model
        if live.owned and live.holds > 1 and not self._store.is_private:
            await live.check_inbox()  # A message that another process has acknowledged comes first.
        if id in state.turn_ids:
            return id

        resolved = self._agents.executor(live, strict=True).resolved
        request = TurnRequest(
            id=id,
            message=Message("user", prompt, id=id, images=images),
            info=freeze_object(info or EMPTY),
            model=model if isinstance(model, str) else None,
            confirm=confirm,
        )
        if "message.create.before" in self._agents.chains(live):
            runner = self._runners.create(live)
            request = await runner.run(turns.prepare_request(runner.context, request))
            if id in state.turn_ids:
                return id
        is_free = live.owned and not (state.turn or state.has_work)
        if is_free and self._driver.may_begin(live):
            if state.last_request:
                live.models.pop(state.last_request.id, None)
            live.append(entries.TurnStart(request, resolved.pin))
        else:
            live.append(entries.TurnQueued(request))
            live.append(_QUEUE_UPDATED)
        return id

    async def finish(self, live: LiveThread, turn: str) -> TurnResult:
        """Drive a held thread here, or watch whoever does, until a turn ends or has to wait."""
        if not live.owned:
            await live.flush()
        driver = None
        while (ended := self._ending(live, turn)) is None:
            if driver and driver.done():
                driver.result()
                if obstacle := self._driver.obstacle(live):
                    raise obstacle
                if not (live.state.has_work or live.has_inbox) or self._driver.draining:
                    raise NotFoundError(f"The turn {turn} is no longer in thread {live.id}.")
            driver = self._driver.start(live)
            await live.changed()

        await live.flush()
        mask = live.plugins.mask
        return TurnResult(
            thread=live.id,
            status=ended.status,
            text=ended.text if ended.status == "completed" else mask(ended.text),
            output=self._agents.executor(live).typed_output(ended.output),
            usage=ended.usage,
            approvals=tuple(await self.approvals(live.id)) if ended.status == "waiting" else (),
        )

    def _ending(self, live: LiveThread, turn: str) -> entries.TurnEnd | None:
        state, ended = live.state, live.state.results.get(turn)
        if ended and ended.status != "waiting":
            return ended
        if state.turn and state.turn.paused and not live.has_inbox:
            behind = "The message is queued behind a turn that waits for approval."
            return ended or entries.TurnEnd(turn=turn, status="waiting", text=behind)
        return None

    async def finish_or_cancel(self, live: LiveThread, turn: str) -> TurnResult:
        try:
            return await self.finish(live, turn)
        except asyncio.CancelledError:
            if not self._tasks.is_closing:
                await self.cancel(live, turn)
                await self.finish(live, turn)
            raise

    async def settle(self, live: LiveThread, *, one_turn: bool = False) -> TurnResult:
        """Finish a thread's open turn and, unless `one_turn`, all the work behind it."""
        async with live:
            while not one_turn and (live.state.has_work or live.has_inbox):
                await asyncio.shield(self._driver.start(live))
                if live.state.has_work and (obstacle := self._driver.obstacle(live)):
                    raise obstacle
            if live.state.last_request is None:
                raise NotFoundError(f"The thread {live.id} has had no turn yet.")
            return await self.finish(live, live.state.last_request.id)

    async def resume(self, live: LiveThread) -> TurnResult:
        """As `settle`. Cancelling this stops the open turn."""
        try:
            return await self.settle(live)
        except asyncio.CancelledError:
            if not self._tasks.is_closing and await self.cancel(live):
                await self.settle(live, one_turn=True)
            raise

    async def invoke_tool(
        self, live: LiveThread, call: ToolCall, depth: int, key: str | None
    ) -> ToolResult:
        if not live.owned:
            raise HooksteadError(
                "Another process is running this thread, so a tool cannot be run from here. "
                "Use queue_tool."
            )
        runner = self._runners.create(live)
        try:
            return await runner.run(calls.invoke(runner.context, call, depth, key))
        except asyncio.CancelledError:
            if not self._tasks.is_closing:
                live.submit(
                    entries.CallEnded(call.id, call.name, "uncertain", None, calls.UNCERTAIN)
                )
            raise

    async def create_message(self, live: LiveThread, message: Message, depth: int) -> Message:
        runner = self._runners.create(live)
        try:
            return await runner.run(hooks.created(runner.context, message, depth))
        except BlockedError as failure:
            raise HooksteadError(f"The message was not stored. {failure}") from None

    def turn_info(self, live: LiveThread) -> TurnInfo:
        state, request = live.state, live.state.last_request
        if not state.is_own:
            return TurnInfo(id=request.id if request else None, **live.reported)
        if request is None:
            return TurnInfo()
        models, side = self._models(live), state.turn.side if state.turn else "a"
        return TurnInfo(
            id=request.id,
            model=models.name(side) if models.chosen(side) else None,
            permission_mode="default" if request.confirm else "bypassPermissions",
        )

    def _models(self, live: LiveThread) -> TurnModels:
        return TurnModels(self._agents, live, self._agents.executor(live).resolved, live.plugins)

    async def compact_if_idle(self, live: LiveThread) -> None:
        """Carry out a requested compaction now, unless an open turn will."""
        if not live.owned or live.state.turn:
            return
        driver = self._driver.start(live)
        if driver is not asyncio.current_task() and not live.is_driven:
            await asyncio.shield(driver)
            if error := live.state.compaction_error:
                raise HooksteadError(f"The history was not compacted. {error}")

    async def run_child(
        self, parent: LiveThread, id: str, agent: str, prompt: str, model: str | Model | None
    ) -> TurnResult:
        """Run a sub-agent. Run again with the same id, it waits for the same turn."""
        request = parent.state.last_request
        await parent.flush()
        child = await self._threads.open_child(id, agent, parent.session.cwd)
        resolved = self._agents.executor(child).resolved
        if not (model or resolved.models or resolved.manifest.sides[0].model):
            side = parent.state.turn.side if parent.state.turn else "a"
            model = self._models(parent).chosen(side)
        async with child:
            turn = await self.send(
                child,
                prompt,
                info=request.info if request else None,
                model=model,
                confirm=request.confirm if request else True,
                key="task",
            )
            self.wake(child)
            return await self.finish_or_cancel(child, turn)

    def wake(self, live: LiveThread) -> None:
        """Have a waiting turn look again at what it waits for."""
        if live.state.turn and (live.state.turn.paused or not live.owned):
            live.append(entries.Resumed())

    async def approvals(
        self, thread: str | None = None, info: Mapping[str, Any] = EMPTY
    ) -> list[Approval]:
        """Return the approvals that wait, filtered as for `Host.approvals`."""
        found = await self._store.approvals()
        if thread is not None:
            found = [each for each in found if is_within(each.thread, thread)]
        if info:
            infos = {
                id: await self._store.latest_info(id) for id in {each.thread for each in found}
            }
            found = [each for each in found if info.items() <= infos[each.thread].items()]
        return found

    async def approval(self, id: str) -> Approval:
        for approval in await self.approvals():
            if approval.id == id:
                return approval
        raise _no_approval(id)

    async def answer(
        self, id: str, approved: bool, by: str, reason: str = "", scope: Remember | None = None
    ) -> Approval:
        """With a `scope`, an approval is remembered. If it cannot be, the call still waits."""
        if scope is not None:
            check_choice("remember", scope, "session", "always")
            if not approved:
                raise InvalidError("Only an approval can be remembered. For a denial, add a rule.")
        approval = await self.approval(id)
        async with self._threads.holding(approval.thread) as live:
            if id not in live.state.approvals:
                raise _no_approval(id)
            if scope:
                await remember(self._runners.allowances, live, approval, scope, by)
            live.append(entries.Answered(id, approved, by, checked_text(reason)))
        await self._wake_ancestors(approval.thread)
        return approval

    async def _wake_ancestors(self, thread: str) -> None:
        while thread := parent_of(thread) or "":
            async with self._threads.live(thread) as live:
                if live.state.turn and live.state.is_own:
                    await self._threads.bind(live)
                    live.append(entries.Resumed())

    async def cancel(self, live: LiveThread, turn: str | None = None) -> bool:
        """Stop a turn at once. Return false if there was none."""
        async with live:
            current = live.state.turn.request.id if live.state.turn else None
            turn = turn or current
            if turn is None or not live.state.is_own:
                return False
            live.append(entries.StopRequested(turn, "The turn was cancelled.", at_once=True))
        if turn == current:
            await self._wake_ancestors(live.id)
        return True

    def withdraw(self, live: LiveThread, turn: str) -> None:
        """Take a message out of a held thread's queue."""
        if all(request.id != turn for request in live.state.queue):
            raise NotFoundError(f"No message {turn!r:.60} is queued. Its turn may have begun.")
        live.append(entries.StopRequested(turn, "The message was withdrawn.", at_once=True))
        live.append(_QUEUE_UPDATED)

    async def cancel_children(self, live: LiveThread) -> None:
        """Stop the sub-agents that a turn has left waiting."""
        for row in await self._store.family(live.id):
            if parent_of(row.id) == live.id and row.status != "idle":
                child = await self._threads.open(row.id)
                if await self.cancel(child):
                    await self.settle(child, one_turn=True)
