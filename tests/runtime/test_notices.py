"""`thread.notify`, and the host's own warnings: for the person, once in a session."""

import json

import pytest

from hookstead import Host, InvalidError, tool
from hookstead._clients.dry_run import dry_runtime
from hookstead._clients.handler import RequestHandler
from hookstead._plugins.loading import Loader
from support import payloads
from support.fake_secrets import GITHUB
from support.hooks import play, plugin, shell, write
from support.models import calls
from support.terminal import output, run

TELLS = """
    from hookstead import hookimpl

    @hookimpl
    def turn_before(thread):
        thread.notify("Mind the gap.")
"""


def texts(played):
    return [notice["text"] for notice in played.data("notice")]


async def test_a_notice_is_for_the_person_and_is_told_once(caplog):
    tells = plugin(tool_execute_before=lambda thread: thread.notify("Mind the gap."))

    played = await play(shell("ls"), shell("pwd"), "done", plugins={"tells": tells})

    assert [(n["plugin"], n["text"]) for n in played.data("notice")] == [("tells", "Mind the gap.")]
    assert caplog.text.count("Mind the gap.") == 1
    assert "Mind the gap." not in repr(played.model.requests)


async def test_a_session_remembers_what_it_was_told_across_hosts(home):
    write(home / "plugins" / "tells.py", TELLS)

    told = [texts(await play(store=None, run={"thread": id})) for id in ("one", "one", "two")]

    assert told == [["Mind the gap."], [], ["Mind the gap."]]


async def test_a_tool_can_notify_and_secrets_are_masked(caplog):
    @tool
    def deploy(thread):
        thread.notify(f"Rotate {GITHUB}.")

    played = await play(
        calls(("deploy", {})), "done", agent={"tools": [deploy]}, tables={"redact": {}}
    )

    assert texts(played) == ["Rotate [REDACTED:github-token]."]
    assert GITHUB not in caplog.text


async def test_a_notice_must_be_text():
    async with Host(store=":memory:", discover=False) as host:
        with pytest.raises(InvalidError):
            (await host.create_thread()).notify(None)


@pytest.mark.parametrize(
    ("hook", "table"), [("tool_execute_before", {"on_error": "open"}), ("event", {})]
)
async def test_a_failure_that_stops_nothing_is_told_once_whatever_its_text(hook, table):
    numbers = iter(range(1000))

    def crash():
        raise ValueError(next(numbers))

    plugins = {"shaky": plugin(**{hook: crash})}
    options = {"plugins": plugins, "tables": {"shaky": table}, "run": {"thread": "t"}}
    played = await play(shell("ls"), shell("pwd"), "done", store=None, **options)

    assert output("threads", "show", "t").count("warning: Plugin 'shaky' failed in") == 1
    assert played.ran == ["ls", "pwd"]


def test_run_shows_a_notice_once_and_so_does_the_stored_thread(home):
    write(home / "plugins" / "tells.py", TELLS)

    assert run("Done.").stderr.count("Mind the gap.") == 1
    assert "Mind the gap." in output("threads", "show", "t")


@pytest.mark.parametrize("client", ["claude-code", "codex"])
async def test_a_sub_agent_s_notice_is_shown_once_in_the_main_session(client, home, tmp_path):
    tells = plugin(tool_execute_before=lambda thread: thread.notify("Mind the gap."))
    async with dry_runtime(Loader(home=home, plugins={"tells": tells}), observes=True) as runtime:
        handler = RequestHandler(runtime.threads, runtime.runners, tmp_path)
        shown = []
        for agent in ({"agent_id": "a"}, {"agent_id": "b"}, {}, {}):
            payload = json.dumps(payloads.shell(client, "ls") | agent).encode()
            shown.append("Mind" in await handler.answer(payloads.ADAPTERS[client], payload, {}))

    assert shown == [False, False, True, False]
