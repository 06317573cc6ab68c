"""A real round trip through a client's installed hook."""

import asyncio
import contextlib
import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .._dialects.stand_ins import STAND_INS
from .._values.errors import HooksteadError, describe
from .._values.ids import new_id
from .home import open_store

_PROBE_TOOL = "hookstead-doctor"

# Loads the installed plugin as OpenCode would, and calls its hook. Our launcher does the rest.
_NODE_PROBE = """
const [source, payload] = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
import("data:text/javascript," + encodeURIComponent(source))
  .then((module) => module.Hookstead({ client: {}, directory: payload.directory }))
  .then((hooks) => hooks[payload.hook](payload.input, payload.output))
  .catch((error) => console.log(error.message));
"""


async def probe(client: str, handler: dict[str, Any]) -> str | None:
    """Send a call for a tool that does not exist, and look for it in the journal.

    Return what went wrong, if anything did.
    """
    session = f"doctor-{new_id()}"
    payload = STAND_INS[client](session, str(Path.cwd())).before(_PROBE_TOOL, {})
    try:
        answer = await _send(handler, payload)
    except Exception as error:
        return f"did not answer: {describe(error)}."

    async with open_store() as store:
        for _ in range(100):
            if await store.thread(session):
                break
            await asyncio.sleep(0.03)
        else:
            return (
                f"did not reach this home's daemon. It said: {answer.strip()[:300] or 'nothing'}."
            )
        with contextlib.suppress(HooksteadError):
            await store.delete(session)
    return f"got no decision: {answer[:300]}." if "could not decide" in answer else None


async def _send(handler: dict[str, Any], payload: Any) -> str:
    if "url" in handler:
        import httpx

        headers = {"Authorization": handler["headers"]["Authorization"]}
        async with httpx.AsyncClient(timeout=60, trust_env=False) as http:
            return (await http.post(handler["url"], json=payload, headers=headers)).text

    command, given = ["sh", "-c", handler["command"]], payload
    if "source" in handler and (node := shutil.which("node")):
        command, given = [node, "-e", _NODE_PROBE], [handler["source"], payload]
    done = subprocess.run(
        command, input=json.dumps(given), capture_output=True, text=True, timeout=100
    )
    return done.stdout + done.stderr
