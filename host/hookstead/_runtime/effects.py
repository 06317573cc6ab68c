"""Running a thread's scheduled effects."""

import asyncio
import time

from .._engine.state import EFFECT_ACTION
from .._values.calls import ToolCall
from .._values.entries import EffectUpdate
from .._values.sessions import Effect
from .executors import run_function
from .live import GUEST_PAUSE, LiveThread
from .ports import Invocation


async def run_due(live: LiveThread) -> None:
    """Run the effects that are due, in order, beside any turn."""
    while (effect := _next_effect(live)) and not live.runtime.driver.draining:
        if effect.due > time.time():
            live.runtime.scheduler.wake_at(live.id, effect.due)
            return
        async with live:
            await live.runtime.threads.bind(live)
            if live.owned and _next_effect(live) is effect:
                await _run_effect(live, effect)
                continue
        await asyncio.sleep(GUEST_PAUSE)


def _next_effect(live: LiveThread) -> Effect | None:
    effect, known = live.state.next_effect, live.plugins.effects
    if effect is None or effect.name in known or live.runtime.serves_all:
        return effect
    # That one may be another program's, which shares this journal.
    ours = (each for each in live.state.effects.values() if each.name in known)
    return min(ours, key=lambda each: each.due, default=None)


async def _run_effect(live: LiveThread, effect: Effect) -> None:
    found = live.plugins.effects.get(effect.name)
    if found is None:
        ending = EffectUpdate(effect.id, effect.name, "error", "No plugin has this effect now.")
    elif effect.id in live.state.started_effects and not found[0]._manifest.idempotent:
        ending = EffectUpdate(effect.id, effect.name, "uncertain", "It was cut off.")
    else:
        live.append(EffectUpdate(effect.id, effect.name, "started"))
        await live.flush()
        action = Invocation(live, live.session, EFFECT_ACTION + effect.id)
        result = await run_function(*found, ToolCall(effect.id, effect.name, effect.args), action)
        action.commit()
        await live.submitted()
        failed = result.status != "success"
        ending = EffectUpdate(
            effect.id, effect.name, "error" if failed else "success", result.error
        )
    if ending.error:
        live.runtime.log.warning(f"Effect {effect.name!r}: {ending.error}", thread=live.id)
    live.append(ending)
