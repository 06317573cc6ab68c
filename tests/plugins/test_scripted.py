import asyncio
import json

import pytest

import hookstead_scripted
from hookstead import InvalidError, Message, ModelError, ModelRequest, ToolCall, Usage

load = hookstead_scripted.register_models()["scripted"]


@pytest.fixture
def write(tmp_path):
    def write(*lines, name="script.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        return str(path)

    return write


async def ask(model, *, after=None, **fields):
    messages = [Message("user", "Go.")]
    if after:
        messages += [Message("assistant", provider_data=after.provider_data), Message("user", "On")]
    return await model.complete(ModelRequest(messages=tuple(messages), **fields))


async def test_lines_play_in_order_and_text_streams(write):
    call = {"id": "c1", "name": "shell", "args": {"command": "ls"}}
    model = load(write({"tool_calls": [call, {"name": "pwd"}]}, {"text": " All  done.\n"}))
    pieces = []

    first = await ask(model)
    second = await ask(model, step=1, on_text=pieces.append)

    assert first.tool_calls == (ToolCall("c1", "shell", {"command": "ls"}), ToolCall("", "pwd"))
    assert second.text == " All  done.\n"
    assert pieces == [" All", "  done.", "\n"]


async def test_a_line_can_state_its_usage(write):
    usage = {"input_tokens": 900, "output_tokens": 50, "cached_tokens": 800}
    model = load(write({"usage": usage}, {"usage": {"output_tokens": 7}}, {"text": "Free."}))

    usages = [(await ask(model)).usage for _ in range(3)]

    assert usages == [Usage(900, 50, 800), Usage(0, 7), Usage()]


async def test_each_thread_has_its_own_place(write):
    model = load(write({"text": "1"}, {"text": "2"}))

    assert [(await ask(model, thread=thread)).text for thread in "abab"] == ["1", "1", "2", "2"]


async def test_only_recent_threads_keep_their_place(write):
    model = load(write({"text": "1"}, {"text": "2"}))
    for thread in range(10_001):
        await ask(model, thread=str(thread))

    assert (await ask(model, thread="1")).text == "2"
    assert (await ask(model, thread="0")).text == "1"


async def test_a_used_up_script_fails_the_turn_but_starts_the_next(write):
    model = load(write({"text": "only"}))
    await ask(model)

    with pytest.raises(ModelError, match=r"script\.jsonl ends at line 1"):
        await ask(model, step=1)
    assert (await ask(model)).text == "only"


async def test_another_process_goes_on_only_in_the_same_turn_and_script(write):
    path = write({"text": "1"}, {"text": "2"})
    other = write({"text": "other 1"}, {"text": "other 2"}, name="other.jsonl")
    first = await ask(load(path))

    assert (await ask(load(path), after=first, step=1)).text == "2"
    assert (await ask(load(path), after=first, step=0)).text == "1"
    assert (await ask(load(other), after=first, step=1)).text == "other 1"


async def test_a_delay_holds_up_only_its_own_call(write):
    model = load(write({"text": "slow", "delay": 3600}, {"text": "quick"}))
    slow = asyncio.create_task(ask(model))
    await asyncio.sleep(0)

    assert (await ask(model)).text == "quick"
    assert slow.cancel()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
async def test_files_from_any_editor_read_as_clean(tmp_path, encoding, newline):
    path = tmp_path / "script.jsonl"
    lines = ["", '{"text": "é\u2028"}', "  ", '{"text": "2"}']
    path.write_bytes(newline.join(lines).encode(encoding))
    model = load(str(path))

    assert [(await ask(model)).text for _ in range(2)] == ["é\u2028", "2"]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (b'{"text": ', "Not valid JSON at column"),
        (b'"hello"', "must be an object, not a string"),
        (b'{"txt": "a"}', "no key 'txt'. Use: text, tool_calls, delay"),
        (b'{"text": null}', '"text" must be a string, not null'),
        (b'{"delay": true}', '"delay" must be a number, not true'),
        (b'{"delay": NaN}', '"delay" must be from 0'),
        (b'{"usage": {"tokens": 1}}', "no key 'tokens'. Use: input_tokens, output_tokens"),
        (b'{"usage": {"input_tokens": 1.5}}', '"input_tokens" must be a whole number'),
        (b'{"usage": {"output_tokens": -1}}', '"output_tokens" must be a whole number'),
        (b'{"usage": {"cached_tokens": 1}}', "cannot be more"),
        (b'{"tool_calls": [{}]}', 'needs the "name"'),
        (b'{"tool_calls": [{"name": "a", "args": "ls"}]}', '"args" must be an object'),
        (b'{"tool_calls": [{"name": "a", "args": {"n": NaN}}]}', "not JSON"),
        (b'{"text": "caf\xe9"}', "Save the file as UTF-8"),
        pytest.param(b"[" * 100_000, "Nested too deeply", id="deep"),
    ],
)
def test_a_bad_line_is_refused_at_once_by_file_and_number(tmp_path, line, complaint):
    path = tmp_path / "script.jsonl"
    path.write_bytes(b'{"text": "fine"}\n\n' + line)

    with pytest.raises(InvalidError, match=rf"script\.jsonl, line 3: .*{complaint}"):
        load(str(path))


def test_a_missing_or_empty_script_is_refused(write, tmp_path):
    with pytest.raises(InvalidError, match=r"absent\.jsonl: No such file"):
        load(str(tmp_path / "absent.jsonl"))
    with pytest.raises(InvalidError, match="is empty"):
        load(write())
