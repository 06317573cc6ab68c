"""Take the dashboard's picture: `PYTHONPATH=tests python tests/browser/picture.py`.

The sessions are made up. The daemon, the plugins and their answers are real.
"""

import contextlib
import tempfile
import threading
import time
from pathlib import Path

import httpx
from playwright.sync_api import expect

from support.browser import Session, chromium
from support.daemon import Daemon, eventually

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "dashboard.png"

PLUGINS = {
    "use_uv": """
        if call.command.startswith("pip install "):
            return call.with_command(call.command.replace("pip install", "uv add"))""",
    "migrations": """
        if "alembic upgrade" in call.command:
            return Ask("This changes the staging database.")""",
}


def furnish(home):
    (home / "plugins").mkdir(parents=True)
    (home / "config.toml").write_text("[daemon]\nask_timeout = 300\n[plugins.guard]\n")
    head = "from hookstead import Ask, hookimpl\n@hookimpl\ndef tool_execute_before(call):"
    for name, body in PLUGINS.items():
        (home / "plugins" / f"{name}.py").write_text(head + body)


def work(daemon, pause=1.3):
    claude = Session(daemon, "claude-code", cwd="/home/u/shop")
    codex = Session(daemon, "codex", cwd="/home/u/billing")
    opencode = Session(daemon, "opencode", cwd="/home/u/website")
    docs = Session(daemon, "claude-code", "docs", cwd="/home/u/shop")

    docs.prompt("Bring the API reference up to date")
    for page in ["orders", "invoices", "refunds"]:
        docs.call("Edit", {"file_path": f"/home/u/shop/docs/{page}.md"})
        time.sleep(pause)
    docs.stop("Three pages are updated.")

    def migrate():
        with contextlib.suppress(httpx.HTTPError):  # It still waits when the daemon ends.
            codex.shell("alembic upgrade head")

    for step, *arguments in [
        (codex.prompt, "Add a currency column to invoices"),
        (opencode.prompt, "Tidy the release branch"),
        (codex.shell, "alembic revision -m 'invoice currency'"),
        (opencode.shell, "git log --oneline main..release"),
        (claude.prompt, "Retry failed webhooks with backoff"),
        (claude.call, "Read", {"file_path": "/home/u/shop/webhooks.py"}),
        (opencode.shell, "git push --force origin main"),
        (opencode.stop, "The force push was refused, so I will open a pull request."),
        (claude.shell, "pip install stamina httpx", "Installed 2 packages in 14ms"),
        (claude.call, "Edit", {"file_path": "/home/u/shop/webhooks.py"}),
        (threading.Thread(target=migrate, daemon=True).start,),
    ]:
        step(*arguments)
        time.sleep(pause)
    eventually(lambda: daemon.http.get("/approvals").json())


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        furnish(home := Path(folder, "home"))
        with Daemon(home, cwd=folder) as daemon:
            work(daemon)
            size = {"width": 1440, "height": 860}
            page = browser.new_page(viewport=size, device_scale_factor=1.5)
            page.goto(f"{daemon.url}/#token={daemon.token}")
            page.get_by_role("link", name="Tidy the release branch").wait_for()
            page.locator("summary", has_text="uv add").click()
            page.mouse.move(0, 0)
            expect(page.get_by_role("button", name="Approve")).to_be_enabled()
            expect(page.get_by_role("button", name="Follow")).to_be_visible()
            page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
