import asyncio
import os
import sys

import pytest

from hookstead.process import StartError, run


@pytest.fixture
def start(tmp_path):
    def start(command, **options):
        return run(command, **{"cwd": tmp_path, "env": os.environ, "timeout": 60} | options)

    return start


async def test_streams_are_merged_in_order_or_kept_apart(start):
    command = "echo one; echo two >&2; echo three; exit 3"

    merged, apart = await start(command), await start(command, merge_stderr=False)

    assert (merged.stdout, merged.stderr, merged.status) == ("one\ntwo\nthree\n", "", 3)
    assert (apart.stdout, apart.stderr) == ("one\nthree\n", "two\n")


async def test_a_list_of_arguments_meets_no_shell(start):
    assert (await start(["echo", "$HOME; *"])).stdout == "$HOME; *\n"


async def test_input_larger_than_a_pipe_is_echoed_or_ignored_without_deadlock(start):
    data = b"x" * 1_000_000

    assert (await start(["cat"], stdin=data, max_bytes=len(data))).stdout == data.decode()
    assert (await start(["true"], stdin=data)).ok


async def test_long_output_keeps_its_head_and_tail(start):
    finished = await start(
        [sys.executable, "-c", "print('head' + 'x' * 10**6 + 'end')"], max_bytes=8
    )

    assert finished.stdout == "head\n[1,000,000 bytes left out]\nend\n"
    assert finished.truncated


async def test_death_by_a_signal_reads_as_in_a_shell(start):
    assert (await start("kill -TERM $$")).status == 143


async def test_only_the_hosts_secrets_are_withheld(start):
    secrets = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "HOOKSTEAD_TOKEN"]
    kept = {"HOOKSTEAD_HOME": "/h", "OPENAI_BASE_URL": "u", "PATH": os.defpath}

    finished = await start(["env"], env=dict.fromkeys(secrets, "made-up") | kept)

    assert dict(line.split("=") for line in finished.stdout.splitlines()) == kept


async def test_text_outside_an_ascii_locale_reaches_the_command_as_utf8(start):
    code = r"""
import asyncio, os
from hookstead.process import run
env, extra = {**os.environ, "A": "\xe9"}, {"B": "\xf6"}
done = asyncio.run(run("printf %s $A$B\xfc$C", cwd="/", env=env, extra_env=extra, timeout=60))
print(ascii(done.stdout))
"""
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "C": "ä"}

    finished = await start([sys.executable, "-c", code], extra_env=locale)

    assert finished.stdout.strip() == ascii("éöüä")


async def test_a_timeout_ends_a_command_that_never_stops_writing(start):
    finished = await start(["yes"], timeout=0.1, max_bytes=100)

    assert finished.timed_out
    assert not finished.ok
    assert len(finished.stdout) < 200


async def test_a_cancel_kills_children_too_even_if_they_ignore_sigterm(start, tmp_path):
    os.mkfifo(tmp_path / "held")
    task = asyncio.create_task(start("trap '' TERM; sleep 600 > held & wait"))

    with await asyncio.to_thread((tmp_path / "held").open) as held:
        task.cancel()
        assert await asyncio.to_thread(held.read) == ""  # It ends only when the child does.

    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_background_child_is_not_waited_for_and_can_still_write(start, tmp_path):
    os.mkfifo(tmp_path / "go")
    os.mkfifo(tmp_path / "back")

    finished = await start("(read < go; seq 100000 && echo alive > back) & echo started")

    assert (finished.stdout, finished.ok) == ("started\n", True)
    assert (await start("echo > go; cat back")).stdout == "alive\n"


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        (["no-such-program"], {}, "'no-such-program': No such file"),
        (["true"], {"cwd": "/no/such/folder"}, "in /no/such/folder: No such file"),
        ("echo \0", {}, "null byte"),
        ([], {}, "empty"),
    ],
)
async def test_a_command_that_cannot_start_says_why(start, command, options, cause):
    with pytest.raises(StartError, match=cause):
        await start(command, **options)
