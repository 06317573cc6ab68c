"""`@tool`: the schema that a model is shown, and what becomes of its arguments and results."""

import dataclasses
import datetime
import enum
import json
import uuid
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import pytest
from attrs import frozen
from jsonschema import Draft202012Validator

from hookstead import InvalidError, ToolError, ToolResult, tool
from support.hooks import play
from support.models import calls


class Colour(enum.Enum):
    RED = "red"


@frozen
class Line:
    item: str
    count: int = 1


@dataclasses.dataclass
class Order:
    lines: list[Line]


class Query(TypedDict):
    text: str
    page: NotRequired[int]


@frozen
class Tree:
    children: "tuple[Tree, ...]" = ()


async def use(function, *arguments):
    made = function if hasattr(function, "name") else tool(function)
    reply = calls(*((made.name, args) for args in arguments))
    return await play(reply, "done", agent={"tools": [made]})


def spec(played):
    return played.model.requests[0].tools[-1]


@pytest.mark.parametrize(
    ("kind", "given", "received", "wrong"),
    [
        (str, "a", "a", [1, None]),
        (int, 2.0, 2, ["2", True, 2.5]),
        (float, 2, 2.0, ["2", False]),
        (bool, False, False, ["false", 0]),
        (Path, "a/b", Path("a/b"), [1]),
        (Any, {"a": [1]}, {"a": [1]}, []),
        (Literal["a", 1], 1, 1, ["b", True]),
        (Colour, "red", Colour.RED, ["RED"]),
        (int | None, None, None, ["1"]),
        (str | list[str], ["a"], ["a"], [[1], None]),
        (list[str], ["a"], ["a"], ["abc", {"a": 1}, [None]]),
        (set[int], [1], {1}, [1]),
        (tuple[int, str], [1, "a"], (1, "a"), [[1], ["a", 1]]),
        (dict[str, int], {"a": 1}, {"a": 1}, [[], {"a": "1"}]),
        (Annotated[list[str], "Some."], ["a"], ["a"], ["abc"]),
        (Line, {"item": "a"}, Line("a"), [{}, {"item": "a", "extra": 1}, "a"]),
        (Order, {"lines": [{"item": "a"}]}, Order([Line("a")]), [{"lines": [{"item": 1}]}]),
        (Query, {"text": "a"}, {"text": "a"}, [{"page": 1}, {"text": "a", "extra": 1}]),
        (Tree, {"children": [{}]}, Tree((Tree(),)), [{"children": [1]}]),
        (datetime.date, "2030-01-02", datetime.date(2030, 1, 2), ["soon", 3]),
        (uuid.UUID, str(uuid.UUID(int=1)), uuid.UUID(int=1), ["1"]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
async def test_a_tool_accepts_just_what_its_schema_does(kind, given, received, wrong):
    seen = []

    async def take(value: kind):
        seen.append(value)

    played = await use(take, *({"value": value} for value in [given, *wrong]))
    assert [(type(value), value) for value in seen] == [(type(received), received)]
    assert all(
        text.startswith("Bad arguments for 'take': value") for text in played.model.results[1:]
    )

    schema = json.loads(json.dumps(spec(played).parameters))
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    assert [v for v in [given, *wrong] if validator.is_valid({"value": v})] == [given]


async def test_the_model_is_shown_the_docstring_and_not_the_host_s_parameters():
    def refund(
        amount: Annotated[int, "In cents.", {"for": "another library"}], thread, session, note=""
    ):
        """Pay money back."""
        return thread.id == session.id

    played = await use(refund, {"amount": 1})
    assert (spec(played).description, played.told) == ("Pay money back.", "true")
    assert spec(played).parameters == {
        "type": "object",
        "properties": {
            "amount": {"type": "integer", "description": "In cents."},
            "note": {},
        },
        "required": ["amount"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize("kind", [str, Annotated[str, "A mail thread's id."], str | None], ids=str)
async def test_a_text_parameter_is_the_model_s_even_with_the_name_of_one_of_the_host_s(kind):
    def reply(thread: kind):
        return thread

    assert (await use(reply, {"thread": "re: lunch"})).told == "re: lunch"


async def test_bad_arguments_go_back_to_the_model_with_every_fault():
    def place(order: Order, address: str):
        return "placed"

    told = (await use(place, {"order": {"lines": [{"item": 1}]}, "adress": "here"})).told
    assert "order.lines[0].item: expected a string, not 1" in told
    assert "address: missing" in told
    assert "adress: unknown key. Did you mean 'address'?" in told


async def test_an_unknown_tool_names_the_nearest():
    assert "Did you mean 'sh'?" in (await play(calls(("ssh", {})), "done")).told


async def test_a_ready_schema_is_passed_on_and_so_are_its_arguments():
    schema = {"type": "object", "properties": {"a-b": {"type": "string"}}}
    played = await use(tool(lambda args: args, name="echo", parameters=schema), {"a-b": "c"})
    assert (spec(played).parameters, played.told) == (schema, '{"a-b": "c"}')


@pytest.mark.parametrize(
    ("outcome", "status", "text"),
    [
        (None, "success", ""),
        ([Line("é"), Colour.RED], "success", '[{"item": "é", "count": 1}, "red"]'),
        (ToolResult("error", error="as given"), "error", "as given"),
        (ToolError("No such order."), "error", "No such order."),
        (KeyError("id"), "error", "KeyError: 'id'"),
        (SystemExit(1), "error", "SystemExit"),
        (object(), "error", "The tool ran, but its result cannot be kept"),
        (ToolResult("success", object()), "error", "The tool ran, but its result cannot be kept"),
    ],
)
async def test_whatever_a_tool_returns_or_raises_becomes_its_result(outcome, status, text):
    def act():
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    played = await use(act, {})
    assert played.ending == ("completed", "done")
    assert played.data("tool.ended")[0]["status"] == status
    assert text in played.told


def test_a_tool_can_still_be_called_as_a_function():
    assert tool(name="double")(lambda n: n * 2)(4) == 8


def opaque(value: bytes): ...
def unresolved(value: "Missing"): ...  # noqa: F821
def spread(*values: str): ...
def run(script: str): ...


@pytest.mark.parametrize(
    ("function", "options", "fault"),
    [
        (opaque, {}, "has no JSON form"),
        (unresolved, {}, "'Missing' is not defined"),
        (spread, {}, "cannot be passed by name"),
        (run, {"name": "two words"}, "cannot name a tool"),
        # Each of these would leave guards blind to the call.
        (run, {"paths": ["scrpt"]}, "scrpt"),
        (run, {"kind": "shell"}, "command"),
        (run, {"kind": "shel"}, "shel"),
    ],
)
def test_a_tool_that_cannot_work_is_refused_where_it_is_written(function, options, fault):
    with pytest.raises(InvalidError, match=fault):
        tool(function, **options)
