"""Finding what a person means by an id, or by its first characters."""

from collections.abc import Iterable

from .._stores.store import Store
from .._values.entries import ThreadSummary
from .._values.errors import InvalidError, no_thread

SHOWN_MATCHES = 5


def complete_id(prefix: str, ids: Iterable[str], what: str) -> str | None:
    """Return the one id that is the prefix or starts with it. Several are an error."""
    found = [id for id in dict.fromkeys(ids) if prefix and id.startswith(prefix)]
    if prefix in found:
        return prefix
    if len(found) > 1:
        listed = ", ".join(found[:SHOWN_MATCHES])
        raise InvalidError(f"Several {what} start with {prefix!r}: {listed}. Type more of the id.")
    return next(iter(found), None)


async def find_thread(store: Store, prefix: str) -> ThreadSummary:
    if thread := await store.thread(prefix):
        return thread
    found = {each.id: each for each in await store.threads_starting_with(prefix, SHOWN_MATCHES)}
    if id := complete_id(prefix, found, "threads"):
        return found[id]
    raise no_thread(prefix)
