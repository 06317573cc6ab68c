"""Fixtures for the suites that use a `Rig`."""

import itertools
import uuid

import pytest

from .rig import Executor, Gate


@pytest.fixture
def new_gate(tmp_path):
    gates, numbers = [], itertools.count()

    def make():
        gates.append(Gate(tmp_path / f"gate-{next(numbers)}"))
        return gates[-1]

    yield make
    for gate in gates:
        gate.open()


@pytest.fixture
def gate(new_gate):
    return new_gate()


@pytest.fixture
def start_executor(tmp_path):
    """Starts executors of one agent, which no other test has."""
    started, agent = [], f"shop-{uuid.uuid4().hex[:8]}"

    def start(daemon, **options):
        started.append(Executor(daemon, tmp_path, agent, **options))
        return started[-1]

    yield start
    for executor in started:
        executor.kill()
