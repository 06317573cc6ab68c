from playwright.sync_api import expect

from support.browser import Session


def test_the_keyboard_is_enough(page, daemon):
    press, session = page.keyboard.press, Session(daemon, "claude-code")
    session.shell("pip list")
    session.shell("ls")
    expect(page.locator(".row")).to_have_count(2)

    press("/")
    page.keyboard.type("pip 1j")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    for key in ("Backspace", "Backspace", "Escape"):
        press(key)
    expect(page.locator(".row")).to_have_count(1)
    press("j")
    press("Enter")
    session.shell("pip check")
    expect(page.get_by_role("button", name="Follow (1 new)")).to_be_visible()
    expect(page.locator(".row[open] summary")).to_be_focused()
    expect(page.locator("ins")).to_have_text("uv pip list")

    press("?")
    expect(page.get_by_role("dialog", name="Shortcuts")).to_be_visible()
    press("Escape")
    press("4")
    expect(page.get_by_role("heading", name="Chat", exact=True)).to_be_visible()
    press("/")
    page.keyboard.type("Write a note\n")
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    press("Escape")
    press("3")
    expect(page.get_by_role("heading", name="Approvals")).to_be_visible()
    expect(page.get_by_role("article")).to_be_visible()
    for key in ("j", "Tab", "Tab", "Tab", "Tab", "Tab"):
        press(key)
    expect(page.get_by_role("button", name="Approve")).to_be_focused()
    press("Enter")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
