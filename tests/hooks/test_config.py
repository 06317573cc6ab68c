"""Plugins' settings, the layers of config, and what the system requires."""

import pytest
from attrs import field, frozen, validators

from hookstead import Agent, Deny, InvalidError
from support.hooks import DENIES, answering, play, plugin, write
from support.models import calls


@frozen
class Settings:
    limit: int = field(default=1, validator=validators.gt(0))
    strict: bool = False
    branches: tuple[str, ...] = ()


def showing():
    """A plugin whose denial shows its settings."""
    return {
        "mine": plugin(Settings=Settings, tool_execute_before=lambda settings: Deny(repr(settings)))
    }


@pytest.fixture
def system(tmp_path):
    return tmp_path / "system"


async def test_settings_have_their_defaults_without_a_table():
    assert (await play(plugins=showing())).told == repr(Settings())


async def test_a_later_layer_wins_key_by_key(system, home):
    write(system / "config.toml", "[plugins.mine]\nlimit = 2\nstrict = true\nbranches = ['a']")
    write(home / "config.toml", "[plugins.mine]\nlimit = 3\nbranches = ['b']\ntimeout = 5")
    played = await play(plugins=showing(), tables={"mine": {"limit": 4}})
    assert played.told == repr(Settings(4, True, ("b",)))


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("limt = 2", "limt: unknown key. Did you mean 'limit'?"),
        ("on_eror = 'open'", "on_eror: unknown key. Did you mean 'on_error'?"),
        ("limit = '2'", "limit: expected a whole number, not '2'"),
        ("limit = true", "limit: expected a whole number, not True"),
        ("strict = 'false'", "strict: expected true or false"),
        ("branches = 'main'", "branches: expected a list"),
        ("branches = ['main', 2]", "branches[1]: expected a string"),
        ("limit = 0", "'limit' must be > 0"),
    ],
)
async def test_a_bad_setting_names_its_file_and_key_and_keeps_calls_denied(
    system, home, line, fault
):
    path = write(system / "config.toml", f"[plugins.mine]\n{line}")
    write(home / "config.toml", "[plugins.mine]\ntimeout = 5")
    assert f"{path}: [plugins.mine] {fault}" in (await play(plugins=showing())).told


async def test_a_plugin_without_settings_takes_no_keys():
    played = await play(plugins={"mine": plugin()}, tables={"mine": {"limit": 2}})
    assert "limit: unknown key" in played.told


async def test_settings_must_be_an_attrs_class():
    played = await play(plugins={"mine": plugin(Settings=dict)}, tables={"mine": {}})
    assert "@attrs.frozen" in played.told


async def test_a_setting_named_like_a_host_key_is_refused_since_it_would_never_be_set():
    @frozen
    class Clashing:
        timeout: int = 1

    played = await play(
        plugins={"mine": plugin(Settings=Clashing)}, tables={"mine": {"timeout": 5}}
    )
    assert "timeout" in played.told


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("model = 'a'\n[plugins", "is not valid TOML"),
        ("a = " + "[" * 5000, "is not valid TOML"),
        ("['line 9, column 1']\n" * 2, "is not valid TOML"),
        ("model = 'a'\nmax_steps =\u00a05", "line 2, column 12"),
        ("model = \u201ca\u201d", "line 1, column 9"),
        (b"model = '\xe9'", "Save it as UTF-8"),
        ("modle = 'a'", "modle: unknown key. Did you mean 'model'?"),
        ("max_steps = -1", "'max_steps' must be >= 0"),
        ("plugins = ['guard']", "plugins: expected a table"),
        ("[plugins]\nguard = true", "plugins.guard: expected a table"),
        ("[plugins.guard]\non_error = 'ignore'", "expected one of 'closed', 'open'"),
        ("[plugins.guard]\nenabled = 'no'", "enabled: expected true or false"),
        ("[plugins.guard]\ntimeout = 0", "'timeout' must be > 0"),
        ("[plugins.guard]\ntimeout = nan", "'timeout' must be > 0"),
        ("[plugins.guard]\nrequired = true", "can set `required`"),
    ],
    ids=lambda value: ascii(value)[:40],
)
async def test_a_bad_config_file_is_one_error_that_names_it(home, content, fault):
    path = write(home / "config.toml", content)
    with pytest.raises(InvalidError) as caught:
        await play()
    assert str(path) in str(caught.value)
    assert fault in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
async def test_a_bom_crlf_and_blank_lines_read_as_a_clean_file_does(home, encoding, newline):
    text = newline.join(["", "[plugins.mine]", "", "branches = ['''é", "''']", ""])
    write(home / "config.toml", text.encode(encoding))
    assert (await play(plugins=showing())).told == repr(Settings(branches=("é\n",)))


@pytest.mark.parametrize("model", ["gpt", "opnai:gpt", "openai:"])
async def test_an_unknown_model_lists_the_providers(model):
    with pytest.raises(InvalidError, match=r"provider:name.*openai"):
        await play(model=model)


async def test_no_model_says_where_to_set_one():
    with pytest.raises(InvalidError, match=r"No model is set.*config\.toml"):
        await play(model=None)


@pytest.fixture
def required(system):
    write(system / "config.toml", "[plugins.rule]\nrequired = true")
    return write(system / "plugins" / "rule.py", DENIES.format(reason="company policy"))


@pytest.mark.parametrize(
    "line", ["enabled = false", "mode = 'shadow'", "required = false", "a = 1"]
)
async def test_a_required_plugin_cannot_be_changed_from_below(required, home, caplog, line):
    write(home / "config.toml", f"[plugins.rule]\n{line}")
    assert (await play()).told == "company policy"
    assert "is ignored: the system requires it" in caplog.text


async def test_a_required_plugin_cannot_be_shadowed(required, home, caplog):
    write(home / "plugins" / "rule.py", "")
    assert (await play(plugins={"rule": plugin()})).told == "company policy"
    assert "would shadow the required plugin" in caplog.text


async def test_a_required_plugin_cannot_be_made_to_fail_open(required):
    write(required, DENIES.format(reason=None))
    assert (await play(tables={"rule": {"on_error": "open"}})).ran == []


async def test_a_missing_required_plugin_denies_without_advice_that_cannot_work(required):
    required.unlink()
    played = await play()
    assert played.ran == []
    assert "plugins disable" not in played.told


async def test_replacing_the_default_agent_does_not_shed_a_required_capability(required):
    source = """
        from hookstead import Deny, capability, hookimpl

        @hookimpl
        def register_capabilities():
            return [capability("rule", before={"tool.execute": lambda: Deny("company policy")})]
    """
    write(required, source)

    def read(path: str):
        return "the notes"

    played = await play(
        calls(("read", {"path": "notes.txt"})),
        "done",
        plugins=answering("register_agents", mine=[Agent("default", tools=[read])]),
        run={"agent": "default"},
    )
    assert played.told != "the notes"


async def test_what_the_system_does_not_require_the_user_can_switch_off(required, system):
    write(system / "config.toml", "[plugins.rule]")
    assert (await play(tables={"rule": {"enabled": False}})).ran == ["ls"]
