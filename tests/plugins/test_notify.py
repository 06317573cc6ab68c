import asyncio
import json
import re
import socket
import sys

import pytest

from support.models import calls
from support.workbench import bench as bench


class Webhook:
    status = 204
    """`None` never answers."""

    def __init__(self):
        self.posts = []

    async def serve(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        length = int(re.search(rb"(?i)content-length: (\d+)", head)[1])
        self.posts.append(json.loads(await reader.readexactly(length)))
        if self.status:
            writer.write(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % self.status)
        else:
            await reader.read()
        writer.close()


@pytest.fixture
async def webhook(bench, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    webhook = Webhook()
    async with await asyncio.start_server(webhook.serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        bench.plugins["notify"] = {"webhook": f"http://127.0.0.1:{port}/secret-path"}
        yield webhook


async def test_the_end_of_a_turn_is_posted_without_its_words(bench, webhook):
    await bench.turn("Private words.")

    assert webhook.posts == [
        {
            "text": "hookstead in project: turn completed",
            "event": "turn.ended",
            "status": "completed",
            "approval": None,
            "thread": "main",
            "runtime": "hookstead",
        }
    ]


async def test_an_exempt_webhook_is_reached_whatever_the_proxy(bench, webhook, monkeypatch):
    monkeypatch.setenv("all_proxy", bench.plugins["notify"]["webhook"].replace("http", "socks"))
    monkeypatch.setenv("no_proxy", "::1/128,127.0.0.0/8")
    await bench.turn("Done.")

    assert len(webhook.posts) == 1


async def test_a_waiting_approval_is_posted_once(bench, webhook):
    result = await bench.turn(calls(("shell", {"command": "true"})), confirm=True)

    [post] = webhook.posts
    assert post["approval"] == result.approvals[0].id
    assert "shell waits for approval" in post["text"]


async def test_the_end_of_a_sub_agents_turn_is_no_news(bench, webhook):
    await bench.delegate()

    assert [post["thread"] for post in webhook.posts] == ["main"]


async def test_events_can_be_chosen(bench, webhook):
    bench.plugins["notify"]["events"] = ["permission.asked"]

    await bench.turn("Done.")

    assert webhook.posts == []


async def test_details_are_text_and_never_a_mention(bench, webhook):
    bench.plugins["notify"]["details"] = True

    await bench.turn("<!channel>\x1b\nhi")

    assert webhook.posts[0]["text"].endswith("\n&lt;!channel&gt; hi")


@pytest.mark.parametrize(("status", "cause"), [(500, "answered 500"), (None, "did not answer")])
async def test_a_failing_webhook_gives_one_notice_without_its_url(bench, webhook, status, cause):
    webhook.status = status
    bench.plugins["notify"]["time_limit"] = 5 if status else 0.2

    results = await bench.turns("main", "main")

    assert [result.status for result in results] == ["completed"] * 2
    [notice] = bench.notices
    assert cause in notice
    assert "secret-path" not in notice


async def test_a_dead_webhook_gives_a_notice(bench, webhook):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        bench.plugins["notify"]["webhook"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        await bench.turn("Done.")

    [notice] = bench.notices
    assert "The webhook at 127.0.0.1" in notice


NOTIFIER = "osascript" if sys.platform == "darwin" else "notify-send"


async def test_the_desktop_gets_text_as_arguments(bench):
    shown = bench.root / "shown"
    bench.program(NOTIFIER, f"printf '%s\\n' \"$@\" > '{shown}'")
    bench.plugins["notify"] = {"details": True}

    await bench.turn('--help "$(echo ran)"')

    assert shown.read_text().splitlines()[-3:] == [
        "--",
        "hookstead in project: turn completed",
        '--help "$(echo ran)"',
    ]


async def test_no_desktop_does_not_stop_the_webhook(bench, webhook):
    bench.program(NOTIFIER, "exit 1")
    bench.plugins["notify"]["desktop"] = True

    await bench.turn("Done.")

    assert len(webhook.posts) == 1
    [notice] = bench.notices
    assert "desktop = false" in notice
