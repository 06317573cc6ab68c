"""The page says who is signed in, and offers only what that token may do."""

import pytest
from playwright.sync_api import expect

from support.browser import Session
from support.daemon import command, eventually


def sign_in(page, daemon, scope):
    token = command("tokens", "create", "kim", "--scope", scope).stdout.split()[0]
    headers = {"Authorization": f"Bearer {token}"}
    eventually(lambda: daemon.http.get("/status", headers=headers).is_success)
    page.goto(f"/#token={token}")
    expect(page.locator("#connection")).to_have_text("Live")


@pytest.mark.parametrize(
    ("scope", "offered"),
    [
        ("read", set()),
        ("approve", {"Approve", "Deny", "Allow"}),
        ("admin", {"Approve", "Deny", "Allow", "Pause plugins", "Send", "Stop"}),
    ],
)
def test_a_scope_decides_what_is_offered(visitor, daemon, scope, offered):
    Session(daemon, "claude-code").shell("deny this")
    daemon.post("/threads", id="own")
    daemon.send("own", "Write a note")
    sign_in(visitor, daemon, scope)
    expect(visitor.get_by_text(f"Signed in as kim ({scope})")).to_be_visible()

    seen = set()
    for view, landmark in {
        "threads/claude-code": ".facts",
        "chat/own": "main:has(.row) .approval",
    }.items():
        visitor.goto(f"/#/{view}")
        expect(visitor.locator(landmark)).to_be_visible()
        seen.update(visitor.get_by_role("button").all_inner_texts())
    assert seen - {"Skip to the content", "Theme: auto", "Shortcuts", "Sign out"} == offered


def test_an_idle_page_whose_token_is_revoked_is_no_longer_live(visitor, daemon):
    Session(daemon, "claude-code").shell("cat plans.txt")
    sign_in(visitor, daemon, "read")
    expect(visitor.get_by_text("cat plans.txt")).to_be_visible()

    command("tokens", "revoke", "kim")
    expect(visitor.locator("#connection")).to_have_text("Signed out")
    expect(visitor.get_by_text("cat plans.txt")).to_have_count(0)
    expect(visitor.get_by_text("Signed in as")).to_have_count(0)
