"""The core's own costs: dispatch and import here, and long threads in `threads`."""

import asyncio
import sys
from types import SimpleNamespace

import pluggy

from hookstead import ToolCall
from hookstead._hooks.dispatch import dispatch
from hookstead._hooks.hook import Hook
from hookstead._hooks.points import POINTS
from hookstead._hooks.signatures import picker

from . import threads
from .figures import Figure, Row, at_most, within
from .ours import opened
from .processes import import_costs
from .workload import HOOKS, MODEL_CALLS, TOOL_CALLS

CALL = ToolCall("1", "add", {"a": 1, "b": 2})
BATCH = 100
"""Calls in one sample. A single one is too short for the clock."""


def rows(run):
    yield from asyncio.run(dispatch_rows(run))
    yield asyncio.run(hook_point_row(run))
    yield from import_rows(run)
    yield from threads.rows(run)


async def async_hook(call):
    pass


def bare_pluggy():
    class Spec:
        @pluggy.HookspecMarker("bare")
        def point(self, call): ...

    class Plugin:
        @pluggy.HookimplMarker("bare")
        def point(self, call):
            pass

    manager = pluggy.PluginManager("bare")
    manager.add_hookspecs(Spec)
    for _ in range(HOOKS):
        manager.register(Plugin())

    async def batch():
        for _ in range(BATCH):
            manager.hook.point(call=CALL)

    return batch


def our_dispatch():
    hooks = [
        Hook(
            plugin=f"plugin{n}",
            function=async_hook,
            arguments=("call",),
            pick=picker(async_hook, ["call"]),
        )
        for n in range(HOOKS)
    ]
    point, caller = POINTS["tool.execute.before"], SimpleNamespace(meter=None)

    async def batch():
        for _ in range(BATCH):
            outcome = await dispatch(point, hooks, {"call": CALL}, caller)
        assert (outcome.calls, outcome.answers) == (HOOKS, ()), outcome

    return batch


async def dispatch_rows(run):
    samples = await run.time_async({"pluggy": bare_pluggy(), "ours": our_dispatch()}, rounds=100)
    us = {name: Figure([t * 1000 / BATCH for t in ms], "µs") for name, ms in samples.items()}
    return [
        within("dispatch to ten async hooks", us["ours"], 5, us["pluggy"], "pluggy"),
        Row("a bare pluggy call to ten hooks", us["pluggy"]),
    ]


async def hook_point_row(run):
    """What a user pays for a point: dispatch, and all that the engine does around it."""
    points, samples = 2 * (MODEL_CALLS + TOOL_CALLS), []
    async with opened() as hooked, opened(hooks=0) as plain:
        for _ in range(run.size(200)):
            (with_hooks,), (without,) = await hooked.sample(), await plain.sample()
            samples.append((with_hooks - without) * 1000 / points)
    return Row("what a point with ten async hooks adds to a turn", Figure(samples, "µs"))


def import_rows(run):
    cases = {
        "ours": (sys.executable, "import hookstead"),
        "four": (sys.executable, "import attrs, cattrs, pluggy, structlog"),
    }
    times, memories = import_costs(run, cases, rounds=10)
    yield within("`import hookstead`", times["ours"], 1.5, times["four"], "its four dependencies")
    yield Row("importing attrs, cattrs, pluggy and structlog", times["four"])
    yield at_most("memory after `import hookstead`", memories["ours"], 40)
