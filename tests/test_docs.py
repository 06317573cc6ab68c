"""The manual is true: its code runs, its config loads, its links lead somewhere, and it is whole.

A Python block whose first line is a comment such as `# rules.py` can be imported under that name by
the other blocks of its page.
"""

import argparse
import contextlib
import pydoc
import re
import runpy
import subprocess
import sys
import textwrap
import tomllib
import types
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from attrs import frozen

import hookstead_checkpoint
from hookstead._cli import _parsers
from hookstead._plugins.config import Config, Layer
from hookstead._plugins.registry import SPECS
from hookstead.testing import Kit

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "tests/benchmarks/README.md"]
PAGES += sorted(page for page in DOCS.rglob("*.md") if ".pytest_cache" not in page.parts)
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@frozen
class Block:
    page: Path
    line: int
    text: str

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"

    @property
    def has_tests(self):
        return bool(re.search(r"^(async )?def test_", self.text, re.MULTILINE))

    def save(self):
        named = re.match(r"# .*?(\w+\.py)\n", self.text)
        path = Path(named[1] if named else f"block_{self.line}.py")
        path.write_text(self.text)
        return path


def blocks(language, pages=PAGES):
    return [
        Block(page, found.string.count("\n", 0, found.start()) + 1, textwrap.dedent(found[3]))
        for page in pages
        for found in FENCE.finditer(page.read_text())
        if found[2] == language
    ]


def prose(page):
    return FENCE.sub("", page.read_text())


@pytest.mark.parametrize("block", blocks("python"), ids=str)
def test_python_runs(block):
    for neighbour in blocks("python", [block.page]):
        neighbour.save()
    runner = ["-m", "pytest", "-q", "--asyncio-mode=auto"] if block.has_tests else ["-W", "error"]

    done = subprocess.run(
        [sys.executable, *runner, block.save()], input="", capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "block", [block for block in blocks("python") if "\n@hookimpl" in block.text], ids=str
)
def test_a_plugin_loads(block, tmp_path):
    """Running a block would not show a misspelt hook or argument."""
    with contextlib.closing(Kit(tmp_path)) as kit:
        (kit.home / "plugins").mkdir(parents=True)
        (kit.home / "plugins" / "example.py").write_text(block.text)

        kit.load("example").prompt("Hello.")

        answers = [each for event in kit.events() for each in event.data.get("answers", ())]
        assert [each for each in answers if each["answer"] == "failure"] == []


def settings_class(name, page):
    """Return an installed plugin's `Settings`, or else those of the plugin that a page is about."""
    for entry in entry_points(group="hookstead", name=name):
        return entry.load().Settings
    sources = [block.save() for block in blocks("python", [page]) if "class Settings" in block.text]
    for source in (*sources, *page.parent.glob("src/*/__init__.py")):
        return runpy.run_path(str(source))["Settings"]
    return frozen(types.new_class("NoSettings"))


@pytest.mark.parametrize("block", blocks("toml"), ids=str)
def test_toml_is_what_hookstead_would_accept(block):
    data = tomllib.loads(block.text)
    if "project" in data:  # A package's pyproject.toml.
        assert data["project"]["entry-points"].keys() == {"hookstead"}
        return

    config = Config([Layer(str(block), data, "system")])
    for name in config.policies:
        config.settings(name, settings_class(name, block.page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_lead_somewhere(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!\w+:)([^)"\s]+)', text):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)

    assert not broken, ", ".join(broken)


def test_every_hook_has_docs_and_a_test():
    hooks = list(SPECS)
    reference = (DOCS / "reference/hooks.md").read_text()
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))

    assert "tool_execute_before" in hooks
    assert [name for name in hooks if f"`{name}`" not in reference] == []
    assert [name for name in hooks if not re.search(rf"def {name}\(|\b{name}=", tests)] == []


def test_pydoc_shows_the_names_that_load_at_first_use():
    assert "class Host(" in pydoc.render_doc("hookstead", renderer=pydoc.plaintext)
    assert "class HTTPModel(" in pydoc.render_doc("hookstead.providers", renderer=pydoc.plaintext)


def test_every_first_party_plugin_is_in_the_table():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    guide = (DOCS / "plugins/index.md").read_text()

    assert [
        name for name in project["entry-points"]["hookstead"] if f"[{name}](" not in guide
    ] == []


def commands(parent):
    """Yield each command as it is typed, with its flags."""
    yield parent.prog, {flag for each in parent._actions for flag in each.option_strings}
    for action in parent._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from commands(child)


def test_commands_are_shown_only_with_flags_that_they_have():
    root, subcommands = _parsers()
    for each in hookstead_checkpoint.register_cli_commands(Path(), hookstead_checkpoint.Settings()):
        each.add_arguments(subcommands.add_parser(each.name))
    flags = dict(commands(root))
    names = "|".join(sorted(flags.keys() - {root.prog}, key=len, reverse=True))
    # The arguments end with the code span or the line, or where a quote, pipe or comment starts.
    usage = re.compile(rf"({names})( [^`\n'\"|&#]*)")

    shown = [
        (page.name, command, flag)
        for page in PAGES
        for command, arguments in usage.findall(page.read_text())
        for flag in re.findall(r"--[a-z][a-z-]*", arguments)
    ]

    assert shown
    assert [
        (page, command, flag) for page, command, flag in shown if flag not in flags[command]
    ] == []
