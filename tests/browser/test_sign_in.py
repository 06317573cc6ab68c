import pytest
from playwright.sync_api import expect

from support.daemon import command, eventually


def link():
    return command("dashboard", "--no-browser").stdout.split()[0]


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def is_live(page):
    expect(page.locator("#connection")).to_have_text("Live")


def test_a_link_signs_in_once_and_leaves_no_token_in_the_address(visitor, daemon):
    address = link()
    assert visitor.goto(address).status == 401
    is_live(visitor)
    assert visitor.url == f"{daemon.url}/"

    visitor.get_by_role("button", name="Sign out").click()
    expect(visitor.get_by_role("dialog", name="Sign in again")).to_be_visible()
    visitor.goto(address)
    expect(visitor.get_by_role("alert")).to_have_text("That link has expired, or has been used.")

    visitor.goto(link())
    is_live(visitor)
    assert visitor.url == f"{daemon.url}/"


def test_the_form_explains_a_wrong_token_and_a_lost_cookie_comes_back(visitor, daemon):
    visitor.goto("/#/plugins")
    for wrong in ("nope", "ключ"):
        sign_in(visitor, wrong)
        expect(visitor.get_by_role("alert")).to_contain_text("That token is wrong")
    sign_in(visitor, daemon.token)
    expect(visitor.get_by_role("heading", name="Plugins")).to_be_visible()

    visitor.context.clear_cookies()
    visitor.reload()
    is_live(visitor)


@pytest.fixture
def reader(visitor, daemon):
    token = command("tokens", "create", "reader", "--scope", "read").stdout.split()[0]
    headers = {"Authorization": f"Bearer {token}"}
    eventually(lambda: daemon.http.get("/status", headers=headers).is_success)
    visitor.goto(f"/#token={token}")
    is_live(visitor)
    return visitor


def test_a_read_only_token_is_told_why_it_cannot_act(reader, daemon):
    held = []  # The card is drawn again when its thread's title comes, so have that come late.
    reader.route(lambda url: "/threads?" in url, lambda route: held.append(route))
    daemon.http.post("/threads", json={"id": "one"})
    daemon.http.post("/threads/one/messages", json={"content": "Write a note"})

    reader.get_by_role("button", name="Approve").click()
    expect(reader.get_by_role("alert")).to_contain_text("You may watch, but not do this.")
    eventually(lambda: reader.wait_for_timeout(20) or held)  # Its wait lets the route run.
    held[0].continue_()
    reader.unroute_all()
    expect(reader.get_by_role("article")).to_contain_text("Write a note")
    expect(reader.get_by_role("alert")).to_contain_text("You may watch, but not do this.")
    assert len(daemon.http.get("/approvals").json()) == 1

    reader.goto("/#/chat/one")
    reader.get_by_label("Message").fill("Let me in")
    reader.keyboard.press("Enter")
    expect(reader.locator("form.composer")).to_contain_text("lacks the scope 'admin'")
    expect(reader.get_by_label("Message")).to_have_value("Let me in")


def test_a_revoked_token_leads_back_to_signing_in(reader, daemon):
    headers = {"Authorization": "Bearer " + reader.evaluate("localStorage['hookstead.token']")}
    command("tokens", "revoke", "reader")
    eventually(lambda: daemon.http.get("/status", headers=headers).status_code == 401)
    daemon.http.post("/threads")

    expect(reader.get_by_role("alert")).to_contain_text("no longer takes this browser's token")
    sign_in(reader, daemon.token)
    is_live(reader)
