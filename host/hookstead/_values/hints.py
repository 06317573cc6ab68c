"""Type hints, which may name an import that is there for type checkers only."""

import dataclasses
import sys
import typing
from typing import Any

import attrs

from .errors import InvalidError


def type_hints(
    kind: type, namespace: dict[str, Any] | None = None, *, include_extras: bool = False
) -> dict[str, Any]:
    """As `typing.get_type_hints`, with advice for a name that is not defined."""
    try:
        return typing.get_type_hints(kind, namespace, include_extras=include_extras)
    except NameError as error:
        raise InvalidError(
            f"{error}. That type is needed when the program runs, so import it at the top of its "
            "module, and not under `if TYPE_CHECKING:`."
        ) from None


def field_type(kind: type, name: str) -> Any:
    """Return the type of one field of an attrs class, whatever its other annotations name."""
    owner, field = next(
        (base, field)
        for base in kind.__mro__
        for field in vars(base).get("__attrs_attrs__", ())
        if field.name == name and not field.inherited
    )
    holder = type("Field", (), {"__annotations__": {name: field.type or Any}})
    # The module's names win over the class's, so that `date: date` does not name the field itself.
    module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    return type_hints(holder, {**vars(owner), **module})[name]


def has_undefined_hints(kind: Any) -> bool:
    """Whether this is an attrs class or a dataclass whose hints cannot all be resolved."""
    if not (isinstance(kind, type) and (attrs.has(kind) or dataclasses.is_dataclass(kind))):
        return False
    try:
        typing.get_type_hints(kind)
    except NameError:
        return True
    return False
