"""Browsers that have signed in, each with a token of its own, and the links that sign one in."""

import hashlib
import hmac
import re
import secrets
import time

from attrs import frozen

from .._stores.store import Store
from .._values.convert import compact, replies, structure

_KIND, _USED_LINK = "sign-in", "used-link"
_LINK_SECONDS = 120
_LIFETIME = 30 * 86_400
_MOST_FOR_A_TOKEN = 100


@frozen(kw_only=True)
class SignIn:
    id: str
    name: str
    """Whose token it was made with."""
    browser: str
    created: float
    expires: float
    hash: str
    parent: str
    """The hash of the token that it was made with. It has that one's scopes, and ends with it."""


def new_token() -> str:
    return f"hookstead_{secrets.token_urlsafe(32)}"


def hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def derived(owner: str, purpose: str) -> str:
    return hmac.new(owner.encode(), purpose.encode(), "sha256").hexdigest()


def ticket(owner: str) -> str:
    """Return a token that is good for one sign-in, and so is safe on a browser's command line."""
    text = f"ticket-{int(time.time()) + _LINK_SECONDS}-{secrets.token_hex(8)}"
    return f"{text}-{derived(owner, text)}"


class SignIns:
    """They are kept with the journal, so they hold across restarts and on every node."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def all(self) -> list[SignIn]:
        """Return those that have not expired, the newest first."""
        return [each for each in await self._stored() if each.expires > time.time()]

    async def add(self, token: str, name: str, parent: str, user_agent: str) -> None:
        now, stored = time.time(), await self._stored()
        siblings = [each for each in stored if each.parent == parent]
        expired = [each for each in stored if each.expires <= now]
        for each in expired + siblings[_MOST_FOR_A_TOKEN - 1 :]:
            await self.revoke(each.id)
        new = SignIn(
            id=f"browser-{secrets.token_hex(4)}",
            name=name,
            browser=_browser_of(user_agent),
            created=now,
            expires=now + _LIFETIME,
            hash=hashed(token),
            parent=parent,
        )
        await self._store.put_record(_KIND, new.id, compact.unstructure(new))

    async def revoke(self, id: str) -> bool:
        return await self._store.delete_record(_KIND, id)

    async def redeem(self, owner: str, token: str) -> bool:
        """Use up a ticket. Return false if it is none, has expired or has been used."""
        found = re.fullmatch(r"(ticket-([0-9]{1,12})(?:-[0-9a-f]{16})?)-([0-9a-f]{64})", token)
        if not found or int(found[2]) < time.time():
            return False
        is_signed = hmac.compare_digest(found[3], derived(owner, found[1]))
        return is_signed and await self.use_once(token, int(found[2]) + _LINK_SECONDS)

    async def use_once(self, token: str, remember_until: float) -> bool:
        """Return whether this is a token's first use."""
        for name, until in (await self._store.get_records(_USED_LINK)).items():
            if until < time.time():
                await self._store.delete_record(_USED_LINK, name)
        return await self._store.add_record(_USED_LINK, hashed(token), remember_until)

    async def _stored(self) -> list[SignIn]:
        records = (await self._store.get_records(_KIND)).values()
        found = (structure(each, SignIn, replies) for each in records)
        return sorted(found, key=lambda each: -each.created)


def _browser_of(user_agent: str) -> str:
    """Return enough for a person to tell their browsers apart."""
    # In this order: Edge also claims to be Chrome, and Chrome to be Safari.
    names = {"Firefox/": "Firefox", "Edg/": "Edge", "Chrome/": "Chrome", "Safari/": "Safari"}
    name = next((name for mark, name in names.items() if mark in user_agent), "")
    system = re.search(r"\(([^)]{1,60})\)", user_agent)
    return f"{name} ({system[1]})" if name and system else user_agent[:80]
