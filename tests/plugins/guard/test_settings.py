"""The guard in a host, configured in TOML. The shell tool here only records what it is given."""

import re
from pathlib import Path

import pytest

from hookstead import Agent, Host, capability, tool
from support.models import Script, calls

PAGE = Path(__file__).parents[3] / "docs/plugins/guard.md"
HOW_TO = Path(__file__).parents[3] / "docs/how-to/add-a-rule.md"


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    """Propose commands under a config. Returns those that got through, and what the model read."""
    home, project = tmp_path / "home", tmp_path / "u/proj"
    home.mkdir()
    project.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(project.parent))

    async def attempt(config, *commands, approve=False):
        ran = []

        @tool(kind="shell")
        def shell(command: str) -> str:
            """Record a command."""
            ran.append(command)
            return "recorded"

        async def approver(approval):
            return approve

        (home / "config.toml").write_text(config)
        agent = Agent(id="recorder").use(capability(id="record", tools=[shell])).build()
        model = Script(*(calls(("shell", {"command": command})) for command in commands), "Done.")
        async with Host(
            agents=[agent], home=home, store=":memory:", discover=False, approver=approver
        ) as host:
            await host.run("recorder", "Go.", model=model, cwd=project, confirm=False)
        return ran, model.results

    return attempt


async def test_its_table_switches_it_on_and_the_model_is_told_why(attempt):
    ran, told = await attempt("[plugins.guard]", "git clean -fd", "git status")
    assert ran == ["git status"]
    assert "'git-clean'" in told[0]


@pytest.mark.parametrize("approve", [True, False])
async def test_a_question_goes_to_a_person(attempt, approve):
    ran, _ = await attempt("[plugins.guard]", "git stash drop", approve=approve)
    assert ran == ["git stash drop"] * approve


async def test_the_manuals_rules_and_exceptions_do_what_it_says(attempt):
    config = "\n".join(re.findall(r"```toml\n(.*?)```", HOW_TO.read_text(), re.DOTALL))
    allowed = [
        "make test",
        "make deploy --dry-run",
        "cat data/raw/a.csv",
        "git push --force origin scratch/a",
        "rm -rf ~/.cache/myapp/v1",
    ]
    stopped = [
        "sudo sh -c 'make -j 4 deploy'",
        "echo x > data/raw/a.csv",
        "rm -rf data",
        "git push --force origin scratch/a main",
        "git push --force origin scratch/a; git push --force origin main",
        "rm -rf ~/.cache/myapp ~/.cache/other",
        "rm -rf ~/.cache/myapp/../other",
    ]
    ran, told = await attempt(config, *stopped, *allowed)
    assert ran == allowed
    assert "'no-deploy'" in told[0]
    assert "Open a pull request" in told[0]


async def test_an_exception_with_only_a_name_turns_off_that_rule_alone(attempt):
    config = '[[plugins.guard.exceptions]]\nrule = "git-clean"'
    ran, _ = await attempt(config, "git clean -fd", "git reset --hard")
    assert ran == ["git clean -fd"]


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ("""rules = [{name = "a", command = "make 'x"}]""", "rules[0]: `command`"),
        ('rules = [{name = "a", command = "--force"}]', "program's name"),
        ('rules = [{name = "a", command = "curl | sh"}]', "one command"),
        ('rules = [{name = "a"}]', "either `command` or `path`"),
        ('rules = [{name = "a", path = ""}]', "`path` is empty"),
        ('rules = [{name = "a", path = "x", action = "warn"}]', "rules[0].action"),
        ('rules = [{name = "disk", path = "x"}]', "rules[0].name"),
        ('exceptions = [{rule = "git-claen"}]', "Did you mean 'git-clean'?"),
        ('shadow = ["disk", "git-claen"]', "shadow[1]: no rule is named 'git-claen'. Did you mean"),
        ('shadow = ["a"]\nrules = [{name = "a", path = "x"}]', 'Give it mode = "shadow"'),
        ('rules = [{name = "a", path = "x", mode = "off"}]', "rules[0].mode"),
    ],
)
async def test_a_bad_rule_names_its_file_and_key_and_nothing_runs(attempt, table, named):
    ran, [told] = await attempt(f"[plugins.guard]\n{table}", "ls")
    assert ran == []
    assert "config.toml" in told
    assert named in told


def test_the_manual_lists_every_rule_with_its_answer():
    from hookstead_guard._rules import RULES

    listed = re.findall(r"^\| `([\w-]+)` \| (deny|ask) \|", PAGE.read_text(), re.MULTILINE)
    assert listed == [(rule.name, rule.action) for rule in RULES]
