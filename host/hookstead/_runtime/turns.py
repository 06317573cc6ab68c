"""Turns from the outside: sending, waiting, approving and cancelling."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._engine import turns
from .._values import entries
from .._values.calls import Approval
from .._values.data import EMPTY, checked_text, freeze_object
from .._values.entries import TurnRequest
from .._values.errors import InvalidError, NotFoundError
from .._values.ids import digest, is_within, new_id, parent_of
from .._values.messages import Message
from .._values.models import Model
from .._values.sessions import TurnResult
from .live import LiveThread

if TYPE_CHECKING:
    from .core import HostRuntime


def _no_approval(id: str) -> NotFoundError:
    return NotFoundError(f"No approval {id!r:.60} is waiting. `hookstead approvals` lists them.")


class Turns:
    def __init__(self, runtime: "HostRuntime") -> None:
        self._runtime = runtime

    async def send(
        self,
        live: LiveThread,
        prompt: str,
        *,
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
        if live.owned and live.holds > 1 and not self._runtime.store.database.is_private:
            await live.check_inbox()  # A message that another process has acknowledged comes first.
        if id in state.turn_ids:
            return id

        runner = self._runtime.runner(live, strict=True)
        request = TurnRequest(
            id=id,
            message=Message("user", prompt, id=id),
            info=freeze_object(info or EMPTY),
            model=model if isinstance(model, str) else None,
            confirm=confirm,
        )
        request = await runner.run(turns.prepare(runner.context, request))
        if id in state.turn_ids:
            return id
        is_free = live.owned and not (state.turn or state.has_work)
        if is_free and self._runtime.driver.may_begin(live):
            if state.last_request:
                live.models.pop(state.last_request.id, None)
            live.append(entries.TurnStart(request, runner.context.manifest.hash))
        else:
            live.append(entries.TurnQueued(request))
        return id

    async def finish(self, live: LiveThread, turn: str) -> TurnResult:
        """Drive a held thread here, or watch whoever does, until a turn ends or has to wait."""
        if not live.owned:
            await live.flush()
        driver = None
        while (ended := self._ending(live, turn)) is None:
            if driver and driver.done():
                driver.result()
                if obstacle := self._runtime.driver.obstacle(live):
                    raise obstacle
                if not (live.state.has_work or live.has_inbox) or self._runtime.driver.draining:
                    raise NotFoundError(f"The turn {turn} is no longer in thread {live.id}.")
            driver = self._runtime.driver.start(live)
            await live.changed()

        await live.flush()
        mask = live.plugins.mask
        return TurnResult(
            thread=live.id,
            status=ended.status,
            text=ended.text if ended.status == "completed" else mask(ended.text),
            output=self._runtime.agents.executor(live).typed_output(ended.output),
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
            if not self._runtime.closing:
                await self.cancel(live, turn)
                await self.finish(live, turn)
            raise

    async def settle(self, live: LiveThread, *, one_turn: bool = False) -> TurnResult:
        """Finish a thread's open turn and, unless `one_turn`, all the work behind it."""
        async with live:
            while not one_turn and (live.state.has_work or live.has_inbox):
                await asyncio.shield(self._runtime.driver.start(live))
                if live.state.has_work and (obstacle := self._runtime.driver.obstacle(live)):
                    raise obstacle
            if live.state.last_request is None:
                raise NotFoundError(f"The thread {live.id} has had no turn yet.")
            return await self.finish(live, live.state.last_request.id)

    async def run_child(
        self, parent: LiveThread, id: str, agent: str, prompt: str, model: str | Model | None
    ) -> TurnResult:
        """Run a sub-agent. Run again with the same id, it waits for the same turn."""
        runtime, request = self._runtime, parent.state.last_request
        await parent.flush()
        child = await runtime.threads.open(id, agent=agent, cwd=parent.session.cwd)
        resolved = runtime.agents.executor(child).resolved
        if not (model or resolved.models or resolved.manifest.sides[0].model):
            model = runtime.runner(parent).model(
                parent.state.turn.side if parent.state.turn else "a"
            )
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

    async def approvals(self, thread: str | None = None) -> list[Approval]:
        """Return the approvals that wait, in all threads, or in one and its sub-agents."""
        found = await self._runtime.store.approvals()
        if thread is None:
            return found
        return [a for a in found if is_within(a.thread, thread)]

    async def approval(self, id: str) -> Approval:
        for approval in await self.approvals():
            if approval.id == id:
                return approval
        raise _no_approval(id)

    async def answer(self, id: str, approved: bool, by: str, reason: str = "") -> Approval:
        approval = await self.approval(id)
        async with self._runtime.threads.holding(approval.thread) as live:
            if id not in live.state.approvals:
                raise _no_approval(id)
            live.append(entries.Answered(id, approved, by, checked_text(reason)))
        await self._tell_ancestors(approval.thread)
        return approval

    async def _tell_ancestors(self, thread: str) -> None:
        while thread := parent_of(thread) or "":
            async with self._runtime.threads.live(thread) as live:
                if live.state.turn and live.state.is_own:
                    await self._runtime.threads.bind(live)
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
            await self._tell_ancestors(live.id)
        return True

    async def cancel_children(self, live: LiveThread) -> None:
        """Stop the sub-agents that a turn has left waiting."""
        for row in await self._runtime.store.family(live.id):
            if parent_of(row.id) == live.id and row.status != "idle":
                child = await self._runtime.threads.open(row.id)
                if await self.cancel(child):
                    await self.settle(child, one_turn=True)
