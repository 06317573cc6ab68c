"""A real round trip through a client's installed hook."""

import asyncio
import contextlib
import json
import re
import subprocess
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from .._authoring.client_settings import InstalledHook
from .._authoring.clients import ClientAdapter
from .._stores.store import Store
from .._values.calls import ToolCall
from .._values.entries import OWN_RUNTIME
from .._values.errors import HooksteadError, describe
from .._values.ids import new_id
from .._values.requests import PROBE_TOOL, HookRequest, Payload

_ID = re.compile("doctor-[0-9a-f]{12}")
_POLL_TIMEOUT = 3.0
"""The seconds that `probe` waits for its thread to appear, and then for that thread's lock."""
_RECENT_SECONDS = 1.0

KEPT_SECONDS = 2 * _POLL_TIMEOUT
"""A daemon deletes a probe's thread this long after its answer, if `doctor` has not."""


def is_probe(session: str) -> bool:
    return _ID.fullmatch(session) is not None


async def probe(client: ClientAdapter, hook: InstalledHook, store: Store) -> str | None:
    """Send a call for a tool that does not exist, and look for it in the journal.

    Return what went wrong, if anything did.
    """
    session = f"doctor-{new_id()}"
    try:
        return await _round_trip(client, hook, store, session)
    finally:
        await _delete(store, session)


async def delete_old_probes(store: Store) -> None:
    """Delete the threads that a killed daemon, or an earlier version, has left."""
    for thread in await store.threads("doctor-"):
        if is_probe(thread.id) and thread.runtime != OWN_RUNTIME:
            if time.time() - thread.updated < _RECENT_SECONDS:  # Another doctor may be looking.
                await asyncio.sleep(_RECENT_SECONDS)
            await _delete(store, thread.id)


async def _round_trip(
    client: ClientAdapter, hook: InstalledHook, store: Store, session: str
) -> str | None:
    event, call = client.protocol._call_event, ToolCall("call_1", PROBE_TOOL)
    request = HookRequest(
        moment="call", name=event, session=(session,), cwd=str(Path.cwd()), call=call
    )
    try:
        answer = await _send(hook, client.protocol.fake().payload(request))
    except Exception as error:
        return f"did not answer: {describe(error)}."

    if not await _poll(lambda: store.thread(session)):
        return f"did not reach this home's daemon. It said: {answer.strip()[:300] or 'nothing'}."
    return f"got no decision: {answer[:300]}." if "could not decide" in answer else None


async def _delete(store: Store, thread: str) -> None:
    """Take the thread's lock first: the daemon holds it until its last write."""
    with contextlib.suppress(HooksteadError):  # The daemon, or the next doctor, tries again.
        if await _poll(lambda: store.lock(thread)):
            try:
                await store.delete(thread)
            finally:
                await store.unlock(thread)


async def _poll(attempt: Callable[[], Awaitable[object]]) -> bool:
    deadline = time.monotonic() + _POLL_TIMEOUT
    while not await attempt():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.03)
    return True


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
