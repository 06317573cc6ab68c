"""Settings that add up across the layers, and plugins that fail closed for what they review."""

import pytest

from support.fake_secrets import GITHUB
from support.hooks import DENIES, play, trust, write

SHOWS_SETTINGS = """
    from attrs import field, frozen
    from hookstead import Deny, hookimpl

    @frozen
    class Item:
        name: str
        root: str | None = field(default=None, metadata={"hookstead": "root"})

    @frozen
    class Settings:
        stops: tuple[Item, ...] = field(default=(), metadata={"hookstead": "restricts"})
        lets: tuple[str, ...] = field(default=(), metadata={"hookstead": "relaxes"})
        plain: tuple[str, ...] = ()

    @hookimpl
    def tool_execute_before(settings):
        stops = [item.name + ("@" + item.root[-7:] if item.root else "") for item in settings.stops]
        return Deny(f"{stops} {[*settings.lets]} {[*settings.plain]}")
"""


def table(name, more=""):
    lists = f'stops = [{{name = "{name}"}}]\nlets = ["{name}"]\nplain = ["{name}"]'
    return f"[plugins.mine]\n{more}\n{lists}"


@pytest.fixture
def system(tmp_path, home, project):
    write(tmp_path / "system" / "plugins" / "mine.py", SHOWS_SETTINGS)
    write(home / "config.toml", table("user"))
    write(project / "hookstead.toml", table("outer"))
    trust()
    return tmp_path / "system" / "config.toml"


async def test_marked_lists_add_up_and_others_are_replaced(system):
    write(system, table("system"))

    told = (await play()).told

    assert told == "['system', 'user', 'outer@project'] ['system', 'user', 'outer'] ['outer']"


async def test_under_required_lower_layers_can_only_restrict(system):
    write(system, table("system", "required = true"))

    played = await play()

    assert played.told == "['system', 'user', 'outer@project'] ['system'] ['system']"
    assert "These keys are ignored: lets, plain." in played.data("notice")[0]["text"]


async def test_a_bad_item_is_placed_in_its_own_file(system, home):
    write(system, table("system"))
    write(home / "config.toml", "[plugins.mine]\nstops = [{name = 1}]")

    assert f"{home / 'config.toml'}: [plugins.mine] stops[0].name" in (await play()).told


async def test_a_lower_layer_s_typo_cannot_switch_off_a_required_plugin_that_fails_open(
    system, home
):
    write(system, table("system", 'required = true\non_error = "open"'))
    write(home / "config.toml", "[plugins.mine]\nstops = [{name = 1}]")

    played = await play()

    assert played.told == "['system'] ['system'] ['system']"
    assert "only the system's settings count" in repr(played.data("notice"))


async def test_an_error_does_not_quote_a_secret_setting(caplog):
    played = await play(tables={"redact": {"values": "hunter2hunter2"}})

    assert "values: expected a list" in played.result.text
    assert "hunter2" not in played.result.text + caplog.text


REVIEWER = """
    from hookstead import hookimpl

    import a_missing_module

    @hookimpl
    def {hook}():
        pass
"""


@pytest.mark.parametrize("hook", ["turn_before", "before_create_message", "filter_messages"])
async def test_a_reviewer_of_prompts_that_cannot_load_withholds_them(home, hook):
    write(home / "plugins" / "mine.py", REVIEWER.format(hook=hook))

    played = await play()

    assert played.result.status == "blocked"
    assert "a_missing_module" in played.result.text
    assert played.model.requests == []


async def test_a_reviewer_of_answers_that_cannot_load_withholds_them(home):
    write(home / "plugins" / "mine.py", REVIEWER.format(hook="turn_after"))

    assert (await play("The answer.")).result.status == "blocked"


async def test_while_a_plugin_s_masks_are_lost_no_text_is_stored(home):
    write(home / "plugins" / "mine.py", REVIEWER.format(hook="register_masks"))

    played = await play("Noted.", run={"prompt": GITHUB})

    assert GITHUB not in repr([played.events, played.messages])


@pytest.mark.parametrize("name", ["config.toml", "plugins/mine.py"])
async def test_a_deciding_plugin_that_is_gone_is_announced_in_each_session(home, name):
    write(home / "config.toml", "[plugins.guard]")
    write(home / "plugins" / "mine.py", DENIES.format(reason="no"))
    await play()

    write(home / name, "# Nothing here.")

    for _ in range(2):
        (notice,) = (await play()).data("notice")
        assert "is gone" in notice["text"]


async def test_a_plugin_that_only_an_app_enabled_is_not_missed():
    await play(tables={"guard": {}})

    assert (await play()).data("notice") == []


async def test_the_loss_of_the_user_s_table_is_told_where_a_project_has_one_too(home, project):
    write(home / "config.toml", "[plugins.guard]")
    write(project / "hookstead.toml", "[plugins.guard]")
    trust()
    await play()

    write(home / "config.toml", "# Nothing here.")

    assert f"is gone from {home / 'config.toml'}" in (await play()).data("notice")[0]["text"]
