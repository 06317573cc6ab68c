"""A real daemon, and a page that fails its test on any script error or outside request."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from support.browser import Session, chromium
from support.daemon import Daemon, call, eventually, write_script

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def daemon(home, project, tmp_path):
    (home / "plugins").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("rules.py"), home / "plugins")
    replies = call("shell", command="echo hello > note.txt"), "The note is written."
    model = write_script(tmp_path / "script.jsonl", *replies)
    (home / "config.toml").write_text(f'model = "{model}"\n[daemon]\nask_timeout = 300\n')
    with Daemon(home, cwd=project) as daemon:
        yield daemon


@pytest.fixture
def visitor(browser, daemon):
    """A page that has not signed in."""
    addresses, errors = [], []
    with browser.new_context(
        base_url=daemon.url, viewport={"width": 1440, "height": 900}
    ) as context:
        page = context.new_page()
        context.on("request", lambda request: addresses.append(request.url))
        page.on("websocket", lambda socket: addresses.append(socket.url))
        page.on("pageerror", errors.append)
        page.on(
            "console", lambda line: "Content Security" in line.text and errors.append(line.text)
        )
        yield page

    assert errors == []
    assert {urlsplit(address).netloc for address in addresses} == {urlsplit(daemon.url).netloc}
    assert not [address for address in addresses if daemon.token in address.partition("#")[0]]


@pytest.fixture
def page(visitor, daemon):
    visitor.goto(f"/#token={daemon.token}")
    expect(visitor.locator("#connection")).to_have_text("Live")
    return visitor


@pytest.fixture
def ask(daemon):
    """Make a Codex call that waits. Returns its approval's id, and a future for its answer."""

    def ask(command, session="codex", **place):
        answer = pool.submit(Session(daemon, "codex", session, **place).shell, command)
        ours = eventually(lambda: [a for a in daemon.get("/approvals") if a["thread"] == session])
        return ours[0]["id"], answer

    with ThreadPoolExecutor() as pool:
        yield ask
        for approval in daemon.get("/approvals"):
            daemon.http.post(f"/approvals/{approval['id']}", json={"approved": False})
