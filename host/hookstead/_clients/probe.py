"""A real round trip through a client's installed hook."""

import asyncio
import contextlib
import json
import subprocess
from pathlib import Path

from .._authoring.client_settings import InstalledHook
from .._authoring.clients import ClientAdapter
from .._stores.store import Store
from .._values.calls import ToolCall
from .._values.errors import HooksteadError, describe
from .._values.ids import new_id
from .._values.requests import HookRequest, Payload


async def probe(client: ClientAdapter, hook: InstalledHook, store: Store) -> str | None:
    """Send a call for a tool that does not exist, and look for it in the journal.

    Return what went wrong, if anything did.
    """
    session, call = f"doctor-{new_id()}", ToolCall("call_1", "hookstead-doctor")
    event = client.protocol._call_event
    request = HookRequest(
        moment="call", name=event, session=(session,), cwd=str(Path.cwd()), call=call
    )
    try:
        answer = await _send(hook, client.protocol.fake().payload(request))
    except Exception as error:
        return f"did not answer: {describe(error)}."

    for _ in range(100):
        if await store.thread(session):
            break
        await asyncio.sleep(0.03)
    else:
        return f"did not reach this home's daemon. It said: {answer.strip()[:300] or 'nothing'}."
    with contextlib.suppress(HooksteadError):
        await store.delete(session)
    return f"got no decision: {answer[:300]}." if "could not decide" in answer else None


async def _send(hook: InstalledHook, payload: Payload) -> str:
    if hook.url:
        import httpx

        headers = {"Authorization": f"Bearer {hook.token}"}
        async with httpx.AsyncClient(timeout=60, trust_env=False) as http:
            return (await http.post(hook.url, json=payload, headers=headers)).text
    done = subprocess.run(
        hook.command, input=json.dumps(payload), capture_output=True, text=True, timeout=100
    )
    return done.stdout + done.stderr
