"""Who can reach the daemon, and what each token may do."""

import base64
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from support.rig import order, until

SCOPES = ("hook", "executor", "read", "approve", "admin")


@pytest.fixture(scope="module")
def tokens(daemon):
    with ThreadPoolExecutor() as pool:
        made = pool.map(lambda scope: daemon.new_token(f"only-{scope}", scope), SCOPES)
    return dict(zip(SCOPES, made, strict=True))


@pytest.fixture(scope="module")
def routes(daemon):
    paths = daemon.get("/openapi.json")["paths"]
    return [(method, path) for path in paths for method in paths[path] if path != "/health"]


def status_of(daemon, token, method, path):
    path = re.sub(r"{\w+}", "absent", path.replace("{client}", "codex"))
    headers = {"Authorization": f"Bearer {token}".strip()}
    return daemon.http.request(method, path, headers=headers).status_code


def socket_status(daemon, path, token=None, **options):
    try:
        with daemon.socket(path, token, **options):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


@pytest.mark.parametrize("token", ["", "wrong"])
def test_every_route_but_health_needs_a_token(daemon, routes, token):
    pages = [("get", "/"), ("get", "/dashboard/index.html"), ("post", "/sign-in")]
    assert {status_of(daemon, token, *route) for route in routes + pages} == {401}

    headers = {"Authorization": f"Bearer {token}"} if token else {}
    for path in (
        "/events",
        "/threads/absent/events",
        "/executors",
        f"/events?token={daemon.token}",
    ):
        assert socket_status(daemon, path, additional_headers=headers) == 401


@pytest.mark.parametrize("scope", SCOPES)
def test_a_token_opens_what_its_scope_says_and_no_more(daemon, routes, tokens, scope):
    reads = {route for route in routes if route[0] == "get"} - {("get", "/sign-ins")}
    reads |= {"/events", ("post", "/sign-out")}
    answers = {
        ("post", "/approvals/{id}"),
        ("post", "/calls/{key}/allow"),
        ("delete", "/allowances/{id}"),
    }
    expected = {
        "hook": {("post", "/hooks/{client}"), ("post", "/rulings/{client}")},
        "executor": {"/executors"},
        "read": reads,
        "approve": reads | answers,
        "admin": {*routes, "/events", "/executors"},
    }
    token = tokens[scope]
    statuses = {route: status_of(daemon, token, *route) for route in routes}
    statuses |= {path: socket_status(daemon, path, token) for path in ("/events", "/executors")}

    assert {route for route, status in statuses.items() if status != 403} == expected[scope]
    assert 401 not in statuses.values()


def test_the_journal_names_who_approved(daemon, tokens):
    thread = daemon.thread()
    daemon.run(thread, order("risky"))
    (asked,) = daemon.events(thread, "permission.asked")

    for scope, status in (("executor", 403), ("approve", 200)):
        headers = {"Authorization": f"Bearer {tokens[scope]}"}
        reply = daemon.http.post(
            f"/approvals/{asked['id']}", json={"approved": True}, headers=headers
        )
        assert reply.status_code == status
    assert [e["by"] for e in daemon.events(thread, "permission.replied")] == ["only-approve"]


def test_tokens_are_listed_by_name_and_stored_only_as_hashes(daemon, tokens):
    listing = daemon.cli("tokens", "list").stdout
    kept = b"".join(path.read_bytes() for path in daemon.home.rglob("*") if path.is_file())

    for scope, token in tokens.items():
        assert f"only-{scope}" in listing
        assert token not in listing
        assert token.encode() not in kept


def test_a_revoked_token_stops_working_on_idle_sockets_too(daemon):
    token, thread = daemon.new_token("leaver", "admin"), daemon.thread()
    events, executor = f"/threads/{thread}/events", "/executors"
    with daemon.socket(events, token) as socket, daemon.socket(executor, token) as other:
        until(socket, "server.connected")
        assert daemon.cli("tokens", "revoke", "leaver").returncode == 0
        assert status_of(daemon, token, "get", "/status") == 401

        for each in (socket, other):
            with pytest.raises(ConnectionClosed):
                each.recv(30)


def test_a_browser_sends_its_token_as_a_subprotocol(daemon):
    encoded = base64.urlsafe_b64encode(daemon.token.encode()).decode().rstrip("=")
    protocols = ["hookstead", f"bearer.{encoded}"]
    with daemon.socket("/events", additional_headers={}, subprotocols=protocols) as socket:
        assert socket.subprotocol == "hookstead"
    assert socket_status(daemon, "/events", additional_headers={}, subprotocols=["bearer.A"]) == 401


def test_a_dashboard_link_signs_in_once_and_its_cookie_opens_no_data(daemon):
    link = daemon.cli("dashboard", "--no-browser").stdout.strip()
    ticket = link.partition("#token=")[2]
    assert daemon.token not in link
    assert status_of(daemon, ticket, "get", "/status") == 401
    try:
        assert [status_of(daemon, ticket, "post", "/sign-in") for _ in "12"] == [200, 401]
        assert status_of(daemon, "", "get", "/") == 200
        assert status_of(daemon, "", "get", "/threads") == 401
    finally:
        daemon.http.cookies.clear()


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "localhost:PORT", 200),
        ("Host", "[::1]:PORT", 200),
        ("Host", "AGENTS.test", 200),
        ("Host", "rebound.test:PORT", 403),
        ("Host", "127.0.0.1.rebound.test", 403),
        ("Origin", "http://127.0.0.1:PORT", 200),
        ("Origin", "https://app.test", 200),
        ("Origin", "https://app.test.other.test", 403),
        ("Origin", "http://127.0.0.1:1", 403),
        ("Origin", "null", 403),
    ],
)
def test_a_web_page_cannot_reach_it_even_with_the_token(daemon, header, value, status):
    value = value.replace("PORT", str(daemon.port))
    for path in ("/health", "/status"):
        assert daemon.http.get(path, headers={header: value}).status_code == status
    if header == "Origin":
        assert socket_status(daemon, "/events", origin=value) == {200: 101, 403: 403}[status]


def test_only_an_allowed_origin_passes_a_preflight(daemon):
    def allowed(origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        response = daemon.http.options("/threads", headers=headers)
        return response.headers.get("access-control-allow-origin")

    assert allowed("https://app.test") == "https://app.test"
    assert allowed("https://other.test") is None


def test_it_listens_on_loopback_and_its_files_are_private(daemon):
    assert daemon.url.startswith("http://127.0.0.1:")
    paths = [daemon.home, daemon.home / "token", daemon.home / "run", *daemon.home.glob("run/*")]
    paths += daemon.home.glob("*.db*")

    assert {"hook.sock", "daemon.json"} < {path.name for path in paths}
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_no_token_reaches_the_log(daemon, tokens):
    thread = daemon.thread()
    for token in (daemon.token, tokens["admin"]):
        daemon.http.get(f"/{token}?token={token}")
        daemon.post(f"/threads/{thread}/endpoints/tell_log", text=f"Bearer {token}")

        assert token not in daemon.log.read_text()
    assert "Bearer [token]" in daemon.log.read_text()
