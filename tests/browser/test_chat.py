import re

from playwright.sync_api import expect

from support.browser import send
from support.daemon import call, write_script

MARKDOWN = """\
3. First, with **weight** &amp; `a < b`:
   ```sh
   make all
   ```
4. See [the manual](https://example.com/manual)
   - inner

| name | size |
|---|--:|
| a | 1 |

````md
```py
print()
```
````

<b class=planted>x</b> [run](javascript:alert(1)) [here](/#/approvals)
![a secret](https://example.com/leak.png)
"""


def open_chat(page, daemon, agent="default"):
    daemon.post("/threads", id="own", agent=agent)
    page.goto("/#/chat/own")
    expect(page.get_by_text("No messages yet")).to_be_visible()


def upload(daemon, picture):
    return daemon.http.post("/threads/own/images", content=picture).raise_for_status().json()["id"]


def said(page):
    return page.locator(".bubble p")


def test_a_chat_runs_a_tool_once_it_is_approved(page, project):
    page.get_by_role("link", name="Chat").click()
    send(page, "Write a note")

    approval = page.get_by_role("article", name="Approval for shell")
    expect(approval).to_contain_text("echo hello > note.txt")
    expect(page).to_have_title("(1) Chat · hookstead")
    assert not (project / "note.txt").exists()
    approval.get_by_role("button", name="Approve").click()

    for _ in ("live", "from history"):
        expect(page.locator(".bubble p")).to_have_text(["Write a note", "The note is written."])
        expect(page).to_have_title("Chat · hookstead")
        expect(page.get_by_text("For the model only.")).to_have_count(0)
        page.reload()
    assert (project / "note.txt").read_text() == "hello\n"


def test_a_new_thread_has_the_chosen_agent_and_a_bad_folder_loses_no_text(page, daemon):
    page.get_by_role("link", name="Chat").click()
    page.get_by_role("combobox", name="Agent").select_option("storyteller")
    page.get_by_label("Folder").fill("nowhere")
    send(page, "Tell a story")
    expect(page.get_by_role("alert")).to_contain_text("absolute path")

    page.get_by_label("Folder").clear()
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".bubble p")).to_have_text(["Tell a story", "Once upon a time"])
    assert [thread["agent"] for thread in daemon.http.get("/threads").json()] == ["storyteller"]


def test_a_draft_outlives_a_change_of_view_a_reload_and_a_block(page, daemon):
    open_chat(page, daemon)
    box = page.get_by_label("Message")
    box.fill("block this")
    page.get_by_role("navigation", name="Views").get_by_role("link", name="Chat").click()
    expect(page.get_by_role("combobox", name="Agent")).to_be_visible()
    expect(box).to_have_value("")
    page.go_back()
    expect(box).to_have_value("block this")
    page.reload()
    expect(box).to_have_value("block this")

    box.press("Enter")
    for _ in ("live", "reloaded"):
        expect(page.locator(".remark")).to_contain_text("That is not for the model.")
        expect(box).to_have_value("block this")
        page.reload()


def test_a_queued_message_outlives_a_reload_and_can_be_withdrawn(page, daemon):
    open_chat(page, daemon, "storyteller")
    send(page, "Tell a story")
    expect(page.locator(".bubble[aria-busy] p")).to_have_text("Once upon a time")
    queued = page.locator(".bubble", has_text="queued")
    for number, text in enumerate(["A mistake", "Another"], 1):
        expect(page.get_by_label("Message")).to_have_value("")
        send(page, text)
        expect(queued).to_have_count(number)

    page.reload()
    expect(queued.locator("p")).to_have_text(["A mistake", "Another"])
    queued.first.get_by_role("button", name="Withdraw").click()
    expect(queued.locator("p")).to_have_text(["Another"])
    expect(page.get_by_label("Message")).to_have_value("A mistake")

    page.get_by_role("button", name="Stop").click()
    story = "Once upon a time"
    expect(said(page)).to_have_text(["Tell a story", story, "Another", story])
    expect(page.locator(".remark")).to_contain_text(["cancelled", "withdrawn"])
    expect(queued).to_have_count(0)


def test_markdown_is_drawn_but_text_stays_text_and_nothing_is_fetched(page, daemon, tmp_path):
    open_chat(page, daemon)
    daemon.send("own", "**As typed**", model=write_script(tmp_path / "md.jsonl", MARKDOWN))
    reply = page.locator(".bubble:not([aria-busy]) .markdown")

    expect(reply.locator("ol[start='3'] > li")).to_have_count(2)
    expect(reply.locator("li").first).to_contain_text("First, with weight & a < b:")
    expect(reply.locator("li pre")).to_have_text("make all")
    expect(reply.locator("li li")).to_have_text("inner")
    expect(reply.get_by_role("cell", name="1")).to_have_css("text-align", "right")
    assert reply.locator("> pre").inner_text() == "```py\nprint()\n```"
    expect(reply).to_contain_text("<b class=planted>x</b> [run](javascript:alert(1)) [here](/#/")
    expect(reply.get_by_role("link")).to_have_text(["the manual", "Image: a secret"])
    expect(reply.get_by_role("link").first).to_have_attribute("rel", "noopener noreferrer")
    expect(reply.locator("img, .planted")).to_have_count(0)
    expect(said(page).first).to_have_text("**As typed**")


def test_a_model_that_hangs_shows_the_time_since_its_last_word(page, daemon):
    page.clock.install()
    open_chat(page, daemon, "storyteller")
    send(page, "Tell a story")
    expect(page.locator(".bubble[aria-busy] p")).to_have_text("Once upon a time")
    page.clock.fast_forward("05:00")
    expect(page.get_by_text(re.compile("No word from the model for [56] min"))).to_be_visible()

    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".model-status")).to_be_empty()


def test_a_model_that_is_tried_again_says_why_and_when(page, daemon):
    open_chat(page, daemon, "limited")
    send(page, "Hello")
    for _ in ("live", "reloaded"):
        expect(page.locator(".remark")).to_contain_text("The rate limit is reached.")
        expect(page.get_by_text(re.compile("is tried again in [89] min"))).to_be_visible()
        page.reload()


def test_a_failed_turn_shows_its_whole_error_and_can_be_retried(page, daemon):
    open_chat(page, daemon, "flaky")
    daemon.send("own", "Hello", images=[upload(daemon, page.screenshot())])
    error = page.get_by_text("Choose another model.")
    expect(error).to_be_in_viewport(ratio=1)
    assert error.evaluate("error => error.scrollWidth <= error.clientWidth")

    page.get_by_role("button", name="Retry").click()
    expect(said(page)).to_have_text(["Hello", "Hello", "Hello at last."])
    expect(page.locator(".bubble .image")).to_have_count(2)
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)


def test_images_show_in_a_message_and_in_a_result(page, daemon, tmp_path):
    open_chat(page, daemon, "viewer")
    image = upload(daemon, page.screenshot(path=tmp_path / "shot.png"))
    replies = call("look", path=str(tmp_path / "shot.png")), "It is a dashboard."
    model = write_script(tmp_path / "look.jsonl", *replies)
    daemon.send("own", "What is this?", images=[image], model=model)

    expect(page.get_by_text("It is a dashboard.")).to_be_visible()
    page.locator(".row summary").click()
    for place in (".bubble", ".row"):
        page.locator(f"{place} .images").scroll_into_view_if_needed()
        expect(page.locator(f"{place} img")).to_have_js_property("naturalWidth", 1440)
