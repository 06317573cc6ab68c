"""Telling whether a PostgreSQL connection has a server session to itself, as its locks need."""

import contextlib
import selectors
from collections.abc import Callable
from typing import Any

from psycopg import Connection
from psycopg.pq import TransactionStatus

_BACKEND = b"SELECT pg_backend_pid()"
_ROUNDS = 8
"""On a busy pool, other clients can make one round look right by chance."""
_WAIT_SECONDS = 0.1


def keeps_session(connection: Connection[Any], connect: Callable[[], Connection[Any]]) -> bool:
    """A pooler does not tell its clients its mode, so watch which server process answers.

    In transaction mode, a pool that rotates gives one client different processes. A pool that
    hands back the same process gives it to a second client too.
    """
    own = _backend(connection)
    if own == connection.info.backend_pid:  # A pooler makes up the id that it greets a client with.
        return True
    with contextlib.closing(connect()) as other:
        for _ in range(_ROUNDS):
            if {_backend(connection), _backend(connection)} != {own} or _poll_backend(other) == own:
                return False
    return True


def _backend(connection: Connection[Any]) -> int:
    ((pid,),) = connection.execute(_BACKEND)
    return int(pid)


def _poll_backend(connection: Connection[Any]) -> int | None:
    """Return None while the query waits, as it does when a pool in session mode is full."""
    wire = connection.pgconn
    if wire.transaction_status != TransactionStatus.ACTIVE:
        wire.send_query(_BACKEND)
    with selectors.DefaultSelector() as selector:
        selector.register(wire.socket, selectors.EVENT_READ)
        while wire.is_busy():
            if not selector.select(_WAIT_SECONDS):
                return None
            wire.consume_input()
    result, *_ = iter(wire.get_result, None)
    return int(result.get_value(0, 0) or 0) if result.ntuples else None
