"""The bytes of images: stored once by content, and kept while any thread refers to them."""

from collections.abc import Iterable, Sequence
from typing import Any

from .._values.images import Image
from .database import Database


def put(database: Database, thread: str, images: Iterable[Image]) -> None:
    """One without its bytes has come from the journal, and is stored already."""
    for image in images:
        database.insert("thread_images", [(thread, image.id)], "ON CONFLICT DO NOTHING")
        is_stored = database.execute("SELECT 1 FROM images WHERE id = ?", (image.id,))
        if image._is_loaded and not is_stored:
            database.insert("images", [(image.id, image.data)])


def get(database: Database, thread: str, id: str) -> bytes | None:
    sql = "SELECT data FROM images JOIN thread_images ON image = id WHERE thread = ? AND id = ?"
    return next((data for (data,) in database.execute(sql, (thread, id))), None)


def load(database: Database, images: Sequence[Image]) -> bool:
    """Give each image its bytes. Return false if any are missing."""
    found: dict[str, bytes] = {}
    for id in {image.id for image in images}:
        found.update(database.execute("SELECT id, data FROM images WHERE id = ?", (id,)))
    for image in images:
        if image.id not in found:
            return False
        image._load(found[image.id])
    return True


def forget(database: Database, threads: str, parameters: Sequence[Any]) -> None:
    """Drop the images that only some threads have. `threads` is a condition on `thread`."""
    sql = f"DELETE FROM thread_images WHERE {threads} RETURNING image"
    for (id,) in {*database.execute(sql, parameters)}:
        if not database.execute("SELECT 1 FROM thread_images WHERE image = ? LIMIT 1", (id,)):
            database.execute("DELETE FROM images WHERE id = ?", (id,))


def weight(database: Database, threads: str, parameters: Sequence[Any]) -> int:
    """Return the bytes of some threads' images. `threads` is as for `forget`."""
    theirs = f"SELECT image FROM thread_images WHERE {threads}"
    sql = f"SELECT coalesce(sum(length(data)), 0) FROM images WHERE id IN ({theirs})"
    return int(database.execute(sql, parameters)[0][0])
