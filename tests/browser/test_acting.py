"""Approvals and chat."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from support.browser import Session


def send(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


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


def test_a_denial_reaches_the_client_with_its_reason(page, daemon):
    page.get_by_role("link", name="Approvals").click()
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(Session(daemon, "codex").shell, "ask to deploy")
        expect(page).to_have_title("(1) Approvals · hookstead")
        page.get_by_label("Reason").fill("Not on a Friday")
        Session(daemon, "opencode").prompt("News must not wipe what is typed")
        page.get_by_role("button", name="Deny").click()
        assert "Not on a Friday" in answer.result()["permissionDecisionReason"]
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()


def test_a_reply_streams_and_can_be_stopped_with_a_message_queued(page, daemon):
    daemon.http.post("/threads", json={"id": "tale", "agent": "storyteller"})
    page.goto("/#/chat/tale")
    expect(page.get_by_text("No messages yet")).to_be_visible()
    send(page, "Tell a story")
    expect(page.locator(".bubble[aria-busy] p")).to_have_text("Once upon a time")

    send(page, "Another")
    expect(page.locator(".bubble", has_text="queued")).to_contain_text("Another")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".row .badge").first).to_have_text("stopped")
    expect(page.locator(".bubble p")).to_have_text(["Tell a story", "Another", "Once upon a time"])
    expect(page.get_by_text("queued")).to_have_count(0)


def test_a_new_thread_has_the_chosen_agent_and_a_bad_folder_loses_no_text(page, daemon):
    page.get_by_role("link", name="Chat").click()
    page.get_by_label("Agent").select_option("storyteller")
    page.get_by_label("Folder").fill("nowhere")
    send(page, "Tell a story")
    expect(page.get_by_role("alert")).to_contain_text("absolute path")

    page.get_by_label("Folder").clear()
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".bubble p")).to_have_text(["Tell a story", "Once upon a time"])
    assert [thread["agent"] for thread in daemon.http.get("/threads").json()] == ["storyteller"]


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
    expect(page.locator(".row")).to_have_count(2)
    expect(page.locator(".row[open] summary")).to_be_focused()
    expect(page.locator("ins")).to_have_text("uv pip list")

    press("?")
    expect(page.get_by_role("dialog", name="Shortcuts")).to_be_visible()
    press("Escape")
    press("4")
    expect(page.get_by_role("heading", name="Chat")).to_be_visible()
    press("/")
    page.keyboard.type("Write a note\n")
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    press("Escape")
    press("3")
    expect(page.get_by_role("heading", name="Approvals")).to_be_visible()
    for key in ("j", "Tab", "Tab", "Tab", "Tab"):
        press(key)
    expect(page.get_by_role("button", name="Approve")).to_be_focused()
    press("Enter")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
