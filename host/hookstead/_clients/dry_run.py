"""A dry run: the plugins answer, but no tool runs and nothing is stored."""

import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

from attrs import evolve

from .._hooks.hook import Meter
from .._hooks.points import POINTS_THAT_ACT
from .._plugins.loading import Loader
from .._runtime.core import HostRuntime, Mode
from .._stores.store import Store


@contextlib.asynccontextmanager
async def dry_runtime(
    loader: Loader,
    meter: Meter | None = None,
    *,
    observes: bool = False,
    real_journal: Store | None = None,
) -> AsyncIterator[HostRuntime]:
    """A host in memory that runs no tool, waits for no person, and writes nothing in its home.

    Unless it `observes`, it skips the hooks that exist to act.
    """
    overrides = {**(loader.overrides or {}), "daemon": {"ask_timeout": 0}}
    loader = evolve(loader, overrides=overrides, remembers=False)
    runtime = await HostRuntime.open(
        loader,
        Mode.DRY_RUN,
        store=":memory:",
        meter=meter,
        real_journal=real_journal,
        skipped_points=frozenset() if observes else POINTS_THAT_ACT,
    )
    async with contextlib.aclosing(runtime):
        yield runtime


def parse_reply(text: str) -> Any:
    """Return a reply as the data, or the plain text, that its adapter made."""
    with contextlib.suppress(json.JSONDecodeError):  # Such as several lines of JSON.
        return json.loads(text) if text.startswith("{") else text
    return text
