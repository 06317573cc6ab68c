"""How redaction scales: milliseconds for each MB, by the shape and the size of the text.

Run with `--false-positives` to list what it would change in this Python's own source files,
or in the source files under the folders that follow.
"""

import argparse
import sys
import sysconfig
import time
from pathlib import Path

import hookstead_redact

MEGABYTES = (0.5, 5, 50)
SOURCE_SUFFIXES = {".py", ".js", ".ts", ".go", ".rs", ".java", ".h", ".pm"}
BEGIN = "-----BEGIN " + "PRIVATE KEY-----"

# Each is repeated up to the size. The hostile ones begin a match everywhere, and finish none.
SHAPES = {
    "source": Path(argparse.__file__).read_text(),
    "log": "12:00:01 INFO GET https://example.com/items?page=2&sort=key 200 13ms\n",
    "secrets": "pushing with ghp" + "_" + "a1B2c3" * 6 + " to the remote named origin\n",
    "hostile-one-word": "a",
    "hostile-prefixes": "-eyJ-sk-xox-hf_",
    "hostile-urls": "://a:b",
    "hostile-labels": "token=",
    "hostile-assignments": "token=abcdef ",
    "hostile-queries": "&token=abcdef",
    "hostile-types": "token: a[b]|",
    "hostile-quotes": "a_key:'",
    "hostile-headers": "authorization: digest a=b, ",
    "hostile-shapes": "123456:.abcdef.Q~-us1",
    "hostile-key-markers": BEGIN,
}


def mask():
    (function,) = hookstead_redact.register_masks(hookstead_redact.Settings())
    return function


def measure(megabytes=MEGABYTES) -> dict[str, float]:
    redact, figures = mask(), {}
    for name, unit in SHAPES.items():
        redact(unit * 2)  # Patterns are compiled on first use.
        for size in megabytes:
            length = int(size * 1_000_000)
            text = (unit * (length // len(unit) + 1))[:length]
            started = time.process_time()
            redact(text)
            figures[f"redact.{name}.{size:g}mb.ms_per_mb"] = (
                (time.process_time() - started) * 1000 / size
            )

    short = ["tool.ended", "call_52f859db2d20", "git status --short", "/home/u/proj/src/app.py"]
    started = time.process_time()
    for text in short * 5000:
        redact(text)
    figures["redact.short-string.us"] = (time.process_time() - started) * 1e6 / (len(short) * 5000)
    return figures


def false_positives(folders):
    """Print each changed line, and a total for each folder. Test suites hold real-looking keys."""
    redact = mask()
    for root in map(Path, folders or map(sysconfig.get_path, ("stdlib", "purelib"))):
        files = lines = changed = 0
        for path in sorted(root.rglob("*")):
            if path.suffix not in SOURCE_SUFFIXES or not path.is_file():
                continue
            if {"test", "tests", "site-packages"} & {*path.relative_to(root).parts}:
                continue
            text = path.read_text(errors="replace")
            files, lines = files + 1, lines + text.count("\n")
            for line in redact(text).splitlines():
                if "[REDACTED:" in line:
                    changed += 1
                    print(f"{path.relative_to(root)}: {line.strip()[:120]}")
        print(f"{root}: {changed} of {lines:,} lines changed, in {files:,} files")


if __name__ == "__main__":
    if "--false-positives" in sys.argv:
        false_positives(sys.argv[sys.argv.index("--false-positives") + 1 :])
    else:
        for key, value in measure().items():
            print(f"{key:52}{value:8.1f}")
