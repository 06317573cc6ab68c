import contextlib
import json
import shutil

import pytest
from apps import NAMES, Script, app_in

from hookstead import Host
from support.daemon import command
from support.users import HOUSE_RULES, seen


class Bench:
    """A home with the house rules, and tools that only note what they are asked to do."""

    def __init__(self, home, stack):
        self.home, self.script, self.ran, self._stack = home, Script(), [], stack
        (home / "plugins").mkdir(parents=True)
        shutil.copy(HOUSE_RULES, home / "plugins")

        def shell(command: str) -> str:
            """Run a command."""
            self.ran.append(command)
            if command.startswith("fail"):
                raise RuntimeError(command.upper())
            return command.removeprefix("echo ").upper() if command.startswith("echo ") else "Ran."

        def store(target: str, body: str) -> str:
            """Write a file."""
            self.ran.append(f"store {target}")
            return "Stored."

        self.tools = [shell, store]

    def host(self, **options):
        return self._stack.enter_context(Host(**options))

    def seen(self, point):
        return seen(self.home, point)

    def log(self):
        """The calls in the journal, the oldest first."""
        return [*map(json.loads, command("log", "--json").stdout.splitlines())][::-1]


@pytest.fixture
def bench(home):
    with contextlib.ExitStack() as stack:
        yield Bench(home, stack)


@pytest.fixture
def model(bench):
    return bench.script


@pytest.fixture(params=NAMES)
def example(request):
    return app_in(request.param)


@pytest.fixture
def make(example, bench):
    """Returns an app. Unless it is given a `host`, that is a new one with the house rules."""

    def make(**options):
        options["host"] = options.get("host") or bench.host()
        return example(bench.script, bench.tools, **options)

    return make
