"""The allowances that people have given. They are kept with the journal."""

import contextlib
import os.path
import time
from pathlib import Path

from .. import events
from .._stores.store import Store
from .._values.allowances import Allowance, Scope
from .._values.calls import call_summary
from .._values.convert import compact, replies, structure
from .._values.entries import Emitted
from .._values.errors import InvalidError, StoreError
from .._values.ids import CHILD_MARK, digest
from .._values.sessions import Session
from .live import LiveThread

_KIND = "allowance"
_LIFETIMES = {"once": 86_400, "session": 30 * 86_400}
"""In seconds. One that is forgotten must not let a call through months later."""


class Allowances:
    """With `is_dry`, none is used up. Without a store, there are none."""

    def __init__(self, store: Store | None, *, is_dry: bool = False) -> None:
        self._store, self._is_dry = store, is_dry

    async def all(self) -> list[Allowance]:
        """Return those that have not expired, the oldest first."""
        records = await self._store.get_records(_KIND) if self._store else {}
        found = [structure(each, Allowance, replies) for each in records.values()]
        current = [each for each in found if each.holds(each.thread, time.time())]
        return sorted(current, key=lambda each: each.created)

    async def by_key(self, thread: str) -> dict[str, Allowance]:
        """Return those that hold in a thread. A lasting one goes before one that is used up."""
        with contextlib.suppress(StoreError):  # The objection stands, and the person is told why.
            found = [each for each in await self.all() if each.holds(thread, time.time())]
            found.sort(key=lambda each: each.scope != "once")
            return {key: each for each in found for key in each.keys}
        return {}

    async def use(self, allowance: Allowance) -> bool:
        """Return false if it was for one call, and another has had it."""
        if allowance.scope != "once" or self._is_dry:
            return True
        with contextlib.suppress(StoreError):
            return await self.revoke(allowance.id)
        return False

    async def revoke(self, id: str) -> bool:
        return self._store is not None and await self._store.delete_record(_KIND, id)

    async def give(
        self, live: LiveThread, stop: events.ToolStopped, scope: Scope, by: str
    ) -> Allowance:
        """Allow a stopped call of a held thread, and record that in the thread."""
        if stop["whyBinding"]:
            raise InvalidError(f"No allowance can let this call through: {stop['whyBinding']}.")
        keys = tuple(sorted({rule["key"] for rule in stop["rules"] if rule["key"]}))
        session, now, mask = live.id.partition(CHILD_MARK)[0], time.time(), live.mask or str
        summary = call_summary(stop["name"], stop["kind"], stop["args"], stop["paths"], mask)
        allowance = Allowance(
            id=digest(keys, scope, scope == "session" and session)[:12],
            keys=keys,
            scope=scope,
            by=by,
            created=now,
            expires=now + _LIFETIMES[scope] if scope in _LIFETIMES else None,
            call=stop["id"],
            summary=summary[:500],
            thread=session,
            project=mask(stop["project"]),
        )
        if self._store:
            await self._drop_expired(self._store, now)
            await self._store.put_record(_KIND, allowance.id, compact.unstructure(allowance))
        data = {"id": allowance.id, "callId": stop["callId"], "scope": scope, "by": by}
        live.append(Emitted(str(events.ALLOWANCE_GIVEN), data))
        return allowance

    async def _drop_expired(self, store: Store, now: float) -> None:
        for id, record in (await store.get_records(_KIND)).items():
            if record.get("expires", now) < now:
                await store.delete_record(_KIND, id)


def folders_of(session: Session) -> list[str]:
    """Return the folders from the cwd up to a trusted project or a repository, or the cwd alone."""
    cwd, home = Path(os.path.realpath(session.cwd)), Path.home()
    upwards = (cwd, *cwd.parents)
    for count, folder in enumerate(upwards, 1):
        if folder == home:  # A repository of dotfiles does not make the whole home one project.
            break
        if str(folder) in session.projects or os.path.lexists(folder / ".git"):
            return [*map(str, upwards[:count])]
    return [str(cwd)]
