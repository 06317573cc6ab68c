"""The working tree is installed over the released version, whose daemons are running."""

import contextlib
import json
import re
import shlex
import subprocess

import httpx
import pytest
from attrs import frozen

from install.environments import ROOT, Environment, InstalledUser, build_wheel, command_in, run
from support.daemon import call, eventually, write_script
from support.payloads import CLIENTS, denial, shell
from support.rig import is_alive

RELEASE = "5e4de70c36ccc3208c41fc5336ace802af1b1930"

USER_PLUGIN = """
from hookstead import Ask, Deny, hookimpl

@hookimpl
def tool_execute_before(call):
    if call.command == "echo rewrite":
        return call.with_command("echo rewritten")
    if call.args.get("item") == "contraband":
        return Deny("The daemon says no.")
    return {"echo deny": Deny("The user says no."), "echo ask": Ask("Sure?")}.get(call.command)
"""

PROJECT_PLUGIN = """
from attrs import frozen
from hookstead import Deny, hookimpl

@frozen
class Settings:
    label: str = "default"

@hookimpl
def tool_execute_before(call, session, settings):
    return Deny(f"{settings.label} in {session.project}") if call.command == "echo where" else None
"""

PROJECT_FILES = {
    "hookstead.toml": '[plugins.where]\nlabel = "Configured"\n',
    ".hookstead/plugins/where.py": PROJECT_PLUGIN,
    ".claude/settings.json": '{"hooks": {}}\n',
    ".claude/hooks/check.sh": "exit 0\n",
    ".codex/hooks.json": '{"hooks": {}}\n',
    ".opencode/plugins/own.js": "export const Own = async () => ({});\n",
}

SHOP_PLUGIN = '''
from hookstead import Agent, Rewrite, ThreadState, hookimpl, tool

@tool
def price(item: str) -> int:
    """Look up a price."""
    return {"kettle": 500}[item]

@tool(uses=["price"])
async def quote(item: str, thread: ThreadState) -> str:
    """Quote for an item."""
    thread.emit("progress", {"item": item})
    cents = (await thread.invoke_tool("price", {"item": item})).result
    await thread.inject_message("system", "Quoted.", silent=True)
    latest = (await thread.get_messages(include_silent=True)).messages
    return f"{cents} cents; noted: {any(each.content == 'Quoted.' for each in latest)}"

def correct(call):
    return Rewrite({"item": "kettle"}) if call.args["item"] == "ketle" else None

@hookimpl
def register_agents():
    shop = Agent("shop", tools=[price, quote]).before("tool.execute", correct)
    return [shop, Agent("front", tools=[shop.as_tool()])]
'''

MEMBER_PLUGIN = """
from hookstead import Deny, hookimpl

@hookimpl
def tool_execute_before(call):
    return Deny("The member says no.") if call.command == "echo local" else None
"""

HOOK_FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "opencode": ".config/opencode/plugins/hookstead.js",
}


class Api:
    """A daemon's HTTP API, with one token."""

    def __init__(self, url, token):
        self.url, self._headers = url, {"Authorization": f"Bearer {token}"}

    def _request(self, method, path, **options):
        response = httpx.request(
            method, self.url + path, headers=self._headers, timeout=60, trust_env=False, **options
        )
        assert response.status_code == 200, response.text
        return response.json()

    def get(self, path, **query):
        return self._request("GET", path, params=query)

    def post(self, path, **body):
        return self._request("POST", path, json=body)

    def events(self, thread, type):
        events = self.get("/history", thread=thread, after=0, limit=1000)["events"]
        return [event for event in events if event["type"] == type]

    def endings(self, thread, count=1):
        """Wait until a thread's turns have ended or paused so often, and return their statuses."""
        eventually(lambda: len(self.events(thread, "turn.ended")) >= count)
        return [event["status"] for event in self.events(thread, "turn.ended")]


@frozen
class Home:
    """A home as the released version left it."""

    user: InstalledUser
    api: Api
    pid: int
    foreground: subprocess.Popen | None
    commands: dict[str, str]
    client_files: dict


def install_hook(user, client):
    """Install a client's hook, and return the command that the client would run."""
    user.run("install", client)
    path = user.folder / HOOK_FILES[client]
    if client == "opencode":
        return shlex.join(json.loads(re.search(r"const COMMAND = (.*);", path.read_text())[1]))
    return command_in(path, "PreToolUse")


def propose(user, command, client, text):
    """Put a shell command, which is never run, to a hook command."""
    payload = json.dumps(shell(client, text)).replace("/home/u/proj", str(user.project))
    return user.hook(command, json.loads(payload))


def client_files(user):
    folders = [user.folder / ".claude", user.folder / ".codex"]
    return {path: path.read_bytes() for each in folders for path in each.iterdir()}


def make_home(stack, user, *, in_foreground):
    (user.home / "plugins" / "rules.py").write_text(USER_PLUGIN)
    for name, text in PROJECT_FILES.items():
        (user.project / name).parent.mkdir(parents=True, exist_ok=True)
        (user.project / name).write_text(text)
    trusted = user.run("trust")
    assert [name for name in PROJECT_FILES if name not in trusted] == []
    token = user.run("tokens", "create", "old", "--scope", "admin").strip()
    commands = {client: install_hook(user, client) for client in CLIENTS}

    foreground = stack.enter_context(user.running("serve")) if in_foreground else None
    if foreground:
        eventually((user.home / "run" / "daemon.json").exists)
    for client, command in commands.items():
        reply = propose(user, command, client, "echo where")
        assert denial(reply) == f"Configured in {user.project}"

    api = Api(user.daemon["url"], token)
    model = write_script(user.folder / "ask.jsonl", call("shell", command="echo ask"), "Done.")
    api.post("/threads", id="waits", cwd=str(user.project))
    api.post("/threads/waits/messages", content="Go.", model=model, confirm=False)
    assert api.endings("waits") == ["waiting"]
    return Home(user, api, user.daemon["pid"], foreground, commands, client_files(user))


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The released version's wheel."""
    archive = tmp_path_factory.mktemp("release") / "hookstead.tar.gz"
    run("git", "archive", "--prefix=hookstead/", "--output", archive, RELEASE, cwd=ROOT)
    return build_wheel(archive, archive.parent)


@pytest.fixture(scope="module")
def homes(release, tmp_path_factory):
    """Two homes that share an environment, which is upgraded under their daemons."""
    environment = Environment(tmp_path_factory.mktemp("venv"), release)
    with contextlib.ExitStack() as stack:
        homes = {}
        for start in ("on-demand", "foreground"):
            user = stack.enter_context(InstalledUser(environment, tmp_path_factory.mktemp(start)))
            homes[start] = make_home(stack, user, in_foreground=start == "foreground")
        environment.pip("install", ROOT)
        # The two may have the same version number, so check that pip has replaced the files.
        user.execute("python", "-c", "import hookstead.adapters")
        yield homes


@pytest.fixture(params=["on-demand", "foreground"])
def old(homes, request):
    return homes[request.param]


@pytest.fixture(scope="module")
def released(release, tmp_path_factory):
    """An environment that stays at the released version."""
    return Environment(tmp_path_factory.mktemp("released"), release)


@pytest.fixture
def upgraded(homes):
    """A home whose new daemon runs."""
    home = homes["on-demand"]
    assert judge(home, "codex", "echo hello") == {}
    assert home.user.daemon["pid"] != home.pid
    return home


def judge(home, client, text):
    return propose(home.user, home.commands[client], client, text)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_old_commands_deny_and_pass(old, client):
    assert denial(judge(old, client, "echo deny")) == "The user says no."
    assert judge(old, client, "echo hello") == {}


def test_the_daemon_hands_over_at_the_same_address(old):
    judge(old, "codex", "echo hello")

    status = json.loads(old.user.run("status", "--json"))

    assert status["pid"] != old.pid
    assert (status["url"], status["problems"]) == (old.api.url, [])
    if old.foreground:
        assert old.foreground.poll() is None, "a supervisor would start a second daemon"
    else:
        eventually(lambda: not is_alive(old.pid))


@pytest.mark.parametrize("client", CLIENTS)
def test_the_project_is_still_wholly_trusted(old, client):
    assert denial(judge(old, client, "echo where")) == f"Configured in {old.user.project}"


def test_the_old_token_approves_the_waiting_turn_and_it_ends(old):
    judge(old, "codex", "echo hello")
    assert old.api.get("/status")["pid"] != old.pid
    [approval] = old.api.get("/approvals")

    old.api.post(f"/approvals/{approval['id']}", approved=True)

    assert old.api.endings("waits", 2) == ["waiting", "completed"]
    [ended] = old.api.events("waits", "tool.ended")
    assert (ended["status"], ended["result"]) == ("success", "ask\n")


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_install_has_nothing_to_change(old, client):
    assert "Already installed" in old.user.run("install", client)
    assert client_files(old.user) == old.client_files


def test_a_released_executor_serves_the_new_daemon(upgraded, released, tmp_path):
    api, user = upgraded.api, InstalledUser(released, tmp_path / "executor")
    (user.home / "plugins" / "shop.py").write_text(SHOP_PLUGIN)
    token = upgraded.user.run("tokens", "create", "shop", "--scope", "executor").strip()
    replies = call("quote", item="ketle"), call("quote", item="contraband"), "Done."
    model = write_script(tmp_path / "shop.jsonl", *replies)

    with user.running("executor", "--connect", api.url, HOOKSTEAD_TOKEN=token):
        eventually(lambda: "shop" in [agent["id"] for agent in api.get("/agents")])
        api.post("/threads", id="order", agent="shop")
        api.post("/threads/order/messages", content="Quote.", model=model)
        assert api.endings("order") == ["completed"]

        model = write_script(tmp_path / "front.jsonl", call("shop", prompt="Quote."), "Done.")
        api.post("/threads", id="front", agent="front")
        api.post("/threads/front/messages", content="Ask the shop.", model=model)
        eventually(lambda: any(e["thread"] == "front" for e in api.events("front", "tool.ended")))

    assert api.events("front", "tool.ended")[-1]["status"] == "success"
    quoted, refused = (e for e in api.events("order", "tool.ended") if e["name"] == "quote")
    assert (quoted["status"], quoted["result"]) == ("success", "500 cents; noted: True")
    assert (refused["status"], refused["result"]) == ("denied", "The daemon says no.")
    assert [event["data"] for event in api.events("order", "event")] == [{"item": "kettle"}]


def test_a_released_member_obeys_the_new_central_daemon(upgraded, released, tmp_path):
    token = upgraded.user.run("tokens", "create", "laptop", "--scope", "hook").strip()

    with InstalledUser(released, tmp_path / "member") as member:
        member.configure(f'[central]\nurl = "{upgraded.api.url}"\n')
        (member.home / "central-token").write_text(token)
        (member.home / "plugins" / "local.py").write_text(MEMBER_PLUGIN)
        for client in CLIENTS:
            command = install_hook(member, client)
            denied, local, passed, rewritten = (
                propose(member, command, client, f"echo {word}")
                for word in ("deny", "local", "hello", "rewrite")
            )
            assert (denial(denied), denial(local)) == ("The user says no.", "The member says no.")
            assert passed == {}
            assert '"command": "echo rewritten"' in json.dumps(rewritten)

    threads = [each for each in upgraded.api.get("/threads") if each["id"].startswith("laptop:")]
    assert sorted(each["runtime"] for each in threads) == sorted(CLIENTS)


# These two end the daemons, so they come last.


def test_a_signal_to_the_old_foreground_process_ends_the_new_daemon(homes):
    home = homes["foreground"]
    judge(home, "codex", "echo hello")
    successor = home.user.daemon["pid"]

    home.foreground.terminate()

    assert home.foreground.wait(30) == 0
    eventually(lambda: not is_alive(successor))


def test_the_old_commands_fail_closed_with_no_daemon(old):
    with old.user.without_daemon():
        for client in CLIENTS:
            assert "the daemon did not start" in denial(judge(old, client, "echo hello"))
