"""A team's central daemon: one policy and one audit trail, beside each member's own plugins."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import tomlkit

from support.daemon import Daemon, command, eventually
from support.deployment import Deployment
from support.servers import free_port

POLICY = """
from hookstead import Allow, Ask, Deny, hookimpl

@hookimpl
def tool_execute_before(call):
    answers = {"deny": Deny("WHO says no."), "ask": Ask("WHO asks."), "allow": Allow()}
    return next((answers[name] for name in answers if f"WHO:{name}" in call.command), None)
"""


def with_policy(home, who):
    (home / "plugins").mkdir(parents=True, exist_ok=True)
    (home / "plugins" / "policy.py").write_text(POLICY.replace("WHO", who))
    return home


@pytest.fixture(scope="module")
def team(tmp_path_factory, postgresql, temporal):
    folder = tmp_path_factory.mktemp("team")
    with Deployment(folder, postgresql.new_database(), temporal.address, lease=15) as team:
        with_policy(folder / "node0", "team")
        with_policy(folder / "node1", "team")
        team.start(2)
        yield team


@pytest.fixture(scope="module")
def laptop(team):
    home = with_policy(team.folder / "laptop", "laptop")
    (home / "central-token").write_text(new_token(team, "laptop", "hook"))
    with Daemon(home, env=team.env | {"HOOKSTEAD_STORE": "", "HOOKSTEAD_TOKEN": ""}) as daemon:
        yield daemon


@pytest.fixture(autouse=True)
def pointed_at_the_team(team, laptop):
    point(laptop, url=team.nodes[0].url)


def point(laptop, **central):
    (laptop.home / "config.toml").write_text(tomlkit.dumps({"central": central}))


def tokens(team, *arguments):
    done = command("tokens", *arguments, env=team.env | {"HOOKSTEAD_HOME": str(team.nodes[0].home)})
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def new_token(team, name, scope):
    return tokens(team, "create", name, "--scope", scope)


def request(node, token, method, path, **body):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.request(method, node.url + path, headers=headers, json=body or None)


def ruling(laptop, text, session="s", client="claude-code"):
    """Put a shell command, which is never run, to `hookstead hook`."""
    payload = {"hook_event_name": "PreToolUse", "session_id": session, "cwd": str(laptop.home)}
    payload |= {"tool_name": "Bash", "tool_input": {"command": f"echo {text}"}}
    done = command("hook", client, input=json.dumps(payload), env=laptop.env)
    answer = json.loads(done.stdout or "{}").get("hookSpecificOutput", {})
    return answer.get("permissionDecision"), answer.get("permissionDecisionReason", "")


@pytest.mark.parametrize(
    ("text", "decision", "reason"),
    [
        ("nothing", None, ""),
        ("team:deny", "deny", "team says no."),
        ("team:deny laptop:allow", "deny", "team says no."),
        ("team:allow laptop:deny", "deny", "laptop says no."),
        ("team:deny laptop:ask", "deny", "team says no."),
        ("team:ask laptop:deny", "deny", "laptop says no."),
        ("team:ask laptop:allow", "ask", "team asks."),
        ("team:allow laptop:ask", "ask", "laptop asks."),
    ],
)
def test_the_strictest_answer_wins(laptop, text, decision, reason):
    assert ruling(laptop, text) == (decision, reason)


def test_the_team_has_a_record_of_what_a_member_denied(team, laptop):
    ruling(laptop, "laptop:deny", "audited")
    other = team.nodes[1]
    eventually(lambda: other.get("/threads", search="laptop:audited"))
    (call,) = eventually(lambda: other.events("laptop:audited", "tool.ended"))
    assert call["status"] == "denied"
    assert "laptop says no." in call["result"]


def test_the_journal_says_who_approved(team, laptop):
    other, token = team.nodes[1], new_token(team, "reviewer", "approve")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ruling, laptop, "team:ask", "asked", "codex")  # It cannot ask itself.
        path = f"/approvals/{other.approval('laptop:asked')['id']}"
        member = (laptop.home / "central-token").read_text()
        assert request(other, member, "POST", path, approved=True).status_code == 403
        request(other, token, "POST", path, approved=True).raise_for_status()
        assert asking.result() == (None, "")
    (reply,) = eventually(lambda: other.events("laptop:asked", "permission.replied"))
    assert (reply["by"], reply["approved"]) == ("reviewer", True)


@pytest.mark.parametrize(
    ("scope", "statuses"),
    [
        ("hook", [403, 403, 403, 200]),
        ("executor", [403, 403, 403, 403]),
        ("read", [200, 403, 403, 403]),
        ("approve", [200, 404, 403, 403]),
        ("admin", [200, 404, 200, 200]),
    ],
)
def test_a_token_opens_only_its_scope(team, scope, statuses):
    node, token = team.nodes[1], new_token(team, f"only-{scope}", scope)
    eventually(lambda: request(node, token, "GET", "/threads").status_code != 401)
    answers = [
        request(node, token, "GET", "/threads"),
        request(node, token, "POST", "/approvals/none", approved=True),
        request(node, token, "POST", "/threads", agent="clerk"),
        request(node, token, "POST", "/hooks/codex", hook_event_name="Notification"),
    ]
    assert [answer.status_code for answer in answers] == statuses


def test_a_revoked_token_ends_on_every_node_and_its_calls_are_denied(team, laptop):
    token = new_token(team, "leaver", "hook")
    (laptop.home / "leaver").write_text(token)
    point(laptop, url=team.nodes[0].url, token_file="leaver")

    def statuses():
        return {request(node, token, "GET", "/threads").status_code for node in team.nodes}

    eventually(lambda: statuses() == {403})
    assert ruling(laptop, "nothing") == (None, "")
    tokens(team, "revoke", "leaver")
    eventually(lambda: statuses() == {401})
    decision, reason = ruling(laptop, "laptop:allow")
    assert decision == "deny"
    assert "revoked" in reason
    assert token not in reason + laptop.log.read_text() + team.nodes[0].log.read_text()
    assert "leaver" not in tokens(team, "list")


def test_with_the_central_daemon_out_of_reach_calls_are_denied(laptop):
    address = f"127.0.0.1:{free_port()}"
    point(laptop, url=f"http://user:zebra@{address}")
    decision, reason = ruling(laptop, "laptop:allow")
    assert decision == "deny"
    assert f"http://{address} did not answer" in reason
    assert "zebra" not in reason
