"""Small JSON files in which the host keeps its own state. A load goes on without a bad one."""

import contextlib
import json
from pathlib import Path
from typing import TypeVar

from .._values.convert import compact, structure
from .._values.errors import HooksteadError
from ..files import read_bytes, write_atomically

T = TypeVar("T")


def read_state(path: Path, kind: type[T]) -> T | None:
    """Return `None` for a file that is missing, empty or damaged."""
    with contextlib.suppress(HooksteadError, ValueError):
        return structure(json.loads(read_bytes(path)), kind, compact)
    return None


def write_state(path: Path, value: object) -> None:
    """Do nothing if the file cannot be written."""
    with contextlib.suppress(HooksteadError):
        write_atomically(path, json.dumps(compact.unstructure(value)))
