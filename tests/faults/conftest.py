import pytest

from support.machine import Machine
from support.rig_fixtures import gate, new_gate, start_executor  # noqa: F401


@pytest.fixture
def machine(home, project, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    machine = Machine(home, project)
    yield machine
    machine.close()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder of packages that the daemon sees, apart from the environment under test."""
    (tmp_path / "site").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return tmp_path / "site"
