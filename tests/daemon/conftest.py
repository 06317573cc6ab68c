import pytest

from support.rig import Rig
from support.rig_fixtures import gate, new_gate, start_executor  # noqa: F401


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    """One daemon for all the tests that leave it as they found it."""
    config = '[daemon]\nallowed_hosts = ["agents.test"]\nallowed_origins = ["https://app.test"]'
    with Rig(tmp_path_factory.mktemp("shared"), config) as rig:
        yield rig
