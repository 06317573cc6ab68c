import pytest
from playwright.sync_api import expect

from support.daemon import command, eventually


def link():
    return command("dashboard", "--no-browser").stdout.split()[0]


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def stored_token(page):
    return page.evaluate("localStorage['hookstead.token']")


def is_live(page):
    expect(page.locator("#connection")).to_have_text("Live")


def test_a_link_signs_in_once_across_a_restart_and_signing_out_revokes_its_token(visitor, daemon):
    address = link()
    assert visitor.goto(address).status == 401
    is_live(visitor)
    assert visitor.url == f"{daemon.url}/"

    headers = {"Authorization": f"Bearer {stored_token(visitor)}"}
    with visitor.expect_navigation():
        visitor.get_by_role("button", name="Sign out").click()
    expect(visitor.get_by_role("dialog", name="Sign in again")).to_be_visible()
    assert daemon.http.get("/status", headers=headers).status_code == 401

    daemon.kill()
    daemon.start()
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


def test_a_revoked_token_leads_an_idle_page_back_to_signing_in(reader, daemon):
    command("tokens", "revoke", "reader")

    expect(reader.get_by_role("alert")).to_contain_text("no longer takes this browser's token")
    expect(reader.locator("#connection")).to_have_text("Signed out")
    sign_in(reader, daemon.token)
    is_live(reader)


def test_browsers_are_listed_and_one_is_signed_out_from_another(page, browser):
    with browser.new_context() as context:
        (other := context.new_page()).goto(link())
        is_live(other)
        page.get_by_role("link", name="Signed in as owner").click()
        rows = page.get_by_role("article")
        expect(rows).to_contain_text(["dashboard · Chrome", "this browser"])

        rows.first.get_by_role("button", name="Revoke").click()
        expect(other.locator("#connection")).to_have_text("Signed out")
    expect(rows).to_have_count(1)
    is_live(page)


def test_tabs_sign_in_and_out_together_and_leave_no_token_behind(page, daemon):
    (other := page.context.new_page()).goto(link())
    for tab in (other, page):
        expect(tab.locator("#who")).to_contain_text("Signed in as dashboard")

    other.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("dialog", name="Sign in again")).to_be_visible()
    assert daemon.get("/sign-ins") == []


def test_a_sign_out_that_the_daemon_has_not_heard_says_so(page, daemon):
    daemon.kill()
    page.get_by_role("button", name="Sign out").click()

    expect(page.get_by_role("dialog")).to_contain_text("could not revoke it")
    assert stored_token(page) is None
