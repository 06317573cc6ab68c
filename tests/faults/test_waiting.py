"""While a call waits in a client that cannot ask, the hook command tells the person."""

import json
import os
import re
import select
import socket
import subprocess
import sys
import termios
import tty

import pytest

from hookstead._clients.install import hook_command
from hookstead_launcher import VERSION
from support.daemon import eventually
from support.fake_secrets import GITHUB
from support.payloads import ADAPTERS, denial, shell
from support.users import User

CONFIG = "ask_timeout = 100\n[plugins.redact]\n"

# Like Codex: it has the terminal, and runs each hook in a session of its own.
CLIENT = """
import fcntl, os, subprocess, sys, termios
fcntl.ioctl(os.open(sys.argv[1], os.O_RDWR), termios.TIOCSCTTY, 0)
hook = subprocess.Popen(sys.argv[2:], start_new_session=True)
os.close(1)
os.read(int(os.environ["ENDED"]), 1)
hook.kill()
"""

DESKTOP = """#!{python}
import json, sys
with open({record!r}, "a") as record:
    print(json.dumps(sys.argv[1:]), file=record)
"""


class Terminal:
    """A pseudo-terminal, and all that has been written to it."""

    def __init__(self):
        self._screen, self.device = os.openpty()
        termios.tcsetwinsize(self.device, (30, 300))
        self._written = b""

    def read(self):
        while select.select([self._screen], [], [], 0)[0]:
            self._written += os.read(self._screen, 65_536)
        return self._written.decode(errors="replace")

    def wait_for(self, pattern):
        return eventually(lambda: re.search(pattern, self.read()))

    def close(self):
        os.close(self._screen)
        os.close(self.device)


@pytest.fixture
def user(tmp_path):
    with User.under(tmp_path) as user:
        user.adopt_house_rules()
        user.configure(CONFIG)
        yield user


@pytest.fixture(autouse=True)
def desktop(user, tmp_path):
    """Stands in for the desktop's programs. Call it for the arguments that they were given."""
    record, folder = tmp_path / "desktop.jsonl", tmp_path / "bin"
    record.touch()
    folder.mkdir()
    for name in ("notify-send", "osascript"):
        (folder / name).write_text(DESKTOP.format(python=sys.executable, record=str(record)))
        (folder / name).chmod(0o755)
    user.env["PATH"] = f"{folder}:{user.env['PATH']}"
    return lambda: [json.loads(line) for line in record.read_text().split("\n")[:-1]]


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    terminal.close()


@pytest.fixture
def call(user, terminal):
    """Start a hook call under a client on the terminal. Read its reply from the result."""
    clients, (ended, end) = [], os.pipe()

    def call(command):
        hook = hook_command(ADAPTERS["codex"], for_everyone=True)
        client = subprocess.Popen(
            [sys.executable, "-c", CLIENT, os.ttyname(terminal.device), *hook],
            env=user.env | {"ENDED": str(ended)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[ended],
            start_new_session=True,
            text=True,
        )
        clients.append(client)
        with client.stdin:
            client.stdin.write(payload(user, command))
        return client.stdout

    yield call
    os.close(end)
    os.close(ended)
    for client in clients:
        client.wait()
        client.stdout.close()


def payload(user, command):
    return json.dumps(shell("codex", command) | {"cwd": str(user.project)})


def test_the_terminal_and_the_desktop_are_told_how_to_answer(user, call, terminal, desktop):
    reply = call("touch doubtful")

    id = terminal.wait_for(r"hookstead allow (\w{8})\s+Refuse: +hookstead approvals deny \1")[1]
    [[*_, title, body]] = eventually(desktop)
    assert title.startswith("hookstead: A call in proj waits 100 s")
    for words in ("touch doubtful", "Is this wise?", f"hookstead allow {id}"):
        assert words in terminal.read()
        assert words in body

    user.run("allow", id)
    answer = reply.read()
    assert denial(answer) is None
    assert "hookstead allow" not in answer


def test_a_command_is_masked_before_it_is_cut_and_stays_text(call, terminal, desktop):
    start = "echo doubtful \x1b]0;title\x07 \x9b2J \u202e <b> \\n\nnext ".ljust(160, "x")
    call(f"{start} {GITHUB} {'y' * 500}")

    terminal.wait_for("approvals deny")
    [[*_, body]] = eventually(desktop)

    shown = terminal.read().removesuffix("\a")
    assert r"doubtful \x1b]0;title\x07 \x9b2J \u202e <b> \n\nnext" in shown
    assert "[REDACTED:github-token]" in shown
    assert "(cut short)" in shown
    assert shown.replace("\r\n", "").isprintable()
    assert GITHUB[:10] not in shown + body
    assert sys.platform == "darwin" or r"&lt;b&gt; \\n" in body


def test_a_full_screen_is_covered_and_then_given_back(user, call, terminal):
    tty.setraw(terminal.device)
    reply = call("touch doubtful")
    id = terminal.wait_for(r"\x1b\[5;1H\x1b\[2K +Refuse: +hookstead approvals deny (\w{8})\x1b8")[1]

    user.run("approvals", "deny", id)

    assert "Denied by" in denial(reply.read())
    terminal.wait_for(r"\x1b\[5;1H\x1b\[2K\x1b8")
    eventually(lambda: termios.tcgetwinsize(terminal.device) == (30, 300))


def test_a_terminal_that_takes_no_output_does_not_hold_up_the_answer(user, call, terminal):
    termios.tcflow(terminal.device, termios.TCOOFF)  # as by Ctrl-S
    reply = call("touch doubtful")
    [approval] = eventually(lambda: user.listing("approvals"))

    user.run("allow", approval["id"])

    assert denial(reply.read()) is None


def test_with_no_way_to_tell_the_person_a_call_still_waits(user, call, terminal):
    user.env["PATH"] = "/nowhere"
    reply = call("touch doubtful")
    [approval] = eventually(lambda: user.listing("approvals"))

    user.run("allow", approval["id"])

    assert denial(reply.read()) is None
    assert terminal.read() == ""


def test_the_desktop_is_left_to_the_notify_plugin(user, call, terminal, desktop):
    user.configure(f"{CONFIG}[plugins.notify]\n")
    reply = call("touch doubtful")
    id = terminal.wait_for(r"hookstead allow (\w{8})")[1]
    eventually(desktop)

    user.run("allow", id)
    reply.read()

    [[*_, title, _]] = desktop()
    assert title == "codex in proj: Bash waits for approval"


def test_a_question_that_allow_cannot_lift_names_the_command_that_can(user, call, terminal):
    system = user.home / "no-system-config.toml"
    system.write_text(
        '[plugins.guard]\nrequired = true\n[[plugins.guard.rules]]\nname = "ask"\n'
        'command = "touch"\naction = "ask"\n'
    )
    reply = call("touch marker")

    user.run(*terminal.wait_for(r"Run it: +hookstead (.*)\r")[1].split())

    assert "hookstead allow" not in terminal.read()
    assert denial(reply.read()) is None


def test_a_call_that_waits_at_a_central_daemon_is_shown(user, call, terminal, tmp_path):
    with User.under(tmp_path / "team") as team:
        team.adopt_house_rules()
        team.run("dashboard", "--no-browser")
        token = team.run("tokens", "create", "laptop", "--scope", "hook").split()[0]
        (user.home / "central-token").write_text(token)
        (user.home / "plugins/house_rules.py").unlink()
        user.configure(f'[central]\nurl = "{team.daemon["url"]}"\n')
        reply = call("touch doubtful")

        terminal.wait_for(r"waits for your team's central daemon\.\s+Call: +touch doubtful")

        [approval] = eventually(lambda: team.listing("approvals"))
        team.run("approvals", "approve", approval["id"])
        assert denial(reply.read()) is None


def test_an_older_hook_command_gets_only_dots_before_its_answer(user, monkeypatch):
    user.configure("ask_timeout = 0.1\n")
    user.run("dashboard", "--no-browser")
    monkeypatch.chdir(user.home / "run")
    body = payload(user, "touch doubtful")

    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        connection.connect("hook.sock")
        connection.sendall(f"hookstead {VERSION} codex 0 {len(body)}\n{body}".encode())
        status, _, answer = stream.read().lstrip(b".").partition(b"\n")

    assert status == b"answer %d" % len(answer)
    assert "Nobody approved it" in denial(answer)
