"""Each mistake gets one message that names its cause, and nothing is lost."""

import contextlib
import sqlite3
import subprocess

import pytest

from support.daemon import HOOKSTEAD, call, command
from support.terminal import json_lines, output, refusal, run, script

HOOK = "@hookimpl\ndef tool_execute_before(call):\n    "


@pytest.mark.parametrize(
    ("source", "clues"),
    [
        pytest.param(HOOK + "return (", ["SyntaxError", "line 4"], id="broken plugin"),
        pytest.param(
            HOOK.replace("before", "befor") + "pass",
            ["tool_execute_befor'", "tool_execute_before"],
            id="misspelt hook",
        ),
        pytest.param(HOOK + "return 'deny'", ["str", "Deny"], id="wrong return type"),
    ],
)
def test_a_faulty_guard_denies_the_call_and_says_why(plugin, project, source, clues):
    plugin("faulty", source)

    done = run(call("shell", command="touch ran"), "Done.", options=["--yes", "--json"])

    [ended] = json_lines(done.stdout, "tool.ended")
    assert ended["status"] == "denied"
    assert [clue for clue in ["faulty", *clues] if clue not in ended["result"]] == []
    assert "Traceback" not in done.stderr
    assert not (project / "ran").exists()


def test_a_misspelt_setting_names_the_file_the_key_and_the_nearest(config):
    config.write_text("[plugins.gate]\ncomand = 'make'")

    *_, problem, consequence = output("plugins").splitlines()

    assert f"{config}: [plugins.gate] comand" in problem
    assert "Did you mean 'command'?" in problem
    assert consequence.startswith("Tool calls are denied")


@pytest.mark.parametrize("words", ["run Go.", "plugins enable guard"])
def test_broken_toml_is_located_and_left_alone(config, words):
    config.write_text("max_steps = 5\n[plugins.guard\n")

    message = refusal(command(*words.split()))

    assert str(config) in message
    assert "line 2" in message
    assert config.read_text() == "max_steps = 5\n[plugins.guard\n"


@pytest.mark.parametrize(
    ("words", "clue"),
    [
        ("run Go.", "--model"),
        ("run --model opnai:x Go.", "anthropic, openai, pydantic-ai, scripted"),
        ("run --model openai:x Go.", "OPENAI_API_KEY"),
        ("chat --model anthropic:x", "ANTHROPIC_API_KEY"),
        ("run --agent nobody Go.", "no agent 'nobody'"),
        ("threads show gone", "no thread 'gone'"),
        ("trust", "make a hookstead.toml there"),
        ("run -", "prompt is empty"),
        ("try --payload gone.json", "gone.json: No such file"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(words, clue):
    assert clue in refusal(command(*words.split()))


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        ("try git push --force", "goes in quotes."),
        ("run --debug Go.", "goes before the command."),
        ("run --jsno Go.", "arguments: --jsno."),
    ],
)
def test_words_that_are_left_over_get_advice(words, ending):
    done = command(*words.split())

    assert done.returncode == 2
    assert done.stderr.rstrip().endswith(ending)


def test_a_root_that_does_not_count_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    words = ("install", "opencode", "--dry-run", "--root", "image")

    assert "--scope managed" in command(*words).stderr
    assert command(*words, "--scope", "managed").stderr == ""


def test_a_prompt_past_the_limit_is_refused_with_the_limit():
    assert "4,000,000" in refusal(run("Unused.", prompt="-", input="x" * 4_000_001))


def test_a_payload_nested_past_the_limit_is_refused():
    assert "64" in refusal(command("try", "--payload", "-", input="[" * 100_000))


def test_files_with_a_bom_crlf_and_blank_lines_read_as_clean_ones(config, project):
    def save(path, text):
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")

    save(config, "\nmodel = 'scripted:s.jsonl'\n\n[plugins.mine]\nword = 'café'\n")
    save(project / "s.jsonl", '\n{"text": "Naïve"}\n\n')
    (config.parent / "plugins").mkdir()
    save(
        config.parent / "plugins" / "mine.py",
        "import attrs, hookstead\n@attrs.frozen\nclass Settings:\n    word: str\n"
        "@hookstead.hookimpl\ndef turn_after(text, settings):\n"
        "    return hookstead.TurnDecision(text=f'{text} {settings.word}')\n",
    )

    assert output("run", "Go.") == "Naïve café\n"


def test_a_damaged_database_is_left_as_it_is(home):
    home.mkdir()
    (home / "journal.db").write_bytes(b"Not a database. " * 500)

    assert "journal.db is damaged" in refusal(run("Unused."))
    assert (home / "journal.db").read_bytes() == b"Not a database. " * 500


def test_a_newer_database_is_left_as_it_is(home):
    run("Done.")
    with contextlib.closing(sqlite3.connect(home / "journal.db")) as database:
        database.execute("PRAGMA user_version = 999")
    before = (home / "journal.db").read_bytes()

    assert "newer" in refusal(run("Unused."))
    assert (home / "journal.db").read_bytes() == before


def test_a_full_disk_loses_nothing_that_was_stored():
    run("Kept.")
    arguments = ["run", "--thread", "t", "--model", script("x" * 1_000_000), "More."]

    # A limit on the size of files fails a write as a full disk does, and needs no privileges.
    limited = ["sh", "-c", 'ulimit -f 400 && exec "$@"', "sh", *HOOKSTEAD, *arguments]
    done = subprocess.run(limited, input="", capture_output=True, text=True, timeout=60)

    assert "disk may be full" in refusal(done)
    assert run("Recovered.").returncode == 0
    assert "assistant: Kept." in output("threads", "show", "t")
