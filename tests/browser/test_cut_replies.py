"""A daemon that ends in the middle of a reply is an outage like any other."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

OUTAGE = "The daemon does not answer."


class CutReply(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "100")
        self.end_headers()
        self.wfile.write(b"{")

    do_POST = do_GET


@pytest.fixture
def cut_replies(visitor):
    with ThreadingHTTPServer(("127.0.0.1", 0), CutReply) as server:
        threading.Thread(target=server.serve_forever).start()
        yield lambda path: visitor.route(
            lambda url: urlsplit(url).path == path,
            lambda route: route.continue_(url=f"http://127.0.0.1:{server.server_port}/"),
        )
        server.shutdown()


def test_a_view_names_the_outage(page, cut_replies):
    cut_replies("/notices")
    page.goto("/#/notices")

    expect(page.get_by_role("main")).to_contain_text(OUTAGE)


def test_a_returning_browser_is_not_told_that_its_link_has_expired(page, daemon, cut_replies):
    page.evaluate("localStorage.clear()")
    cut_replies("/sign-in")
    page.goto(f"/#token={daemon.token}")

    expect(page.get_by_role("dialog")).to_contain_text(OUTAGE)
