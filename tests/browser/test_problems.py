"""Notices, the banner of problems, and the plugins that are not in force."""

import contextlib
import sqlite3

import pytest
from playwright.sync_api import expect

from support.browser import Session
from support.daemon import call, command, eventually, write_script

MARKUP = "Run `make`, <b>now</b>.\n" + "Then read on. " * 40 + "The end."
TWENTY = [f"Problem {n}: /{'deep/' * 40} {'cannot be read. ' * 20}Fix {n}." for n in range(20)]
DENY_ALL = """
from hookstead import Deny, hookimpl

@hookimpl
def tool_execute_before(call):
    return Deny("No.")
"""


def banner(page):
    return page.get_by_role("region", name="Problems").locator("#problems[role=status]")


def focus(page):
    page.evaluate("dispatchEvent(new Event('focus'))")


def requests_in_two_minutes(page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.clock.run_for("02:00")
    page.evaluate("fetch('/health').then(() => {})")  # Any earlier request is reported by now.
    return [address for address in requests if not address.endswith("/health")]


def test_a_notice_shows_whole_and_as_text_at_its_place_in_each_view(page, daemon, tmp_path):
    model = write_script(tmp_path / "told.jsonl", call("shell", command=f"tell {MARKUP}"), "Done.")
    daemon.post("/threads", id="own")
    turn = daemon.send("own", "Begin", model=model)
    # The button must be scrolled to, and takes no click just after it has moved.
    page.get_by_role("button", name="Deny").press("Enter")
    daemon.ended("own", turn, past_waiting=True)

    notice = page.get_by_role("note")
    for _ in ("live", "from history"):
        expect(notice).to_contain_text("Notice from rules")
        expect(notice.locator(".notice-text")).to_have_text(MARKUP)
        page.reload()
    page.get_by_role("link", name="Notices 1").click()
    expect(page.locator(".feed > *")).to_have_count(1)
    expect(page.get_by_role("link", name="Notices")).to_have_text("Notices")

    notice.get_by_role("link").click()
    for view, body in {"Timeline": ".threads-body", "Chat": ".chat-body"}.items():
        page.get_by_label("Thread", exact=True).get_by_role("link", name=view).click()
        for _ in ("as opened", "reloaded"):
            expect(page.locator(f"{body} > *")).to_contain_text(
                ["Begin", "Notice from rules", "shell", "Done."]
            )
            page.reload()


def test_the_hosts_own_notice_brings_the_banner_to_every_view(page, daemon, home):
    (home / "config.toml").write_text("modle = 'x'\n")
    Session(daemon, "codex").shell("ls")
    expect(page.get_by_role("note")).to_contain_text("Notice from hookstead")
    for view in ("activity", "threads", "threads/codex", "approvals", "chat/codex", "plugins"):
        page.goto(f"/#/{view}")
        expect(banner(page)).to_contain_text("modle")
        expect(banner(page)).to_be_in_viewport(ratio=1)
    page.get_by_role("link", name="Notices").click()
    expect(page.get_by_role("main").get_by_role("listitem")).to_contain_text("modle")


@pytest.mark.parametrize("cause", ["focus", "return to the tab", "navigation", "reconnection"])
def test_the_banner_clears_without_a_reload(page, daemon, home, cause):
    page.clock.install()
    (broken := home / "plugins" / "broken.py").write_text("import not_installed\n")
    page.reload()
    expect(banner(page)).to_contain_text("not_installed")
    expect(page.locator("#connection")).to_have_text("Live")
    eventually(lambda: not requests_in_two_minutes(page))  # An idle page does not poll.

    broken.unlink()
    match cause:
        case "focus":
            focus(page)
        case "return to the tab":
            page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        case "navigation":
            page.get_by_role("link", name="Approvals").click()
        case "reconnection":
            daemon.kill()
            daemon.start()
    expect(page.get_by_text("No problems reported")).to_be_visible()
    expect(banner(page)).to_be_empty()


def test_a_pause_shows_at_once_and_goes_when_it_ends(page):
    command("pause", "10m")
    expect(banner(page)).to_contain_text("Paused by")
    command("resume")
    expect(banner(page)).to_be_empty()

    command("pause", "5s")
    expect(banner(page)).to_contain_text("Paused by")
    expect(banner(page)).to_be_empty()


@pytest.mark.parametrize("width", [1440, 360])
def test_twenty_long_problems_can_be_read_and_never_move_approve(page, daemon, width):
    page.set_viewport_size({"width": width, "height": 740})
    page.get_by_role("link", name="Approvals").click()
    daemon.post("/threads", id="own")
    daemon.send("own", "Write a note")
    expect(page.get_by_role("link", name="Write a note")).to_be_visible()
    approve = page.get_by_role("button", name="Approve")
    place = approve.bounding_box()

    session = Session(daemon, "claude-code")
    session.shell(f"complain {'|'.join(TWENTY)}")
    expect(banner(page)).to_contain_text("20 problems")
    assert approve.bounding_box() == place
    approve.click(trial=True)  # Nothing covers it.

    page.get_by_role("button", name="Details").press("Enter")
    problems = page.get_by_role("dialog").get_by_role("listitem")
    expect(problems).to_have_text(TWENTY)
    page.keyboard.press("Tab")
    page.keyboard.press("End")
    expect(problems.last).to_be_in_viewport(ratio=0.99)
    assert problems.last.evaluate("item => item.scrollWidth") <= width

    session.shell("ls")
    expect(page.get_by_role("dialog", name="No problems reported")).to_be_visible()
    page.get_by_role("button", name="Close").click()
    expect(banner(page)).to_be_empty()
    assert approve.bounding_box() == place

    daemon.kill()
    expect(banner(page)).to_contain_text("The daemon is out of reach.")
    assert approve.bounding_box() == place


def test_the_banner_stays_in_sight_and_names_the_newest_problem(page, daemon):
    session = Session(daemon, "claude-code")
    session.shell(f"complain {'|'.join(TWENTY[:10])}")
    expect(page.get_by_role("note")).to_have_count(10)
    expect(banner(page)).to_contain_text("10 problems")
    page.keyboard.press("End")

    session.shell(f"complain {'|'.join(TWENTY[:9])}|Another")
    expect(banner(page)).to_have_text("10 problems: Another")
    expect(page.get_by_role("heading", name="Activity")).not_to_be_in_viewport()
    expect(banner(page)).to_be_in_viewport(ratio=1)


def test_the_banner_does_not_need_the_journal(page, daemon, home):
    with contextlib.closing(sqlite3.connect(home / "journal.db")) as journal:
        journal.execute("ALTER TABLE threads RENAME TO lost")
    assert daemon.http.get("/threads").status_code == 503
    focus(page)
    expect(banner(page)).to_contain_text("Calls are not being recorded")


def test_a_plugin_that_fails_says_why_and_recovers_with_the_banner(page, home):
    page.get_by_role("link", name="Plugins").click()
    expect(page.get_by_role("article", name="rules")).to_be_visible()
    card = page.get_by_role("article", name="strict")

    (file := home / "plugins" / "strict.py").write_text(f"import not_installed\n{DENY_ALL}")
    focus(page)
    expect(banner(page)).to_contain_text("'strict' could not load")
    expect(card.locator(".badge")).to_have_text("failed")
    expect(card).to_contain_text("not_installed")

    file.write_text(DENY_ALL)
    focus(page)
    expect(banner(page)).to_be_empty()
    expect(card.locator(".badge")).to_have_text("active")


def test_the_plugins_of_a_sessions_folder_are_those_that_judge_it(page, daemon, tmp_path):
    folder = tmp_path / "shop"
    (folder / ".hookstead" / "plugins").mkdir(parents=True)
    for name in ("strict", "rules"):
        (folder / ".hookstead" / "plugins" / f"{name}.py").write_text(DENY_ALL)
    session = Session(daemon, "claude-code", cwd=str(folder))
    assert session.shell("ls").get("permissionDecision") != "deny"

    page.get_by_role("link", name="Plugins").click()
    page.get_by_label("Folder").select_option(str(folder))
    strict, rules = (page.get_by_role("article", name=name) for name in ("strict", "rules"))
    expect(strict).to_contain_text("run `hookstead trust`")
    expect(rules.locator(".badge")).to_have_text(["untrusted", "active"])
    expect(banner(page)).to_contain_text(f"{folder} is not trusted")

    assert command("trust", cwd=folder).returncode == 0
    assert session.shell("ls")["permissionDecision"] == "deny"
    expect(strict.locator(".badge")).to_have_text("active")
    expect(rules.locator(".badge")).to_have_text(["active"])
    expect(banner(page)).to_be_empty()

    page.get_by_label("Folder").select_option("All projects")
    expect(strict).to_contain_text(f"In {folder}")


def test_no_plugin_shows_as_active_while_the_daemon_cannot_say(page, daemon):
    page.get_by_role("link", name="Plugins").click()
    expect(page.get_by_role("article", name="rules")).to_be_visible()
    daemon.kill()
    focus(page)
    expect(page.get_by_text("The plugins cannot be listed")).to_be_visible()
    expect(page.get_by_role("article")).to_have_count(0)

    daemon.start()
    expect(page.get_by_role("article", name="rules")).to_be_visible()
