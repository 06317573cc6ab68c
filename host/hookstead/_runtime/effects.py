"""Running a thread's scheduled effects."""

import asyncio
import time
from collections.abc import Callable

from .._engine.state import EFFECT_ACTION
from .._values.calls import ToolCall
from .._values.entries import EffectUpdate
from .._values.sessions import Effect
from .invocations import Invoker
from .live import GUEST_PAUSE, LiveThread
from .threads import Threads


class Effects:
    """Unless it `serves_all`, it leaves the effects that no plugin here has to another program."""

    def __init__(
        self,
        threads: Threads,
        invoker: Invoker,
        wake_at: Callable[[str, float], None],
        *,
        serves_all: bool,
    ) -> None:
        self._threads, self._invoker = threads, invoker
        self._wake_at, self._serves_all = wake_at, serves_all

    async def run_due(self, live: LiveThread, is_draining: Callable[[], bool]) -> None:
        """Run the effects that are due, in order, beside any turn."""
        while (effect := self._next(live)) and not is_draining():
            if effect.due > time.time():
                self._wake_at(live.id, effect.due)
                return
            async with live:
                await self._threads.bind(live)
                if live.owned and self._next(live) is effect:
                    await self._run(live, effect)
                    continue
            await asyncio.sleep(GUEST_PAUSE)

    def _next(self, live: LiveThread) -> Effect | None:
        effect, known = live.state.next_effect, live.plugins.effects
        if effect is None or effect.name in known or self._serves_all:
            return effect
        ours = (each for each in live.state.effects.values() if each.name in known)
        return min(ours, key=lambda each: each.due, default=None)

    async def _run(self, live: LiveThread, effect: Effect) -> None:
        found = live.plugins.effects.get(effect.name)
        if found is None:
            ending = EffectUpdate(effect.id, effect.name, "error", "No plugin has this effect now.")
        elif effect.id in live.state.started_effects and not found[0]._manifest.idempotent:
            ending = EffectUpdate(effect.id, effect.name, "uncertain", "It was cut off.")
        else:
            live.append(EffectUpdate(effect.id, effect.name, "started"))
            await live.flush()
            call = ToolCall(effect.id, effect.name, effect.args)
            result = await self._invoker.call(live, found, call, EFFECT_ACTION + effect.id)
            failed = result.status != "success"
            ending = EffectUpdate(
                effect.id, effect.name, "error" if failed else "success", result.error
            )
        if ending.error:
            self._invoker.log.warning(f"Effect {effect.name!r}: {ending.error}", thread=live.id)
        live.append(ending)
