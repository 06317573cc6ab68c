"""Every text can be read: at rest, hovered, focused and disabled, in both themes."""

from pathlib import Path

from playwright.sync_api import expect

from support.browser import Session, centre
from support.daemon import write_script

FAINT_TEXTS = Path(__file__).with_name("contrast.js").read_text().partition("\n")[2]
ONE_OF_EACH_KIND = """controls => {
    const kind = (each) => [each.parentElement.id, each.parentElement.className, each.tagName,
        each.className, each.ariaCurrent, each.disabled, each.querySelector(".badge")?.textContent];
    return [...new Map(controls.map((each, at) => [kind(each).join(), at])).values()];
}"""


def faint_texts(page, within):
    faint = set()
    controls = page.locator(within).locator(":is(a, button, summary, select):visible")
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        faint.update(f"{theme} {text}" for text in page.locator("body").evaluate(FAINT_TEXTS))
    for at in controls.evaluate_all(ONE_OF_EACH_KIND):
        control = controls.nth(at)
        control.evaluate("control => control.scrollIntoView({ block: 'center' })")
        page.mouse.move(*centre(control))
        control.focus()
        for theme in ("light", "dark"):
            page.emulate_media(color_scheme=theme)
            faint.update(f"{theme}, hovered {text}" for text in control.evaluate(FAINT_TEXTS))
    return faint


def test_the_sign_in_screen(visitor):
    visitor.goto("/")
    expect(visitor.get_by_role("button", name="Sign in")).to_be_visible()
    assert faint_texts(visitor, "body") == set()


def test_every_view_and_dialog(page, daemon, home, tmp_path, ask):
    session = Session(daemon, "claude-code")
    session.prompt("patch it")
    for word in ("deny", "ask", "pip", "tell", "crash"):
        session.shell(f"{word} this", "amend it")
    session.hook("PreToolUse", tool_name="Bash", tool_use_id="on", tool_input={"command": "make"})
    key = daemon.get("/calls", text="deny this")["calls"][0]["key"]
    daemon.post(f"/calls/{key}/allow", scope="once")
    reply = "# A `b`\n> c `d`\n\n[e `f`](https://example.com)\n\n|g|\n|-|\n|h|\n\n    i"
    daemon.post("/threads", id="own")
    daemon.send("own", "Hello", model=write_script(tmp_path / "md.jsonl", reply))
    daemon.send("own", "block this")
    ask("ask to wait", "waits")
    (home / "plugins" / "broken.py").write_text("raise ValueError")

    faint = set()
    for view, landmark in {
        "activity?plugin=rules": ".row",
        "threads": "a.thread",
        f"threads/claude-code?call={key}": ".diff",
        "chat/own": ".remark",
        "overview": ".rank",
        "plugins": ".plugin",
        "notices": ".notice",
        "sign-ins": "button",
        "approvals": ".allowance",
    }.items():
        page.goto(f"/#/{view}")
        expect(page.locator(f"main {landmark}").first).to_be_visible()
        expect(page.locator("[aria-disabled]:visible")).to_have_count(0)
        faint |= faint_texts(page, "main")

    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_role("button", name="Approve")).to_have_attribute("disabled", "")
    faint |= faint_texts(page, "main") | faint_texts(page, ".side") | faint_texts(page, ".banner")
    for opener in ("Pause plugins", "Details", "Shortcuts", "Sign out"):
        page.get_by_role("button", name=opener).click()
        expect(page.get_by_role("dialog")).to_be_visible()
        faint |= faint_texts(page, "dialog[open]")
        page.keyboard.press("Escape")
    assert faint == set()
