"""The mcp plugin with odd schemas, every kind of result, and lists that change."""

import asyncio
import base64
import json
import sys
from pathlib import Path

import pytest

import support
from hookstead import InvalidError
from hookstead_mcp._schemas import fit
from support.fake_secrets import GITHUB
from support.models import Script, calls
from support.workbench import bench as bench

SERVER = str(Path(support.__file__).with_name("mcp_echo_server.py"))
TEXT, NUMBER = {"type": "string"}, {"type": "number"}
PNG = b"\x89PNG\r\n\x1a\n chart"


def having(*required, **properties):
    schema = {"type": "object", "properties": properties}
    return schema | {"required": [*required]} if required else schema


def spec(name, **fields):
    return {"name": name, "inputSchema": having(), **fields}


@pytest.fixture
def serve(bench):
    """Set the server's list of tools."""
    path = bench.root / "tools.json"
    server = {"command": sys.executable, "args": ["-I", "-S", SERVER, str(path)]}
    bench.plugins["mcp"] = {"servers": {"m": server}, "start_timeout": 60, "timeout": 90}
    return lambda *tools: path.write_text(json.dumps(tools))


def offered(request):
    ours = (each for each in request.tools if each.name.startswith("mcp__m__"))
    return {each.name.removeprefix("mcp__m__"): each for each in ours}


def text(words):
    return {"type": "text", "text": words}


def image(data):
    return {"type": "image", "mimeType": "image/png", "data": base64.b64encode(data).decode()}


async def answers(bench, *results):
    return await bench.use(*(("mcp__m__echo", {"result": result}) for result in results))


@pytest.mark.parametrize(
    ("listed", "fitted"),
    [
        (None, having()),
        ({}, having()),
        ({"type": "object", "properties": None, "required": None}, having()),
        ({"type": ["object", "null"], "not": {"required": ["a"]}, "enum": [{}]}, having()),
        ({"properties": {"a": TEXT}, "oneOf": [{"required": ["a"]}, {}]}, having(a=TEXT)),
        (
            {"anyOf": [having("a", "b", a=TEXT, b=TEXT), having("a", a=NUMBER, b=TEXT)]},
            having("a", a={"anyOf": [TEXT, NUMBER]}, b=TEXT),
        ),
        (
            {"allOf": [having("a", a=TEXT), {"oneOf": [having("b", b=TEXT)]}]},
            having("a", "b", a=TEXT, b=TEXT),
        ),
        (
            {"$ref": "#/$defs/A", "$defs": {"A": having(next={"$ref": "#/$defs/A"})}},
            having(next={"$ref": "#/$defs/A"})
            | {"$defs": {"A": having(next={"$ref": "#/$defs/A"})}},
        ),
        (having(a={"type": "array"}), having(a={"type": "array", "items": {}})),
        (
            having(a={"type": "array", "items": [TEXT]}),
            having(a={"type": "array", "prefixItems": [TEXT], "items": {}}),
        ),
        (
            having(a={"minimum": 0, "exclusiveMinimum": True, "required": True}),
            having(a={"exclusiveMinimum": 0}),
        ),
        (having(type={"pattern": r"\p{L}", "default": None}),) * 2,
    ],
)
def test_a_schema_is_made_to_fit(listed, fitted):
    assert fit(listed).parameters == fitted


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        (TEXT, "does not describe an object"),
        (having(a="string"), r"not valid JSON Schema, at \$.properties.a"),
        (having(a={"type": "int"}), "not valid JSON Schema"),
        ({"$ref": "#/odd", "odd": {"properties": 5}}, "not valid JSON Schema"),
        (having(a={"$ref": "#/$defs/Gone"}), "cannot be followed"),
        (having(a={"$ref": "other.json"}), "cannot be followed"),
        ({"allOf": [{"$ref": "#"}]}, "refers to itself"),
        (json.loads('{"not":' * 400 + "{}" + "}" * 400), "nested too deeply"),
    ],
)
def test_a_schema_that_cannot_fit_says_why(listed, cause):
    with pytest.raises(InvalidError, match=cause):
        fit(listed)


async def test_odd_tools_leave_the_others_alone(bench, serve):
    either = {"oneOf": [having("path", path=TEXT), having("$id", **{"$id": TEXT})]}
    serve(
        spec("either", inputSchema=either, description="Looks up."),
        {"name": "bare"},
        spec("extras", outputSchema={"type": "array"}, annotations="none", description=5),
        spec("broken", inputSchema=having(a="string")),
        "no tool at all",
        spec("plain"),
    )

    async def call_by_id(request):
        _, renamed = offered(request)["either"].parameters["properties"]
        assert renamed.startswith("_id_")
        return calls(("mcp__m__either", {renamed: "7"}), ("mcp__m__extras", {}))

    await bench.turn(call_by_id, "Done.")

    tools = offered(bench.model.requests[0])
    assert [*tools] == ["either", "bare", "extras", "plain"]
    assert tools["either"].description.startswith("Looks up.\n\nThe arguments must also fit")
    assert bench.model.results == ['{"$id": "7"}', "{}"]
    broken, nameless = bench.notices
    assert "'broken' is left out. Its schema is not valid" in broken
    assert "It has no name" in nameless


async def test_a_long_result_or_error_loses_its_middle_and_no_half_of_a_secret(bench, serve):
    serve(spec("echo"))
    bench.plugins["redact"] = {}
    long = f"{'.' * 24_979} {GITHUB} {'.' * 100_000} end"

    results = await answers(
        bench, {"content": [text(long)]}, {"content": [text(long)], "isError": True}
    )

    assert [each.status for each in results] == ["success", "error"]
    for result in results:
        assert len(result.content) < 51_000
        assert "[REDACTED:github-token]\n[75,025 bytes left out]\n" in result.content
        assert GITHUB[4:12] not in result.content


async def test_structured_content_reaches_the_model_once(bench, serve):
    serve(spec("echo"))

    results = await answers(
        bench,
        {"content": [text("Found one.")], "structuredContent": {"city": "Köln"}},
        {"content": [], "structuredContent": {"a": 1}},
        {"content": [text('{ "a": 1 }')], "structuredContent": {"a": 1}},
        {"content": [text("1"), text("2")], "structuredContent": {"result": [1, 2]}},
    )

    assert [each.content for each in results] == [
        'Found one.\n{"city": "Köln"}',
        '{"a": 1}',
        '{ "a": 1 }',
        "1\n2",
    ]


async def test_images_reach_the_model_and_the_rest_is_named(bench, serve):
    serve(spec("echo"))
    blob = {"uri": "file:///a.png", "mimeType": "image/png", "blob": image(PNG)["data"]}
    audio = {"type": "audio", "mimeType": "audio/wav", "data": ""}

    mixed, many = await answers(
        bench,
        {"content": [image(PNG), {"type": "resource", "resource": blob}, image(b"<svg>"), audio]},
        {"content": [image(PNG)] * 21},
    )

    assert [each.data for each in mixed.images] == [PNG, PNG]
    svg, sound = mixed.content.splitlines()
    assert svg.startswith("[image, not shown: The image is not a PNG")
    assert sound == "[audio/wav audio, not shown]"
    assert (len(many.images), many.content.count("not shown")) == (20, 1)


async def test_a_new_list_holds_from_the_next_turn_and_fails_no_waiting_turn(bench, serve):
    serve(spec("unlock"), spec("old"))
    waiting = Script(calls(("mcp__m__unlock", {})), "Done.")
    changing = Script(
        calls(("mcp__m__unlock", {"changed": 1})), calls(("mcp__m__old", {})), "Done."
    )
    later = Script("Done.", "Done.")

    async with bench.host() as host:
        (approval,) = (await host.run("default", "Go.", thread="w", model=waiting)).approvals
        serve(spec("unlock"), spec("new"))
        await host.run("default", "Go.", model=later)
        await host.run("default", "Go.", model=changing, confirm=False)
        await host.run("default", "Go.", model=later)
        await host.approve(approval.id)
        resumed = await host.resume("w", model=waiting)

    assert [[*offered(each)] for each in later.requests] == [["unlock", "old"], ["unlock", "new"]]
    assert changing.results == ['{"changed": 1}', "{}"]
    assert (resumed.status, waiting.results) == ("completed", ["{}"])


async def test_a_list_that_cannot_be_read_again_stays_until_it_can(bench, serve):
    serve(spec("old"))
    script = Script(calls(("mcp__m__old", {"changed": 1})), "Done.", "Done.", "Done.")

    async with bench.host() as host:
        await host.run("default", "Go.", model=script, confirm=False)
        (bench.root / "tools.json").write_text("broken")
        await host.run("default", "Go.", model=script)
        serve(spec("new"))
        await host.run("default", "Go.", model=script)

    assert [[*offered(each)] for each in script.requests[2:]] == [["old"], ["new"]]
    (notice,) = bench.notices
    assert "it did not list its tools" in notice


async def test_a_slow_server_has_its_tools_once_it_is_ready(bench, serve):
    serve(spec("late"))
    server, gate = bench.plugins["mcp"]["servers"]["m"], bench.root / "gate"
    wait = 'until [ -e "$0" ]; do sleep 0.01; done; exec "$@"'
    server |= {"command": "sh", "args": ["-c", wait, str(gate), sys.executable, *server["args"]]}
    bench.plugins["mcp"]["start_timeout"] = 0.1

    async def tools_of_a_turn():
        await host.run("default", "Go.", model=(script := Script("Done.")))
        return [*offered(script.requests[0])]

    async with bench.host() as host:
        assert await tools_of_a_turn() == []
        gate.touch()
        while not (tools := await tools_of_a_turn()):
            await asyncio.sleep(0.01)

    assert tools == ["late"]
