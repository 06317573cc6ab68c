"""Nothing is approved that was not read."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import Session, centre


@pytest.fixture
def cards(page):
    """The Approvals view's cards, on a page whose clock the test can move."""
    page.clock.install()
    page.goto("/#/approvals")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    return page.get_by_role("article")


def approve_button(card):
    return card.get_by_role("button", name="Approve")


def watch_answers(page):
    """Return a function that lists the answers that the page has sent by then."""
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))

    def answers():
        page.evaluate("fetch('/health').then(() => {})")  # Any earlier request is reported by now.
        return sent

    return answers


def test_no_card_slides_under_a_resting_pointer(page, daemon, cards, ask):
    Session(daemon, "codex", "older").prompt("This session began first")
    first, _ = ask("ask first", "one")
    ask("ask second", "two")
    expect(approve_button(cards.nth(1))).to_be_enabled()
    page.mouse.move(*(place := centre(approve_button(cards.first))))
    answers = watch_answers(page)

    ask("ask third", "older")
    daemon.post(f"/approvals/{first}", approved=False)
    expect(page).to_have_title(re.compile(r"\(2\)"))
    expect(cards.first).to_contain_text("Denied by owner")
    page.clock.fast_forward("01:00")
    expect(cards.locator("pre")).to_have_text(["ask first", "ask second", "ask third"])
    assert centre(approve_button(cards.first)) == place
    page.mouse.click(*place)
    assert answers() == []

    page.mouse.move(0, 0)
    expect(cards.locator("pre")).to_have_text(["ask second", "ask third"])


def test_a_card_that_has_just_moved_takes_no_click(page, daemon, cards, ask):
    first, _ = ask("ask first", "one")
    _, answer = ask("ask second", "two")
    expect(approve_button(cards.nth(1))).to_be_enabled()
    place = centre(approve_button(cards.first))
    answers = watch_answers(page)

    page.get_by_label("Reason").first.focus()  # This keeps the card until the clock has stopped.
    daemon.post(f"/approvals/{first}", approved=False)
    expect(cards.first).to_contain_text("Denied")
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    page.keyboard.press("Escape")
    page.clock.run_for(200)
    assert centre(approve_button(cards)) == place

    page.mouse.click(*place)
    assert answers() == []
    page.clock.run_for(1000)
    page.mouse.click(*place)
    assert answer.result().get("permissionDecision") != "deny"


def test_no_click_counts_that_may_have_been_aimed_at_something_else(page, cards, ask):
    page.set_viewport_size({"width": 390, "height": 600})
    _, answer = ask("ask first", "one")
    ask("ask second", "two")
    expect(approve_button(cards.nth(1))).to_be_enabled()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    answers = watch_answers(page)

    def click(count=1):
        page.mouse.move(*centre(approve_button(cards.first)))
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        return answers()

    page.evaluate("scrollBy(0, 100)")
    assert click() == [], "scrolled"
    page.clock.fast_forward(5000)
    assert click() == [], "frozen since it moved"

    page.keyboard.press("?")
    page.clock.run_for(1000)
    page.get_by_role("button", name="Close").press("Enter")
    assert click() == [], "under a dialog"

    page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
    page.clock.run_for(1000)
    page.evaluate("delete document.hidden")
    assert click() == [], "in a hidden tab"

    page.clock.run_for(1000)
    assert click(count=2) == [], "the end of a double click"
    click()
    assert answer.result() == {}


def test_a_call_that_times_out_stays_with_its_outcome(page, daemon, home, cards):
    for seconds in (2, 10, 50):  # On a slow machine, a short wait is over before it is shown.
        (home / "config.toml").write_text(f"[daemon]\nask_timeout = {seconds}\n")
        assert Session(daemon, "codex").shell("ask to deploy")["permissionDecision"] == "deny"
        if cards.count():
            break

    expect(cards.last).to_contain_text("Timed out, and was denied")
    expect(approve_button(cards.last)).to_be_disabled()


def test_a_reason_that_is_half_typed_does_not_turn_into_shortcuts(page, daemon, cards, ask):
    id, _ = ask("ask to deploy")
    (reason := page.get_by_label("Reason")).fill("Not before")
    daemon.post(f"/approvals/{id}", approved=True)
    expect(cards).to_contain_text("Approved by owner")

    page.clock.fast_forward("01:00")
    page.keyboard.type(" 1 pm?")
    expect(reason).to_be_focused()
    expect(reason).to_have_value("Not before")
    expect(page).to_have_title("Approvals · hookstead")

    page.keyboard.press("Escape")
    expect(cards).to_have_count(0)


def test_a_card_shows_its_folder_and_time_left_and_a_denial_has_a_reason(page, daemon, cards, ask):
    Session(daemon, "codex", cwd="/home/u/first").prompt("Deploy the shop")
    _, answer = ask("ask to deploy", cwd="/home/u/shop")
    expect(cards).to_contain_text("Bash in /home/u/shop · asked by rules")
    expect(cards.get_by_role("link")).to_have_text("Deploy the shop")
    page.clock.fast_forward("02:00")
    expect(cards).to_contain_text(re.compile(r"[12] min \d+ s left"))

    page.get_by_label("Reason").fill("Not on a Friday")
    Session(daemon, "opencode").prompt("News must not wipe what is typed")
    page.get_by_role("button", name="Deny").click()
    assert "Not on a Friday" in answer.result()["permissionDecisionReason"]
    expect(cards).to_contain_text("Denied by owner: Not on a Friday")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    page.get_by_label("Reason").focus()  # This keeps the card while the same call is made again.
    _, answer = ask("ask to deploy", cwd="/home/u/shop")
    approve_button(cards.nth(1)).click()
    assert answer.result() == {}
    expect(cards).to_contain_text(["Denied by owner", "Approved by owner"])


def test_an_approval_can_be_remembered_and_revoked(page, daemon, cards, ask):
    _, answer = ask("ask to deploy")
    expect(cards.get_by_role("option")).to_have_text(["Once", "For this session", "Always"])
    cards.get_by_label("How often").select_option("Always")
    approve_button(cards).click()
    assert answer.result() == {}
    assert Session(daemon, "codex", "another").shell("ask to deploy") == {}

    expect(allowance := page.locator(".allowance")).to_contain_text("ask to deploy")
    allowance.get_by_role("button", name="Revoke").click()
    expect(allowance).to_have_count(0)
    assert daemon.get("/allowances") == []


def test_a_denied_call_can_be_allowed_from_its_row(page, daemon):
    session = Session(daemon, "claude-code")
    assert session.shell("deny by mistake")["permissionDecision"] == "deny"
    page.locator(".row summary").click()
    page.get_by_role("button", name="Allow", exact=True).click()
    expect(page.get_by_text("Allowed once by owner.")).to_be_visible()

    assert "permissionDecision" not in session.shell("deny by mistake")
    assert session.shell("deny by mistake")["permissionDecision"] == "deny"
    session.shell("crash and burn")
    page.get_by_role("button", name="Follow").click()
    page.locator(".row .badge", has_text="overridden").click()
    expect(page.get_by_text("allowance (once)")).to_be_visible()

    page.locator(".row summary", has_text="crash and burn").click()  # No one can lift a failure.
    expect(page.locator(".row[open]")).to_have_count(2)
    expect(page.get_by_role("button", name="Allow", exact=True)).to_have_count(0)


def test_a_key_presses_allow_only_once_and_only_on_purpose(page, daemon, ask):
    id, _ = ask(f"ask {'at length ' * 500}")
    page.locator(".row summary").click()
    page.locator(".row").get_by_role("link").focus()
    daemon.post(f"/approvals/{id}", approved=False)
    expect(page.locator(".row .badge", has_text="denied")).to_be_visible()
    expect(allow := page.get_by_role("button", name="Allow", exact=True)).not_to_be_focused()

    answers = watch_answers(page)
    allow.focus()
    for _ in ("pressed", "held"):
        page.keyboard.down("Enter")
        expect(page.get_by_text("Allowed once by owner.")).to_be_visible()
        allow.focus()
    assert len(answers()) == 1


def test_the_plugins_can_be_paused_and_resumed(page, daemon):
    session, dialog = Session(daemon, "claude-code"), page.get_by_role("dialog")
    page.get_by_role("button", name="Pause plugins").click()
    dialog.get_by_role("combobox", name="Plugin").select_option("rules")
    dialog.get_by_role("button", name="Pause").click()
    expect(page.locator("#problems")).to_contain_text("Paused by")
    assert "permissionDecision" not in session.shell("deny this")
    expect(page.locator(".row .badge")).to_have_text("not enforced")

    page.get_by_role("button", name="Resume plugins").click()
    expect(dialog.locator("form")).not_to_have_attribute("aria-busy", "true")
    expect(dialog.get_by_role("combobox", name="Plugin")).to_have_value("rules")
    dialog.get_by_role("button", name="Resume all").click()
    expect(page.locator("#problems")).to_be_empty()
    assert session.shell("deny this")["permissionDecision"] == "deny"
