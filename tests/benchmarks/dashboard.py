"""The dashboard's first screen in Chromium, on an empty and on a large journal, and its queries."""

import asyncio
import contextlib
from functools import partial

from hookstead._stores.call_log import CallLog
from support.browser import chromium
from support.daemon import Daemon

from .figures import Figure, Row, within
from .log import RARE, filled

# The page's own clock runs from the start of its navigation, and leaves out the test driver.
_WATCH = """
window.shown = new Promise((resolve) => {
  const painted = () => setTimeout(() => resolve(performance.now()));
  new MutationObserver(() => {
    if (document.querySelector(".feed :is(.row, .empty)")) requestAnimationFrame(painted);
  }).observe(document, { childList: true, subtree: true });
});
"""


async def fill(home, calls):
    """Store and index the calls, as a daemon that had been running would have."""
    store = await filled(home, calls)
    await CallLog(store).catch_up()
    await store.close()


def first_screen(context, daemon, has_calls):
    with context.new_page() as page:
        page.goto(daemon.url, wait_until="commit")
        milliseconds = page.evaluate("window.shown")
        assert bool(page.locator(".feed .row").count()) == has_calls
        return milliseconds


def queries(daemon):
    (oldest,) = daemon.get("/calls", text=RARE)["calls"]
    cursor, thread = daemon.get("/calls", limit=0)["cursor"], f"/threads/{oldest['thread']}"
    return {
        "the newest calls": partial(daemon.get, "/calls", limit=50, events=True),
        "the calls that have changed": partial(daemon.get, "/calls", changedAfter=cursor),
        "a search for the oldest call": partial(daemon.get, "/calls", text=RARE),
        "opening the oldest call in its thread": partial(
            daemon.get, f"{thread}/timeline", around=oldest["key"]
        ),
        "a search of the threads": partial(daemon.get, "/threads", search="p1 session"),
        "the overview of a week": partial(daemon.get, "/overview", span="week"),
        "all the calls, counted by rule": partial(daemon.get, "/calls", limit=0, summary=True),
    }


def rows(run):
    large = run.size(500_000)
    with contextlib.ExitStack() as stack:
        daemons = {}
        for size in (0, large):
            (home := run.folder() / "home").mkdir()
            asyncio.run(fill(home, size))
            daemons[size] = stack.enter_context(Daemon(home, cwd=run.folder()))

        context = stack.enter_context(stack.enter_context(chromium()).new_context())
        context.add_init_script(_WATCH)
        for daemon in daemons.values():
            with context.new_page() as page:
                page.goto(f"{daemon.url}/#token={daemon.token}")
                page.wait_for_selector(".feed :is(.row, .empty)")

        samples = {size: [] for size in daemons}
        for size, daemon in run.interleaved(daemons, rounds=20):
            samples[size].append(first_screen(context, daemon, size > 0))
        empty, full = (Figure(samples[size], "ms") for size in daemons)
        yield Row("the first screen of an empty home", empty)
        yield within(f"the first screen with {large:,} calls", full, 1.5, empty, "an empty home's")

        for name, times in run.time(queries(daemons[large]), rounds=20).items():
            yield Row(f"{name}, of {large:,}", Figure(times, "ms"))
