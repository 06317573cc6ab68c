"""One suite for both stores: SQLite, or with HOOKSTEAD_TEST_STORE=postgresql, PostgreSQL."""

import os

import pytest

ON_POSTGRESQL = os.environ.get("HOOKSTEAD_TEST_STORE") == "postgresql"
collect_ignore_glob = ["test_sqlite*.py"] if ON_POSTGRESQL else []


@pytest.fixture(scope="session")
def postgresql():
    from support.servers import PostgreSQL  # Its driver is an extra.

    with PostgreSQL() as server:
        yield server


@pytest.fixture
def store_location(request, tmp_path):
    """An empty store."""
    if ON_POSTGRESQL:
        return request.getfixturevalue("postgresql").new_database()
    return str(tmp_path / "journal.db")
