"""Who may do what: the owner's token, named tokens, and the tokens of signed-in browsers."""

import asyncio
import contextlib
import re
import secrets
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from attrs import frozen

from .._stores.store import Store
from .._values.errors import InvalidError, NotFoundError, StoreError, suggest
from ..files import read_text, write_atomically
from .sign_ins import SignIn, SignIns, derived, hashed, new_token

SCOPES = ("hook", "executor", "read", "approve", "admin")
_KIND = "token"
_BY_LINK = "dashboard"
"""The name of the owner in a browser that a link has signed in."""
_NEVER = 2**53


@frozen
class Principal:
    """The holder of a token."""

    name: str
    scopes: tuple[str, ...]
    sign_in: SignIn | None = None
    """Set if the token is a browser's own."""

    def may(self, scope: str) -> bool:
        # Whoever approves must see what they approve.
        implied = scope == "read" and "approve" in self.scopes
        return implied or scope in self.scopes or "admin" in self.scopes


_OWNER = Principal("owner", ("admin",))


def owner_token(home: Path) -> str:
    token = read_text(home / "token").strip()
    if not token:
        write_atomically(home / "token", (token := secrets.token_urlsafe(32)) + "\n")
    return token


async def create_token(store: Store, name: str, scopes: Iterable[str]) -> str:
    """Only its hash is stored, so it can be shown once."""
    if not re.fullmatch(r"[\w.@-]{1,64}", name) or name in ("owner", _BY_LINK, "hookstead"):
        raise InvalidError(f"{name!r} cannot name a token. Use a person's or a machine's name.")
    if name in await store.get_records(_KIND):
        raise InvalidError(
            f"There is a token named {name!r}. Revoke it first, or use another name."
        )
    token = new_token()
    record = {"hash": hashed(token), "scopes": sorted({*scopes}), "created": time.time()}
    await store.put_record(_KIND, name, record)
    return token


async def is_current(store: Store, name: str, token: str) -> bool:
    return bool((await list_tokens(store)).get(name, {}).get("hash") == hashed(token))


async def revoke_token(store: Store, name: str) -> None:
    """End a named token with the browsers that it has signed in, or else one browser's."""
    sign_ins, named = SignIns(store), await list_tokens(store)
    if not (await store.delete_record(_KIND, name) or await sign_ins.revoke(name)):
        raise NotFoundError(f"There is no token {name!r}. {suggest(name, named)}")
    for each in await sign_ins.all():
        if each.parent == named.get(name, {}).get("hash"):
            await sign_ins.revoke(each.id)


async def list_tokens(store: Store) -> Mapping[str, Any]:
    return await store.get_records(_KIND)


class Tokens:
    """Identifies callers by their tokens."""

    def __init__(self, owner: str, store: Store) -> None:
        self._owner, self._store, self.sign_ins = owner, store, SignIns(store)
        self.page_cookie = derived(owner, "page")
        """Cookies reach every port of a host, so this one opens the static files and no more."""
        self._owner_hash = hashed(owner)
        self._old_link_token = derived(owner, "dashboard")
        """In version 0.1, every link gave this one."""
        self._stored: dict[str, Principal] = {}
        self._changes, self._changes_read = 0, -1
        self._reading = asyncio.Lock()
        self._changed = asyncio.Event()

    def invalidate(self) -> None:
        """Something has been written, perhaps to revoke a token."""
        self._changes += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def identify(self, token: str) -> Principal | None:
        if (hash := hashed(token)) == self._owner_hash:
            return _OWNER
        who = (await self._known()).get(hash)
        if who is None and hash == hashed(self._old_link_token):
            await self._adopt_old_link_token()
            who = (await self._known()).get(hash)
        return None if who and who.sign_in and who.sign_in.expires <= time.time() else who

    async def until_revoked(self, token: str) -> None:
        """Wait until a token is revoked, or expires."""
        while True:
            changed, seconds = self._changed, None
            with contextlib.suppress(StoreError):  # Keep the caller while the journal is down.
                if (who := await self.identify(token)) is None:
                    return
                seconds = who.sign_in.expires - time.time() if who.sign_in else None
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), seconds)

    async def sign_in(self, token: str, who: Principal, user_agent: str) -> str:
        """Return a browser's own token, for the one that it has shown."""
        if who.sign_in:
            return token
        return await self._add(new_token(), who.name, hashed(token), user_agent)

    async def redeem(self, ticket: str, user_agent: str) -> str | None:
        """Return a browser's own token for a link's ticket, if that is still good."""
        if await self.sign_ins.redeem(self._owner, ticket):
            return await self._add(new_token(), _BY_LINK, self._owner_hash, user_agent)
        return None

    async def sign_out(self, id: str) -> bool:
        was_there = await self.sign_ins.revoke(id)
        self.invalidate()
        return was_there

    async def _add(self, token: str, name: str, parent: str, user_agent: str) -> str:
        await self.sign_ins.add(token, name, parent, user_agent)
        self.invalidate()
        return token

    async def _adopt_old_link_token(self) -> None:
        """At its first use it becomes a sign-in, and so can be listed and revoked, and expires."""
        async with self._reading:
            if await self.sign_ins.use_once(token := self._old_link_token, _NEVER):
                await self._add(token, _BY_LINK, self._owner_hash, "Signed in by version 0.1")

    async def _known(self) -> Mapping[str, Principal]:
        """Return the holders of the stored tokens, by hash."""
        wanted = self._changes
        # Each open socket asks after each change. All that wait can share the next reading.
        if self._changes_read < wanted:
            async with self._reading:
                if self._changes_read < wanted:
                    changes = self._changes
                    self._stored, self._changes_read = await self._read(), changes
        return self._stored

    async def _read(self) -> dict[str, Principal]:
        records = (await list_tokens(self._store)).items()
        known = {each["hash"]: Principal(name, tuple(each["scopes"])) for name, each in records}
        known[self._owner_hash] = _OWNER
        return known | {
            each.hash: Principal(each.name, known[each.parent].scopes, each)
            for each in await self.sign_ins.all()
            if each.parent in known
        }
