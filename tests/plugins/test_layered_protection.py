"""Guard and redact under a system, a user, an outer and an inner project. No command is run."""

import re

import pytest

from hookstead import Host, ToolCall, ToolResult
from hookstead._plugins.projects import Project
from hookstead._plugins.trust import Trust
from support.fake_secrets import GITHUB
from support.hooks import write

LAYERS = ("system", "user", "outer", "inner")


@pytest.fixture
def outer(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "u"))
    (tmp_path / "u/[mono]/.git").mkdir(parents=True)
    (tmp_path / "u/[mono]/app").mkdir()
    return tmp_path / "u/[mono]"


@pytest.fixture
def configure(tmp_path, home, outer):
    def configure(plugin, **tables):
        files = {
            "system": tmp_path / "system/config.toml",
            "user": home / "config.toml",
            "outer": outer / "hookstead.toml",
            "inner": outer / "app/hookstead.toml",
        }
        for layer, table in tables.items():
            file = write(files[layer], f"[plugins.{plugin}]\n{table}\n")
            if layer in ("outer", "inner"):
                Trust(file.parent, home).grant(Project.read(file.parent, ()))

    return configure


@pytest.fixture
def reasons(outer):
    async def reasons(*commands):
        async with (
            Host(store=":memory:", discover=False) as host,
            host.session("app", cwd=outer / "app") as session,
        ):
            calls = [ToolCall(c, "sh", {"command": c}, kind="shell") for c in commands]
            return [(await session.before_tool(call)).reason for call in calls]

    return reasons


@pytest.fixture
def stopped_by(reasons):
    async def stopped_by(*commands):
        found = await reasons(*commands)
        return [re.match(r"The guard rule '(.+?)'", each)[1] if each else None for each in found]

    return stopped_by


@pytest.fixture
def redacted(outer):
    async def redacted(text):
        async with (
            Host(store=":memory:", discover=False) as host,
            host.session("app", cwd=outer / "app") as session,
        ):
            return (await session.after_tool(ToolCall("1", "f"), ToolResult("success", text))).text

    return redacted


def rule(name, **keys):
    return "\n".join(["[[plugins.guard.rules]]", *(f"{k} = '{v}'" for k, v in keys.items())]) + (
        f"\nname = '{name}'\n"
    )


def exception(name, path=None):
    return f"[[plugins.guard.exceptions]]\nrule = '{name}'\n" + (f"path = '{path}'\n" * bool(path))


async def test_the_rules_of_every_layer_hold_even_under_one_name(configure, stopped_by):
    configure("guard", **{layer: rule("ours", command=f"make {layer}") for layer in LAYERS})
    found = await stopped_by(*(f"make {layer}" for layer in LAYERS), "make test")
    assert found == ["ours"] * 4 + [None]


async def test_the_exceptions_of_every_layer_hold(configure, stopped_by):
    names = ("git-clean", "git-reset-hard", "git-force-push", "git-drop-work")
    configure("guard", **dict(zip(LAYERS, map(exception, names), strict=True)))
    commands = "git clean -f", "git reset --hard", "git push -f", "git stash drop", "cat .env"
    assert await stopped_by(*commands) == [None] * 4 + ["read-secret"]


async def test_a_path_starts_at_its_own_project_and_the_user_s_at_each(configure, stopped_by):
    configure(
        "guard",
        user=rule("user", path="u"),
        outer=rule("outer", path="o") + exception("read-secret", ".env"),
        inner=rule("inner", path="i"),
    )
    assert await stopped_by("cat u", "cat ../u") == ["user", "user"]
    assert await stopped_by("cat o", "cat ../o", "cat i", "cat ../i") == [
        *(None, "outer"),
        *("inner", None),
    ]
    assert await stopped_by("cat .env", "cat ../.env") == ["read-secret", None]


async def test_an_exception_means_its_own_project_s_rule_of_that_name(configure, stopped_by):
    inner = rule("ours", command="make inner") + exception("ours") + exception("other")
    user = rule("ours", command="make user") + rule("other", command="make other")
    configure("guard", user=user, inner=inner)
    assert await stopped_by("make user", "make inner", "make other") == ["ours", None, None]


async def test_below_a_required_guard_rules_add_up_and_nothing_relaxes(configure, stopped_by):
    system = "required = true\n" + rule("firm", command="make firm") + exception("git-clean")
    lower = rule("firm", command="make *", action="ask") + exception("firm") + exception("disk")
    configure("guard", system=system, user=lower, outer="enabled = false", inner=lower)
    assert await stopped_by("make firm", "make more", "mkfs /dev/sda", "git clean -f") == [
        *("firm", "firm", "disk"),
        None,
    ]


async def test_shadow_mode_reaches_no_rule_of_another_layer(configure, stopped_by):
    inner = "shadow = ['git-clean']\n" + rule("ours", command="make *", mode="shadow")
    configure("guard", user="shadow = ['disk']\n" + rule("ours", command="make user"), inner=inner)
    commands = "make user", "make other", "git clean -f", "mkfs /dev/sda"
    assert await stopped_by(*commands) == ["ours", None, None, None]


async def test_below_a_required_guard_nothing_is_put_in_shadow_mode(configure, stopped_by):
    system = "required = true\nshadow = ['git-clean']\n" + rule("firm", command="make firm")
    lower = "shadow = ['disk']\n" + rule("firm", command="make firm", mode="shadow")
    configure("guard", system=system, user=lower, inner=lower)
    assert await stopped_by("make firm", "mkfs /dev/sda", "git clean -f") == ["firm", "disk", None]


async def test_trusting_a_subfolder_uncovers_nothing_of_its_repository(configure, stopped_by):
    configure("guard", system="required = true\n" + rule("data", path="data"), inner="")
    assert await stopped_by(
        "cat ../data/a",
        "echo > ../.git/HEAD",
        "touch ../.claude/hooks/a",
        "rm -r ../lib",
        "rm -r b",
    ) == ["data", "delete-history", "protect-settings", "delete-outside", None]


async def test_a_client_s_new_settings_do_not_move_the_project(configure, stopped_by, outer):
    configure("guard", user="", inner="")
    write(outer / "app/.claude/settings.local.json", '{"hooks": {"Stop": []}}')
    assert await stopped_by("rm -r ../lib") == ["delete-outside"]


async def test_an_error_does_not_offer_the_key_that_the_host_fills_in(configure, reasons):
    configure("guard", user=rule("a", path="a"), inner=rule("b", path="b", rot="x"))
    [reason] = await reasons("ls")
    assert "app/hookstead.toml: [plugins.guard] rules[0].rot: unknown key" in reason
    assert not re.search(r"'root'|, root", reason)


async def test_the_host_s_own_records_and_commands_are_protected(
    configure, stopped_by, tmp_path, home, monkeypatch
):
    monkeypatch.setenv("HOME", str(home))  # Then only hookstead's own files in there are.
    configure("guard", user="")
    files = (f"touch {home}/{name}/guard" for name in ("deciding", "set-aside", "trust", "notes"))
    assert await stopped_by(*files) == ["protect-settings"] * 3 + [None]
    commands = "hookstead plugins forget guard", "hookstead plugins add thing"
    assert await stopped_by(*commands) == ["protect-hookstead"] * 2


async def test_the_secrets_of_every_layer_are_known(configure, redacted, monkeypatch):
    table = "values = ['{0}-value']\npatterns = ['{0}-[0-9]+']\nenv = ['OF_{0}']"
    for layer in LAYERS:
        monkeypatch.setenv(f"OF_{layer}", f"{layer}-variable")
    configure("redact", **{layer: table.format(layer) for layer in LAYERS})
    text = " ".join(f"{layer}-value {layer}-42 {layer}-variable" for layer in LAYERS)
    assert (await redacted(text)).split() == ["[REDACTED:custom]"] * 12


async def test_what_each_layer_lets_through_adds_up(configure, redacted):
    configure("redact", user=f"allow = ['{GITHUB}']", outer="skip = ['secret']", inner="allow = []")
    assert await redacted(f"{GITHUB} DB_PASSWORD=hunter22") == f"{GITHUB} DB_PASSWORD=hunter22"


@pytest.mark.parametrize(
    "lower",
    [
        f"allow = ['{GITHUB}', 'firm-value']\nskip = ['github-token']",
        "patterns = ['ghp_', 'firm', 'use g', '(?P<secret>z)?use.*', 'REDACTED']",
        f"values = ['use {GITHUB[:9]}']",
    ],
)
async def test_no_lower_layer_uncovers_what_a_required_redact_hides(configure, redacted, lower):
    configure("redact", system="required = true\nvalues = ['firm-value']", user=lower, inner=lower)
    text = await redacted(f"use {GITHUB} and firm-value{GITHUB}")
    assert GITHUB[-8:] not in text
    assert "value" not in text
