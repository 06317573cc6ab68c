"""A dict that cannot grow without limit."""

from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class BoundedDict(OrderedDict[K, V]):
    """Past `limit` items, drops the one that was set longest ago, and passes it to `on_drop`."""

    __slots__ = ("_limit", "_on_drop")

    def __init__(self, limit: int, on_drop: Callable[[V], object] | None = None) -> None:
        self._limit, self._on_drop = limit, on_drop

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > self._limit:
            _, dropped = self.popitem(last=False)
            if self._on_drop:
                self._on_drop(dropped)
