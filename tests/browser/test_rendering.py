"""Whatever the data is, it stays text and stays on the screen."""

from urllib.parse import quote

from playwright.sync_api import expect

from support.browser import Session
from support.daemon import call, write_script

HOSTILE = "\"'><img class=planted src=x onerror=alert(1)><script class=planted>alert(1)</script>"


def test_hostile_html_in_every_field_stays_text_at_phone_width(page, daemon, home, tmp_path):
    (home / "plugins" / "<b class=planted>.py").write_text(f"raise ValueError({HOSTILE!r})")
    (home / "plugins" / "agents.py").write_text(
        "from hookstead import Agent, hookimpl\n@hookimpl\n"
        f"def register_agents(): return [Agent(id='odd', description={HOSTILE!r}).build()]"
    )
    daemon.kill()
    daemon.start()

    session = Session(daemon, "claude-code", cwd=f"/home/u/{HOSTILE}")
    session.prompt(f"patch {HOSTILE}")
    for word in ("deny", "tell", "crash", "pip", "ask"):
        session.shell(f"{word} {HOSTILE}", f"amend {HOSTILE}")
    session.call(HOSTILE, {HOSTILE: {HOSTILE: HOSTILE}, "__proto__": "x" * 9000}, HOSTILE)
    session.hook(HOSTILE, detail=HOSTILE)
    session.hook("SubagentStart", agent_id=HOSTILE, agent_type=HOSTILE)
    session.stop(HOSTILE)

    unseen = "\u202e\u061c\u2028\xad\U000e0041\xa0\u200d"
    escapes = "".join(f"\\u{{{ord(each):x}}}" for each in unseen)
    reply = call("shell", command=f"ask {HOSTILE}{unseen}")
    reply["text"] = f"`{HOSTILE}`\n```\n{HOSTILE}"
    model = write_script(tmp_path / "odd.jsonl", reply)
    daemon.http.post("/threads", json={"id": "own"})
    daemon.http.post("/threads/own/endpoints/emit", json={"name": HOSTILE, "text": HOSTILE})
    daemon.http.post("/threads/own/messages", json={"content": HOSTILE, "model": model})
    expect(page.locator(".approval pre")).to_have_text(f"ask {HOSTILE}{escapes}")
    expect(page.locator(".approval h3")).to_contain_text(escapes.partition("\\u{a0}")[0])
    expect(page.locator(".approval h3")).not_to_contain_text("200d")  # Emoji need it.
    (home / "config.toml").write_text(f"'{HOSTILE[2:]}' = 1\n")

    page.set_viewport_size({"width": 360, "height": 740})
    for view, landmark in {
        "threads": "a.thread",
        "threads/claude-code": ".diff",
        "chat/claude-code": ".bubble",
        "threads/own": ".row",
        "chat/own": ".bubble pre",
        "chat": "option[value=odd]",
        "approvals": ".approval",
        "plugins": ".plugin pre",
        f"threads/{HOSTILE.replace('/', '')}": ".empty",
        "activity": ".row",
        "threads?search=planted": "section a.thread",
        f"activity?rule={quote(HOSTILE)}": ".chip",
        "overview": ".rank",
        "notices": ".notice",
    }.items():
        page.goto(f"/#/{view}")
        expect(page.locator(landmark, has_text="<img class=planted").first).to_be_attached()
        page.evaluate("""async () => {
            for (const row of document.querySelectorAll("details")) row.open = true;
            await new Promise(requestAnimationFrame);
        }""")
        assert page.locator(".planted").count() == 0, view
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
    expect(page.locator("#problems")).to_contain_text("<img class=planted")


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    body, light, dark = page.locator("body"), "rgb(247, 246, 242)", "rgb(18, 21, 22)"
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)

    page.get_by_role("button", name="Theme: auto").click()
    page.reload()
    expect(body).to_have_css("background-color", light)
