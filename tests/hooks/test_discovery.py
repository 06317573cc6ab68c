"""Finding plugins, the order that they run in, and what a broken one does to the rest."""

import sys
import threading

import pytest

from hookstead import Agent, Deny, Patch, capability, hookimpl
from support.hooks import DENIES, answering, play, plugin, write

SIGNS = """
    from hookstead import Patch, hookimpl

    @hookimpl
    def turn_before():
        return Patch(instructions={!r})
"""
BROKEN_GUARD = DENIES.format(reason="no") + "\n    import a_missing_dependency\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a package on the path as pip would leave it, in a folder of its own."""
    modules = []

    def install(package, source, name=None):
        site, info = tmp_path / f"site-{package}", f"{package}-1.2.dist-info"
        write(site / package / "__init__.py", source)
        write(site / info / "METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.2\n")
        write(site / info / "entry_points.txt", f"[hookstead]\n{name or package} = {package}\n")
        monkeypatch.syspath_prepend(site)
        modules.append(package)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


async def signatures(**options):
    return list((await play("done", **options)).model.requests[0].instructions)


async def test_a_package_is_active_once_it_is_installed(install):
    install("acme_policy", DENIES.format(reason="not here"), name="acme")
    played = await play(discover=True)
    assert played.told == "not here"
    assert played.answers("tool.execute.before")[0]["plugin"] == "acme"
    assert (await play(discover=False)).ran == ["ls"]


async def test_a_plugin_that_is_switched_off_is_not_even_imported(install):
    install("acme", DENIES.format(reason="no"))
    assert (await play(discover=True, tables={"acme": {"enabled": False}})).ran == ["ls"]
    assert "acme" not in sys.modules


async def test_a_first_party_policy_plugin_waits_for_its_table(project):
    write(project / "AGENTS.md", "Use tabs.")
    assert "Use tabs." not in str(await signatures())
    assert "Use tabs." in str(
        await signatures(tables={"context": {"git": False, "files": ["AGENTS.md"]}})
    )


async def test_a_package_contributes_agents_and_capabilities(install):
    source = """
        from hookstead import Agent, capability, hookimpl

        @hookimpl
        def register_capabilities():
            return [capability("refunds", instructions="Refund with care.")]

        @hookimpl
        def register_agents():
            return [Agent("billing").use("refunds")]
    """
    install("acme", source)
    for agent, has_it in [("default", True), ("billing", True), ("worker", False)]:
        given = await signatures(discover=True, run={"agent": agent})
        assert ("Refund with care." in given) is has_it


@pytest.mark.parametrize("installed", [["acme_a", "acme_b"], ["acme_b", "acme_a"]])
async def test_order_is_by_name_and_never_by_install_order(install, home, installed):
    for name in installed:
        install(name, SIGNS.format(name))
    write(home / "plugins" / "acme_ab.py", SIGNS.format("acme_ab"))
    assert await signatures(discover=True) == ["acme_a", "acme_ab", "acme_b"]


async def test_order_is_marks_then_config_then_name():
    def signing(name, **marks):
        return plugin(turn_before=hookimpl(**marks)(lambda: Patch(instructions=name)))

    plugins = {name: signing(name) for name in "dcba"}
    plugins |= {"y": signing("y", trylast=True), "z": signing("z", tryfirst=True)}
    tables = {"y": {}, "d": {}, "b": {}}
    assert await signatures(plugins=plugins, tables=tables) == list("zdbacy")


async def test_an_agent_s_own_hooks_run_before_the_host_wide_ones():
    given = await signatures(
        plugins=answering("turn_before", a=Patch(instructions="host")),
        build=lambda agent: agent.before("turn", lambda: Patch(instructions="own")),
    )
    assert given == ["own", "host"]


async def test_a_file_in_the_home_is_a_plugin_named_by_its_stem(home):
    write(home / "plugins" / "my-rule.py", DENIES.format(reason="no"))
    write(home / "plugins" / "_draft.py", DENIES.format(reason="never loaded"))
    answers = (await play()).answers("tool.execute.before")
    assert [answer["plugin"] for answer in answers] == ["my-rule"]


async def test_a_plugin_file_may_have_a_bom_and_crlf(home):
    path = write(home / "plugins" / "rule.py", DENIES.format(reason="nö"))
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert (await play()).told == "nö"


async def test_a_file_takes_the_place_of_a_package_of_that_name(install, home):
    install("acme", SIGNS.format("package"))
    write(home / "plugins" / "acme.py", SIGNS.format("file"))
    assert await signatures(discover=True) == ["file"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            "import a_missing_dependency",
            "No module named 'a_missing_dependency' (__init__.py, line 1)",
        ),
        ("def (", "SyntaxError"),
        ("raise SystemExit(2)", "SystemExit"),
    ],
)
async def test_a_broken_package_is_reported_and_the_others_work(install, caplog, source, cause):
    install("acme_a", source)
    install("acme_b", SIGNS.format("b"))
    played = await play(discover=True)
    assert (played.ran, played.model.requests[0].instructions) == (["ls"], ("b",))
    assert "Plugin 'acme_a' could not load" in caplog.text
    assert cause in caplog.text


async def test_a_stalled_set_up_is_given_up_on(monkeypatch):
    # The wait has no public setting below its 15 seconds.
    monkeypatch.setattr("hookstead._plugins.loading._SET_UP_SECONDS", 0.5)
    release = threading.Event()
    module = plugin(register_agents=lambda: release.wait() and None)
    try:
        played = await play(plugins={"stalled": module}, tables={"stalled": {}})
    finally:
        release.set()
    assert "Its set-up took over 0.5 s" in played.told


async def test_a_broken_guard_keeps_calls_denied_even_if_it_never_loaded(install):
    install("acme", BROKEN_GUARD)
    played = await play(discover=True)
    assert played.ran == []
    assert "a_missing_dependency" in played.told
    assert "hookstead plugins disable acme" in played.told


async def test_a_guard_whose_only_hook_is_misspelt_keeps_calls_denied(home):
    write(home / "plugins" / "rule.py", DENIES.format(reason="no").replace("before", "befor"))
    assert "Did you mean 'tool_execute_before'?" in (await play()).told


async def test_a_guard_that_once_loaded_is_remembered_until_it_is_mended(home):
    path = write(home / "plugins" / "rule.py", DENIES.format(reason="no"))
    await play()
    write(path, "(")
    assert "could not load" in (await play()).told
    write(path, "")
    assert (await play()).ran == ["ls"]


@pytest.mark.parametrize("table", [{"enabled": False}, {"on_error": "open"}, {"mode": "shadow"}])
async def test_config_can_let_calls_past_a_broken_guard(home, table):
    write(home / "plugins" / "rule.py", BROKEN_GUARD)
    assert (await play(tables={"rule": table})).ran == ["ls"]


async def test_a_plugin_that_is_configured_but_missing_keeps_calls_denied():
    told = (await play(tables={"gaurd": {}})).told
    assert "named in config, but is not installed. Did you mean 'guard'?" in told


async def test_two_packages_cannot_share_a_plugin_s_name(install):
    install("acme_a", DENIES.format(reason="no"), name="acme")
    install("acme_b", "", name="acme")
    assert "acme_a and acme_b both have that name" in (await play(discover=True)).told


async def test_two_plugins_cannot_register_one_name(caplog):
    a, b = [Agent("twin", instructions="a")], [Agent("twin", instructions="b")]
    plugins = answering("register_agents", a=a, b=b)
    assert await signatures(plugins=plugins, run={"agent": "twin"}) == ["a"]
    assert "'twin', which plugin 'a' has too" in caplog.text


async def test_a_guard_that_loses_a_clash_of_names_keeps_calls_denied():
    guard = capability("rules", before={"tool.execute": lambda: Deny("no")})
    plugins = answering("register_capabilities", a=[capability("rules")], b=[guard])
    assert (await play(plugins=plugins, build=lambda agent: agent.use("rules"))).ran == []


async def test_closing_the_host_ends_the_session_then_unloads():
    seen = []
    module = plugin(
        session_end=lambda source: seen.append(source), plugin_unload=lambda: seen.append("unload")
    )
    await play("done", plugins={"a": module})
    assert seen == ["exit", "unload"]
