"""The Plugins view tells how each plugin is really doing."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import Session
from support.daemon import command

HEAD = "import time\nfrom hookstead import hookimpl\n"
QUIET = f"{HEAD}@hookimpl\ndef tool_execute_before():\n    return None\n"
SLOW = QUIET.replace("return None", "time.sleep(0.5)") + (
    "@hookimpl\ndef tool_execute_after():\n    pass\n@hookimpl\ndef event():\n    pass\n"
)


@pytest.fixture
def card(page):
    page.get_by_role("link", name="Plugins").click()
    return lambda name: page.get_by_role("article", name=name, exact=True)


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop" / ".hookstead" / "plugins").mkdir(parents=True)
    return tmp_path / "shop"


def test_a_projects_plugins_appear_unasked_the_broken_and_the_changed_too(card, daemon, shop):
    (shop / ".hookstead/plugins/broken.py").write_text(f"import not_installed\n{QUIET}")
    (local := shop / ".hookstead/plugins/local.py").write_text(QUIET)
    command("trust", cwd=shop)
    session = Session(daemon, "claude-code", cwd=str(shop))
    assert session.shell("ls")["permissionDecision"] == "deny"

    expect(card("broken").locator(".badge")).to_have_text("failed")
    expect(card("broken")).to_contain_text(re.compile(f"{re.escape(str(shop))}.*not_installed"))
    expect(card("local").locator(".badge")).to_have_text("active")
    expect(card("rules")).to_have_count(1)

    local.write_text(f"{QUIET}# Not trusted yet.\n")
    session.shell("ls")
    expect(card("local").locator(".badge")).to_have_text("stale")
    expect(card("local")).to_contain_text("hookstead trust")


def test_a_plugin_that_fails_or_runs_in_an_old_version_is_not_active(card, daemon, home):
    session, badge = Session(daemon, "claude-code"), card("shaky").locator(".badge")
    file = home / "plugins" / "shaky.py"
    for source, state, text in (
        (QUIET.replace("None", "1 / 0"), "failing", "ZeroDivisionError"),
        (QUIET.replace("None", "'yes'"), "failing", "it returned str"),
        (QUIET, "active", "tool.execute.before"),
        (f"{QUIET})", "stale", "no longer loads"),
    ):
        file.write_text(source)
        session.shell("ls")
        expect(card("shaky")).to_contain_text(text)
        expect(badge).to_have_text(state)
        assert (badge.get_attribute("data-tone") == "good") == (state == "active")


def test_each_point_has_its_own_times(card, daemon, home):
    (home / "plugins" / "slow.py").write_text(SLOW)
    Session(daemon, "claude-code").shell("ls")

    expect(card("slow")).to_contain_text("The last 1 call at tool.execute.before")
    before = card("slow").get_by_role("row", name="tool.execute.before").get_by_role("cell")
    expect(before.nth(1)).to_have_text(re.compile(r"^([5-9]\d\d ms|[\d.]+ s)$"))
    expect(card("slow").get_by_role("row")).to_have_count(4)


def test_use_by_hookstead_run_counts_in_a_project_that_the_daemon_has_not_seen(page, card, shop):
    expect(card("rules")).to_contain_text("Not called yet")
    (shop / ".hookstead/plugins/local.py").write_text(QUIET.replace("None", "1 / 0"))
    command("trust", cwd=shop)
    command("run", "Write a note", cwd=shop)
    page.reload()

    expect(card("rules").get_by_role("img")).to_be_visible()
    expect(card("local").locator(".badge")).to_have_text("failing")
    expect(card("local")).to_contain_text("1 failed")
