import pytest

from support.deployment import Deployment
from support.servers import PostgreSQL, Temporal


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def temporal():
    with Temporal() as server:
        yield server


@pytest.fixture
def cluster(tmp_path, postgresql, temporal):
    """A cluster of one test's own, with an empty database and no node started."""
    with Deployment(tmp_path, postgresql.new_database(), temporal.address) as deployment:
        yield deployment
