"""pytest's entry point for the `kit` fixtures.

Every pytest run in the environment loads it, so it imports hookstead only for a test that uses one.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marks = metafunc.definition.iter_markers("parametrize")
    has_chosen = any("every_kit" in mark.args[0] for mark in marks if mark.args)
    if "_hookstead_runtime" in metafunc.fixturenames and not has_chosen:
        from hookstead.testing import _runtimes

        metafunc.parametrize("_hookstead_runtime", _runtimes())


@pytest.fixture
def _hookstead_runtime() -> str:
    return "hookstead"


@pytest.fixture
def kit(tmp_path: Path) -> Iterator[Any]:
    """A `hookstead.testing.Kit` for hookstead's own engine."""
    yield from _kit(tmp_path, "hookstead")


@pytest.fixture
def every_kit(
    request: pytest.FixtureRequest, tmp_path: Path, _hookstead_runtime: str
) -> Iterator[Any]:
    """A `hookstead.testing.Kit` for each runtime in turn."""
    yield from _kit(tmp_path, getattr(request, "param", _hookstead_runtime))


def _kit(folder: Path, runtime: str) -> Iterator[Any]:
    from hookstead.testing import Kit

    with contextlib.closing(Kit(folder, runtime)) as made:
        yield made
