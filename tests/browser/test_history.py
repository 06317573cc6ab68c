"""Anything in the journal can be reached and found, however much there is."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from hookstead import Host, ToolCall, ToolResult
from support.browser import Session, rows


def record(id, turns, result="ok"):
    """Store an app's session. `turns` maps each prompt to its commands, of which none is run."""

    async def play():
        async with Host() as host, host.session("app", id=id) as session:
            for prompt, commands in turns.items():
                await session.before_turn(prompt)
                for command in commands:
                    call = ToolCall(command, "run", {"command": command}, kind="shell")
                    if (permit := await session.before_tool(call)).allowed:
                        await session.after_tool(permit.call, ToolResult("success", result))
                await session.after_turn("Done.")

    with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop.
        pool.submit(asyncio.run, play()).result()


@pytest.mark.parametrize(("turns", "calls", "size"), [(10, 100, 9000), (1000, 0, 0)])
def test_paging_gives_each_call_once_and_in_its_turn(page, turns, calls, size):
    work = {f"Task {t}": [f"step {t}.{c}" for c in range(calls)] for t in range(1, turns + 1)}
    record("long", work, "x" * size)
    expected = [
        line
        for number, (prompt, commands) in enumerate(work.items(), 1)
        for line in (f"Turn {number}", prompt, *commands, "Done.")
    ]
    lines = page.locator("h2.turn, :is([data-kind=call], [data-kind=message]) .row-text > span")

    page.goto("/#/threads/long")
    expect(page.locator(".row").last).to_be_in_viewport()
    while (earlier := page.locator(".pager button")).count():
        expect(earlier).to_have_text("Show earlier turns")
        shown = lines.count()
        earlier.click()
        expect(lines).not_to_have_count(shown)
    assert lines.all_text_contents() == expected

    page.reload()
    page.get_by_text("Go to the start").click()
    expect(lines.first).to_have_text("Turn 1")
    shown = lines.count()
    page.get_by_text("Show later turns").click()
    expect(lines).not_to_have_count(shown)
    assert lines.all_text_contents() == expected[: lines.count()]


def test_an_early_call_is_found_after_thousands_and_its_thread_opens_at_it(page):
    steps = [f"step {number}" for number in range(3200)]
    record("long", {"Begin": [*steps[:60], "deny Überarbeite Task number 3", *steps[60:]]})
    found = re.compile("deny Überarbeite")

    page.reload()
    expect(rows(page)).to_have_count(50)
    page.get_by_role("button", name="Show older").click()
    expect(rows(page)).to_have_text(steps[:-101:-1])

    page.get_by_label("Search calls").fill("überarbeite task 3")
    page.get_by_label("Decision").select_option("Denied")
    expect(rows(page)).to_have_text([found])
    page.locator(".row summary").click()
    page.locator(".row").get_by_role("link").click()
    expect(page.locator(".row[aria-current][open] summary", has_text=found)).to_be_in_viewport()

    page.go_back()
    for _ in ("after Back", "reloaded"):
        expect(page.get_by_label("Search calls")).to_have_value("überarbeite task 3")
        expect(page.get_by_label("Decision")).to_have_value("deny")
        expect(rows(page)).to_have_text([found])
        page.reload()

    page.get_by_role("link", name="Threads").click()
    page.get_by_label("Search threads").fill("Überarbeite")
    page.get_by_role("link", name=found).click()
    expect(page.locator(".row[aria-current][open] summary", has_text=found)).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_label("Search threads")).to_have_value("Überarbeite")


def test_threads_are_found_by_their_words_and_paged(page, daemon):
    titles = ["Überarbeite die Seite", *(f"Task number {number}" for number in range(1, 101))]
    for number, title in enumerate(titles):
        Session(daemon, "claude-code", f"s{number}").prompt(title)
    shown = page.locator(".thread-title")

    page.get_by_role("link", name="Threads").click()
    expect(shown).to_have_count(100)
    page.get_by_role("link", name="Older").click()
    expect(shown).to_have_text(titles[:1])
    for words, title in {"Task 37": "Task number 37", "Überarbeite": titles[0]}.items():
        page.get_by_label("Search threads").fill(words)
        expect(shown).to_have_text([title])


def test_each_figure_of_the_overview_is_a_link_to_its_calls(page, daemon):
    shop, blog = (Session(daemon, "claude-code", n, f"/home/u/{n}") for n in ("shop", "blog"))
    for session, command in [(shop, "ls"), (shop, "deny a"), (shop, "deny b"), (blog, "deny c")]:
        session.shell(command)
    daemon.post(f"/calls/{daemon.get('/calls')['calls'][0]['key']}/allow", scope="once")
    blog.shell("deny c")
    daemon.post("/pause", duration="10m")
    blog.shell("deny in the shadow")
    everything = ["deny in the shadow", "deny c", "deny c", "deny b", "deny a", "ls"]

    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="7 days").click()
    for region, name, calls in [
        (None, "6 calls", everything),
        (None, "3 denied", ["deny c", "deny b", "deny a"]),
        ("Stops by rule", "rules 3", ["deny c", "deny b", "deny a"]),
        ("Stops by project", "/home/u/shop 2", ["deny b", "deny a"]),
        ("override most", "rules 1", ["deny c"]),
        ("shadow rules", "rules 1", ["deny in the shadow"]),
    ]:
        within = page.get_by_role("region", name=region) if region else page
        within.get_by_role("link", name=name, exact=True).click()
        expect(rows(page)).to_have_text(calls)
        page.go_back()

    page.go_forward()
    for name in ("plugin", "rule"):
        page.get_by_role("button", name=f"Remove the filter: {name} ").click()
    page.get_by_label("Decision").select_option("Any decision")
    expect(rows(page)).to_have_text(everything)
