"""A journal of format 1 is brought up to date, on either store, with all that it held."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

from hookstead._stores import database, migration, schema
from hookstead._stores.store import open_database
from support import stored_home
from support.images import image, png, shown
from support.models import Script

RELEASED = Path(__file__).parents[1] / "fixtures" / "homes" / "format-1" / "journal.db"


async def test_format_1_keeps_every_row_and_then_takes_images(
    store_location, home, tmp_path, monkeypatch
):
    with contextlib.closing(sqlite3.connect(shutil.copy(RELEASED, tmp_path / "old.db"))) as old:
        queries = {
            f"{table} ({columns})": f"SELECT {columns} FROM {table} ORDER BY 1"
            for table, columns in migration._TABLES.items()
        }
        rows = {into: old.execute(query).fetchall() for into, query in queries.items()}
    with (
        monkeypatch.context() as released,
        contextlib.closing(open_database(store_location, home)) as journal,
    ):
        released.setattr(database, "MIGRATIONS", schema.MIGRATIONS[:1])
        released.setattr(database, "FORMAT", 1)
        journal.connect()
        for into in rows:
            journal.insert(into, rows[into])
        for table, key in (("threads", "number"), ("entries", "cursor")) * journal.is_server:
            sequence = f"pg_get_serial_sequence('{table}', '{key}')"
            journal.execute(f"SELECT setval({sequence}, max({key})) FROM {table}")
        assert (journal.version(), journal.has_table("images")) == (1, False)

    with contextlib.closing(open_database(store_location, home)) as journal:
        journal.connect()
        assert journal.version() == schema.FORMAT
        assert {into: journal.execute(query) for into, query in queries.items()} == rows

    monkeypatch.setenv("HOOKSTEAD_STORE", store_location)
    script = Script()
    async with stored_home.host(home, script) as host:
        await host.resume("cut-off")
        script.replies = ["Seen."]
        assert (await host.run("shop", "Look.", thread="done", images=[image()])).text == "Seen."
    assert "They ordered tea." in script.requests[-1].messages[0].content
    assert shown(script.requests[-1]) == [("user", png())]
