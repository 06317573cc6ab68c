"""The real clients call a plugin's tool through `hookstead mcp`, in their own session."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ClaudeCode, Codex, Tmux, only

from hookstead._clients.tool_names import served_name
from support.daemon import eventually
from support.machine import source

LONG = "look_up_" * 8
ODD_NAMES = source(f"""
    def echo(words: list[str], session) -> str:
        '''Say some words.'''
        return f"{{session.runtime}} says {{' '.join(words)}}"

    @hookimpl
    def register_capabilities():
        names = ["say-it", "_say", {LONG!r}]
        return [capability("odd", tools=[tool(echo, name=name) for name in names])]
""")


@pytest.fixture(autouse=True)
def served(client, user):
    """Installed with --mcp, by a user who has told the client not to ask about our tools."""
    user.adopt_house_rules()
    (user.home / "plugins/odd.py").write_text(ODD_NAMES)
    if isinstance(client, ClaudeCode):
        allowed = {"permissions": {"allow": ["mcp__hookstead"]}}
        client.write(".claude/settings.json", json.dumps(allowed))
    user.run("install", client.name, "--mcp")
    if isinstance(client, Codex):  # Unless it is required, the first step does not wait for it.
        with (client.home / ".codex/config.toml").open("a") as config:
            config.write('required = true\ndefault_tools_approval_mode = "approve"\n')


def lookups(client, *topics):
    return [client.mcp("hookstead", "house_lookup", {"topic": topic}) for topic in topics]


def logged(user):
    return [*map(json.loads, reversed(user.run("log", "--json").splitlines()))]


def test_each_call_is_judged_reviewed_and_recorded_once(client, model, user):
    topics = ["forbidden", "draft", "private", "missing", "doubtful", "twins", "twins"]
    model.play(*lookups(client, *topics[:-2]), lookups(client, *topics[-2:]))
    dashed = "say_it" if isinstance(client, Codex) else "say-it"
    for word, name in {"one": dashed, "two": "_say", "three": served_name(LONG)}.items():
        model.play(client.mcp("hookstead", name, {"words": [word]}))

    asks_itself = isinstance(client, ClaudeCode)  # With nobody there, it refuses.
    with ThreadPoolExecutor() as pool:
        running = pool.submit(client.run)
        if not asks_itself:
            [approval] = eventually(lambda: user.listing("approvals"), 90)
            assert approval["prompt"] == "Is this wise?"
            user.run("approvals", "approve", approval["id"])
        turn = running.result()

    ran = ["final", "private", "missing", *["doubtful"] * (not asks_itself), "twins", "twins"]
    assert [note["topic"] for note in user.seen("tool")] == ran, turn
    for words in ("The house rules forbid it.", "The book on final.", "Use the house's book."):
        assert model.saw(words)
    assert model.saw("A clean result.\n\nContext after the call.")
    assert not model.saw("RAW_")
    for word in ("one", "two", "three"):
        assert model.saw(f"{client.name} says {word}")

    names = ["say-it", "_say", LONG]
    reviewed = user.seen("tool.execute.after")
    assert [note["name"] for note in reviewed] == ["house_lookup"] * len(ran) + names
    assert [note["status"] for note in reviewed[1:3]] == ["success", "error"]
    [thread] = user.listing("threads")
    assert thread["runtime"] == client.name
    assert len(logged(user)) == len(topics) + len(names)
    assert user.listing("approvals") == []


@only(ClaudeCode)
def test_a_question_that_the_client_asks_is_not_asked_again(client, model, user):
    # Opening a window writes the file afresh.
    servers = client.write("servers.json", (client.home / ".claude.json").read_text())
    model.play(client.delegate("Look it up."))
    model.play(*lookups(client, "doubtful"), prompt="Look it up.")

    with Tmux(client.env) as tmux:
        window = client.open(tmux, "--mcp-config", servers)
        window.say("Get some help.")
        window.wait_for("Is this wise.*Yes")
        # A dialog that has just opened ignores keys.
        eventually(lambda: window.press("Enter") or model.saw("The book on doubtful."))

    [ran] = user.seen("tool")
    assert ran["parent"]  # It ran in the sub-agent's session.
    assert [note["name"] for note in user.seen("tool.execute.before")] == ["Agent", "house_lookup"]
    assert len(logged(user)) == 2


@only(Codex)
def test_codex_is_governed_by_the_server_while_it_skips_the_hooks(client, model, user):
    client.trust_hooks = False
    (user.home / "no-system-config.toml").write_text("[plugins.audit]\nrequired = true\n")
    model.play(*lookups(client, "forbidden", "private"))

    turn = client.run()

    assert model.saw("The house rules forbid it."), turn
    assert model.saw("A clean result.")
    assert [(call["runtime"], call["decision"]) for call in logged(user)] == [
        ("mcp", "deny"),
        ("mcp", "allow"),
    ]
    # The server has started the daemon, which has found the system's config all the same.
    assert any(user.home.glob("**/audit*"))
