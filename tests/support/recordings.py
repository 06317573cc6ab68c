"""Plays a client's recorded payloads to its adapter, in a host in memory."""

import contextlib
import json
import os

from hookstead._clients.dry_run import dry_runtime
from hookstead._clients.handler import RequestHandler
from hookstead._plugins.loading import Loader

from .payloads import FIXTURES


def recordings(client):
    lines = map(json.loads, (FIXTURES / f"{client}.jsonl").read_text().splitlines())
    return {line["name"]: line["payload"] for line in lines}


@contextlib.asynccontextmanager
async def sender(adapter, plugin, folder):
    """Yield a function that sends a recorded payload, with changes, and returns the reply."""
    recorded = recordings(adapter.name)
    loader = Loader(
        home=folder, plugins={"rules": plugin}, clients=[adapter], discover=False, levels=()
    )
    async with dry_runtime(loader, observes=True) as runtime:
        handler = RequestHandler(runtime.threads, runtime.runners, folder)

        async def send(name, **changes):
            payload = recorded[name] | {"session_id": "s", "cwd": str(folder), **changes}
            raw = json.dumps(payload).encode()
            return json.loads(await handler.answer(adapter, raw, os.environ))

        yield send
