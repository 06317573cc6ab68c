"""Which of a hook's arguments a function takes."""

import functools
import inspect
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._values.errors import InvalidError, suggest

Pick = Callable[[Mapping[str, Any]], Sequence[Any]]

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # By default it evaluates the annotations, which may name an import for type checkers only.
    signature_of = functools.partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    signature_of = inspect.signature


def arguments_of(function: Callable[..., Any], offered: Sequence[str], hook: str) -> list[str]:
    """Unlike pluggy, count keyword-only parameters and those with a default."""
    import difflib

    if not callable(function):
        raise InvalidError(f"The {hook} hook must be a function, not {type(function).__name__}.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidError(f"The {hook} hook is a generator. Return its answer; do not yield.")

    taken = []
    for name, parameter in signature_of(function).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise InvalidError(f"The {hook} hook gets {name!r} by name. Remove the `/`.")
        if name in offered:
            taken.append(name)
        elif parameter.default is parameter.empty or (
            # `cal=None` is a slip, which would leave a guard blind; `limit=3` is the author's own.
            parameter.default is None and difflib.get_close_matches(name, offered, cutoff=0.8)
        ):
            raise InvalidError(
                f"The {hook} hook has no argument {name!r}. {suggest(name, offered)}"
            )
    return taken


def picker(function: Callable[..., Any], taken: Sequence[str]) -> Pick | None:
    """Return what picks a function's arguments, if they are its first and can go by position."""
    parameters = signature_of(function, follow_wrapped=False).parameters
    first = list(parameters.values())[: len(taken)]
    if [each.name for each in first if each.kind is each.POSITIONAL_OR_KEYWORD] != list(taken):
        return None
    return _pick(*taken)


@functools.cache
def _pick(*names: str) -> Pick:
    """Hooks that take the same arguments get the same function, so a dispatch can pick once."""
    if len(names) > 1:
        return operator.itemgetter(*names)
    return (lambda args: (args[names[0]],)) if names else (lambda args: ())


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )
