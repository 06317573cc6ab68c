"""The page learns the clients from the daemon, and can show any runtime."""

import pytest
from playwright.sync_api import expect

from support.browser import Session
from support.daemon import eventually

TITLE = "Acme <b>Coder</b>"
ACME = f"""
from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, CommandHooks, Feature, JsonSettings

@hookimpl
def register_clients():
    return [ClientAdapter(
        name="acme",
        title={TITLE!r},
        protocol=CommandHooks({{"UserPromptSubmit": "prompt", "PreToolUse": "call"}}),
        settings=JsonSettings(user="~/.acme/settings.json"),
        supports={{Feature.DENY, Feature.ASK}},
    )]
"""


@pytest.fixture
def adapter(page, daemon, home):
    """Install the adapter, and return its file."""
    (file := home / "plugins" / "acme.py").write_text(ACME)
    eventually(lambda: TITLE in daemon.http.get("/clients").text)
    page.reload()
    return file


def colour(tag):
    return tag.evaluate("tag => getComputedStyle(tag, '::before').backgroundColor")


def test_a_new_client_appears_in_the_hints_the_rows_and_the_filter(page, daemon, adapter):
    main = page.get_by_role("main")
    expect(main).to_contain_text("hookstead install acme")
    page.get_by_role("link", name="Approvals").click()
    expect(main).to_contain_text(f"{TITLE} asks in its own window.")
    expect(main).not_to_contain_text("Codex")

    Session(daemon, "acme").shell("ls")
    Session(daemon, "codex").shell("ls")
    page.get_by_role("link", name="Activity").click()
    tags = page.locator(".row .runtime")
    expect(tags).to_have_text(["Codex", TITLE])
    assert colour(tags.first) != colour(tags.last)
    page.get_by_label("Runtime").select_option(label=TITLE)
    expect(tags).to_have_text([TITLE])


def test_a_runtime_without_an_adapter_shows_its_name_in_the_same_colour(page, daemon, adapter):
    Session(daemon, "acme").shell("ls")
    tag = page.locator(".row .runtime")
    expect(tag).to_have_text(TITLE)
    before = colour(tag)

    adapter.unlink()
    eventually(lambda: TITLE not in daemon.http.get("/clients").text)
    page.reload()
    expect(tag).to_have_text("acme")
    assert colour(tag) == before
    page.goto("/#/chat/acme")
    expect(page.get_by_role("main")).to_contain_text("This session belongs to acme.")
