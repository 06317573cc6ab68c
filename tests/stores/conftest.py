import pytest


@pytest.fixture
def store_location(tmp_path):
    """An empty store. Give this a PostgreSQL URL, and all but test_sqlite*.py run there."""
    return str(tmp_path / "journal.db")
