"""How the guard's time grows with a command's length. If linear, the time for each MB is flat."""

import time
from pathlib import Path

from hookstead import Session, ToolCall
from hookstead_guard import Settings, tool_execute_before
from support.payloads import ADAPTERS

SIZES = {"100 kB": 100_000, "1 MB": 1_000_000}
ROUNDS = 3


def numbered(template, size):
    """Pieces that all differ, so that caching cannot lower the time."""
    return "".join(template.format(n) for n in range(size // len(template.format(size // 50))))


SHAPES = {
    "script": lambda size: numbered("git add src/f{0}.py && rm -rf build/{0}\n", size),
    "arguments": lambda size: "rm -f " + numbered("build/f{}.o ", size),
    "pipeline": lambda size: "cat log" + numbered(" | grep -v word{}", size),
    "here document": lambda size: "cat > f <<E\n" + numbered("line {} of $USER ", size) + "\nE",
    "one string": lambda size: "echo '" + "text " * (size // 5) + "'",
    "python": lambda size: "python - <<'E'\n" + numbered("print(open('f{}'))\n", size) + "E",
    "nesting": lambda size: "echo " + "$(" * (size // 3) + "ls" + ")" * (size // 3),
    "bad syntax": lambda size: numbered("rm {} ) ;; ( fi ", size),
}


def seconds(command):
    call = ToolCall("1", "shell", {"command": command}, kind="shell")
    session = Session(id="s", agent="a", cwd="/home/u/proj", environ={"HOME": "/home/u"})
    home = Path("/home/u/.local/share/hookstead")
    start = time.process_time()
    tool_execute_before(call, session, Settings(), home, {}, ADAPTERS)
    return time.process_time() - start


def measure(run):
    """Return each shape's samples at each size, in milliseconds of processor time for each MB."""
    seconds("ls")  # The first call loads the grammar.
    commands = {
        (shape, label): make(size)
        for shape, make in SHAPES.items()
        for label, size in SIZES.items()
    }
    samples = {case: [] for case in commands}
    for case, command in run.interleaved(commands, ROUNDS):
        samples[case].append(seconds(command) * 1e9 / len(command))
    return {shape: [samples[shape, label] for label in SIZES] for shape in SHAPES}
