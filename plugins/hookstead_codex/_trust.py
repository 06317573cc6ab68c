"""Whether Codex will run our hook. `codex exec` skips one in silence, so `doctor` has to look."""

import json
import os
import shutil
import subprocess
import threading
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

_TIMEOUT = 20
UNTRUSTED = "it skips the hook until you trust it. Start it, and run /hooks."


def obstacle(config: Mapping[str, Any], path: Path, key: str) -> str | None:
    """Return what keeps Codex from running the handler that it knows by `key`."""
    listing = listed_hooks(Path.cwd(), os.environ)
    if listing is None:  # Only Codex can tell whether its record is for the hook as it is now.
        return None if key in table_at(config, "hooks", "state") else UNTRUSTED

    hook = next((hook for hook in listing["hooks"] if hook["key"] == key), None)
    if hook is None:
        cause = "; ".join(listing["warnings"]) or "Is this project trusted in Codex?"
        return f"it does not load {path}. {cause}"
    if not hook["enabled"]:
        return "the hook is switched off. Start it, and run /hooks."
    return None if hook["trustStatus"] in ("trusted", "managed") else UNTRUSTED


def table_at(config: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    """Return a nested table of the config. It is empty if it is missing, or is not a table."""
    table = config
    for key in keys:
        table = inner if isinstance(inner := table.get(key), dict) else {}
    return table


def listed_hooks(cwd: Path, environ: Mapping[str, str]) -> Any:
    """Ask Codex for its hooks in a folder. Return `None` if it is not there to ask."""
    program = shutil.which("codex", path=environ.get("PATH"))
    if program is None:
        return None
    about = {"clientInfo": {"name": "hookstead", "version": version("hookstead")}}
    requests = [
        {"id": 1, "method": "initialize", "params": about},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(cwd)]}},
    ]
    pipe, command = subprocess.PIPE, [program, "app-server"]
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environ, bufsize=0
    ) as server:
        assert server.stdin
        assert server.stdout
        timer = threading.Timer(_TIMEOUT, server.terminate)
        timer.start()
        try:
            # Keep stdin open: once that closes, Codex exits without an answer.
            server.stdin.write("".join(f"{json.dumps(each)}\n" for each in requests).encode())
            replies = map(json.loads, server.stdout)
            return next(reply for reply in replies if reply.get("id") == 2)["result"]["data"][0]
        except (OSError, ValueError, LookupError, StopIteration):
            return None
        finally:
            timer.cancel()
            server.terminate()
