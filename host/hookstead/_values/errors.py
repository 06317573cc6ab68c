"""Errors that are meant for a person: each message names the cause and the fix."""

from collections.abc import Iterable


class HooksteadError(Exception):
    """Something that the user can fix. The command line shows it without a traceback."""


class NotFoundError(HooksteadError, LookupError):
    """No thread, agent, tool, effect or approval has that name."""


class InvalidError(HooksteadError, ValueError):
    """A value has the wrong shape, or is past a limit."""


class StoreError(HooksteadError):
    """The journal cannot be read or written, so nothing was acknowledged."""


class ToolError(HooksteadError):
    """Raised by a tool to fail with exactly this text as its result."""


class ModelError(HooksteadError):
    """A model call failed for good. The turn fails with this message."""


class ContextOverflowError(ModelError):
    """The history is too long for the model. The host compacts it and calls again."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that points from a wrong name to the right ones."""
    import difflib

    names = sorted(known)
    if nearest := difflib.get_close_matches(name[:100], names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:30])}."


def no_thread(id: str) -> NotFoundError:
    return NotFoundError(f"There is no thread {id!r:.140}. `hookstead threads` lists them.")


def missing_extra(feature: str, extra: str) -> HooksteadError:
    return HooksteadError(
        f"{feature} needs the {extra} extra. In hookstead's checkout, run: pip install '.[{extra}]'"
        f" (for a uv tool: uv tool install '.[{extra}]')"
    )


def describe(error: BaseException) -> str:
    """Return an exception as one line. Ours need no class name to be understood."""
    if isinstance(error, HooksteadError):
        return str(error)
    if isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        return describe(error.exceptions[0])
    text = str(error)
    return f"{type(error).__name__}: {text[:2000]}" if text else type(error).__name__
