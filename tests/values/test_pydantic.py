"""Pydantic's models as a tool's arguments and result, and as an agent's output."""

import datetime
import json
import subprocess
import sys
from collections.abc import Callable
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field, RootModel, field_validator

from hookstead import Agent, InvalidError, TurnDecision, tool
from support.models import calls
from support.turns import play


class Card(BaseModel):
    kind: Literal["card"]
    digits: str


class Cash(BaseModel):
    kind: Literal["cash"]


class Refund(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    order_id: str = Field(alias="orderId", description="As on the receipt.")
    cents: int = Field(gt=0)
    due: datetime.date
    to: Annotated[Card | Cash, Field(discriminator="kind")]
    parts: list["Refund"] = []
    default: Cash | None = None

    @field_validator("order_id")
    @classmethod
    def _known(cls, value):
        if not value.startswith("A"):
            raise ValueError("orders start with A")
        return value


GOOD = {"orderId": "A1", "cents": 5, "due": "2027-01-31", "to": {"kind": "cash"}}
DUMPED = GOOD | {"parts": [], "default": None}


@tool
def pay(refunds: list[Refund], note: Refund | str = "") -> dict:
    assert all(type(each) is Refund for each in refunds)
    return {"paid": refunds, "note": note}


async def test_they_are_arguments_and_results():
    played = await play(Agent("a", tools=[pay]), calls(("pay", {"refunds": [GOOD]})), "Done.")
    assert json.loads(played.script.results[0]) == {"paid": [DUMPED], "note": ""}


async def test_the_schema_stands_alone_and_keeps_what_the_model_declares():
    (spec,) = (await play(Agent("a", tools=[pay]), "Done.")).script.requests[0].tools
    assert "$" not in json.dumps(spec.parameters)
    fields = spec.parameters["properties"]["refunds"]["items"]["properties"]
    assert fields["orderId"]["description"] == "As on the receipt."

    validator = jsonschema.Draft202012Validator(spec.parameters)
    assert validator.is_valid({"refunds": [GOOD | {"parts": [GOOD]}]})
    for bad in ({"cents": 0}, {"to": {"kind": "card"}}, {"default": {}}):
        assert not validator.is_valid({"refunds": [GOOD | bad]})


async def test_their_own_checks_go_back_to_the_model():
    bad = GOOD | {"orderId": "B1", "cents": 0}
    played = await play(Agent("a", tools=[pay]), calls(("pay", {"refunds": [bad]})), "Done.")
    assert played.script.results == [
        "Bad arguments for 'pay': refunds[0]: orderId: Value error, orders start with A; "
        "refunds[0]: cents: Input should be greater than 0"
    ]


async def test_so_do_those_of_pydantics_dataclasses():
    @pydantic.dataclasses.dataclass
    class Tip:
        cents: Annotated[int, Field(gt=0)]

    def tip(tip: Tip): ...

    played = await play(Agent("a", tools=[tip]), calls(("tip", {"tip": {"cents": 0}})), "Done.")
    assert played.script.results == [
        "Bad arguments for 'tip': tip: cents: Input should be greater than 0"
    ]


async def test_one_is_an_output_that_a_hook_can_change():
    agent = Agent("a", output=Refund).after(
        "turn", lambda output: TurnDecision(output=output.model_copy(update={"cents": 4}))
    )
    played = await play(agent, json.dumps(GOOD | {"cents": -1}), json.dumps(GOOD))
    assert "greater than 0" in played.script.requests[1].messages[-1].content
    assert (played.result.output.cents, played.result.output.due.year) == (4, 2027)
    assert json.loads(played.result.text) == DUMPED | {"cents": 4}


async def test_a_root_model_is_its_value():
    played = await play(Agent("a", output=RootModel[list[int]]), "[1, 2]")
    assert played.result.output.root == [1, 2]


async def test_one_without_a_json_form_is_named():
    class Odd(BaseModel):
        action: Callable[[], None]

    def take(odd: Odd): ...

    with pytest.raises(InvalidError, match="Odd has no JSON form"):
        tool(take)
    agent = Agent("a", tools=[tool(lambda: Odd(action=print), name="give")])
    played = await play(agent, calls(("give", {})), "Done.")
    assert "The Odd has no JSON form" in played.script.results[0]


def test_hookstead_never_imports_pydantic():
    code = "import sys; from hookstead import Host; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
