"""Annotations that name an import for type checkers only. Python 3.14 needs no future import."""

import json
import sys
import textwrap

import pytest

from support.daemon import command
from support.hooks import play, write
from support.models import calls

HEAD = """
import contextlib
import dataclasses
from typing import TYPE_CHECKING, ClassVar

import attrs

from hookstead import *

if TYPE_CHECKING:
    import decimal
    from collections.abc import Iterator, Sequence
    from decimal import Decimal
"""
ADVICE = "name 'Decimal' is not defined. That type is needed when the program runs, so import it"


@pytest.fixture(params=["postponed", *["deferred"] * (sys.version_info >= (3, 14))])
def typed(request, home):
    """Write the one-file plugin `typed`."""
    future = "from __future__ import annotations\n" * (request.param == "postponed")
    return lambda body: write(home / "plugins" / "typed.py", future + HEAD + textwrap.dedent(body))


async def test_hooks_specs_and_resources_run(typed):
    typed("""
        class Specs:
            @hookspec
            def price(self, amount: Decimal) -> Decimal: ...

        @hookimpl
        def register_hookspecs(home: decimal.Context) -> Sequence[type]:
            return [Specs]

        @hookimpl
        def price(amount: Decimal) -> Decimal:
            return amount + 1

        @hookimpl
        @contextlib.contextmanager
        def plugin_resource(home: Decimal) -> Iterator[Decimal]:
            yield 41

        @hookimpl
        async def tool_execute_before(call: Decimal, resource: Decimal | None, hooks: Decimal):
            return Deny(f"{call.command} costs {hooks.price(amount=resource)}")
    """)

    assert "ls costs [42]" in (await play(discover=True)).told


async def test_a_wrong_argument_to_a_plugins_own_spec_is_named(typed):
    typed("""
        class Specs:
            @hookspec
            def price(self, amount: Decimal): ...

        @hookimpl
        def register_hookspecs():
            return [Specs]

        @hookimpl
        def price(amuont: Decimal): ...
    """)

    played = await play(discover=True, tables={"typed": {}})

    assert "The price hook has no argument 'amuont'. Did you mean 'amount'?" in played.told


async def test_the_hooks_of_a_capability_and_a_builder_run(typed):
    typed("""
        class Judge:
            def __call__(self, call: Decimal) -> Decimal:
                return Deny(f"No {call.command}.")

        def listen(call: list[Decimal]) -> None: ...

        @hookimpl
        def register_capabilities() -> Sequence[Capability]:
            return [capability("judge", before={"tool.execute": Judge()})]

        @hookimpl
        def register_agents() -> Sequence[Agent]:
            return [Agent("typed").use("judge", "shell").before("tool.execute", listen)]
    """)

    played = await play(
        calls(("shell", {"command": "ls"})), "done", discover=True, run={"agent": "typed"}
    )

    assert "No ls." in played.told


@pytest.mark.parametrize("record", ["attrs.frozen", "dataclasses.dataclass"])
async def test_a_tool_needs_no_types_but_those_of_the_models_arguments(typed, record):
    typed(f"""
        @{record}
        class Bill:
            lines: Sequence[Decimal]

        @tool
        def bill(session: str, thread: Decimal, resource: Decimal) -> Sequence[Bill]:
            return [Bill([session, resource])]

        @hookimpl
        def plugin_resource():
            return contextlib.nullcontext(7)

        @hookimpl
        def register_capabilities():
            return [capability("bills", tools=[bill])]

        @hookimpl
        def register_effects():
            return [bill]

        @hookimpl
        def register_commands():
            return [bill]
    """)

    played = await play(
        calls(("bill", {"session": "s"})), "done", discover=True, build=lambda a: a.use("bills")
    )

    assert json.loads(played.told) == [{"lines": ["s", 7]}]


def test_a_subcommand_runs(typed):
    typed("""
        def run(args: Decimal) -> Decimal:
            "Say the price."
            print("It costs 42.")

        @hookimpl
        def plugin_resource():
            return contextlib.nullcontext(run)

        @hookimpl
        def register_cli_commands(resource: Decimal) -> Sequence[CliCommand]:
            return [CliCommand("price", resource)]
    """)

    assert command("price").stdout == "It costs 42.\n"


@pytest.mark.parametrize(
    "source",
    [
        "@tool\ndef pay(amount: Decimal): ...",
        "@tool\ndef pay(amounts: list[Decimal] | None): ...",
        "@attrs.frozen\nclass Bill:\n    sum: Decimal\n@tool\ndef pay(bill: Bill): ...",
        "@dataclasses.dataclass\nclass Bill:\n    sum: Decimal\nAgent('a', output=Bill).build()",
    ],
    ids=["parameter", "in a union", "field", "output"],
)
async def test_a_type_that_the_model_must_give_is_asked_for(typed, source):
    typed(f"{source}\n@hookimpl\ndef tool_execute_before(): ...")

    assert ADVICE in (await play(discover=True)).told


SETTINGS = """
    from datetime import date

    @attrs.frozen
    class Dated:
        day: date | None = None

    @attrs.frozen
    class Settings(Dated):
        unit: ClassVar[Decimal]
        limit: Decimal | None = None
        prices: list[Decimal] = attrs.field(factory=list, metadata={"hookstead": "restricts"})
        words: list[str] = attrs.field(factory=list, metadata={"hookstead": "restricts"})

    @hookimpl
    def tool_execute_before(settings: Settings):
        return Deny(f"{settings.day.year} {settings.words} {settings.limit}")
"""


@pytest.mark.parametrize(
    ("table", "told"),
    [
        ({"day": "2030-01-02", "words": ["a"]}, "2030 ['a'] None"),
        ({"words": "a"}, "words: expected a list"),
        ({"limits": 1}, "limits: unknown key. Did you mean 'limit'?"),
        ({"limit": 1}, f"limit: {ADVICE}"),
        ({"prices": [1]}, f"prices: {ADVICE}"),
    ],
)
async def test_a_setting_needs_its_type_only_when_it_is_set(typed, table, told):
    typed(SETTINGS)

    assert told in (await play(discover=True, tables={"typed": table})).told
