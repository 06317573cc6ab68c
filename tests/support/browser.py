"""Chromium, and coding clients' sessions for it to watch."""

import contextlib
import itertools
import shutil

from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextlib.contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


def send(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def rows(page):
    """The text of each row that is shown."""
    return page.locator(".row .row-text > span")


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


class Session:
    """Posts what a coding client's hooks would. No command in it is ever run."""

    def __init__(self, daemon, client, id=None, cwd="/home/u/proj"):
        self.daemon, self.client, self.id, self.cwd = daemon, client, id or client, cwd
        self._numbers = itertools.count(1)

    def prompt(self, text):
        if self.client == "opencode":
            return self.opencode("chat.message", {}, {"parts": [{"text": text}]})
        return self.hook("UserPromptSubmit", prompt=text)

    def call(self, tool, args, result="ok"):
        """Propose a call, and unless it is denied, report its result. Return the first answer."""
        id = f"call_{next(self._numbers)}"
        if self.client == "opencode":
            given = {"tool": tool, "callID": id}
            answer = self.opencode("tool.execute.before", given, {"args": args})
            if "error" not in answer:
                given["args"] = answer.get("args", args)
                self.opencode("tool.execute.after", given, {"output": result})
            return answer

        given = {"tool_name": tool, "tool_use_id": id, "tool_input": args}
        answer = self.hook("PreToolUse", **given).get("hookSpecificOutput", {})
        if answer.get("permissionDecision") != "deny":
            given["tool_input"] = answer.get("updatedInput", args)
            self.hook("PostToolUse", **given, tool_response=result)
        return answer

    def shell(self, command, result="ok"):
        tool = "bash" if self.client == "opencode" else "Bash"
        return self.call(tool, {"command": command}, result)

    def stop(self, text):
        if self.client == "opencode":
            return self.opencode("session.stop", {"text": text}, {})
        return self.hook("Stop", last_assistant_message=text)

    def hook(self, name, **fields):
        return self._post(hook_event_name=name, session_id=self.id, cwd=self.cwd, **fields)

    def opencode(self, name, given, made):
        given = {"sessionID": self.id, **given}
        return self._post(hook=name, input=given, output=made, directory=self.cwd)

    def _post(self, **payload):
        return (
            self.daemon.http.post(f"/hooks/{self.client}", json=payload).raise_for_status().json()
        )
