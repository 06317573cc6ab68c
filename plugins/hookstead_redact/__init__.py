"""Keeps secrets out of tool results, prompts, the journal, events and logs.

A password's name needs a value of 6 characters with a digit or a symbol. In an upper-case
`NAME=value`, any 6 will do. A token's or a key's name needs 14 characters that look random, or a
UUID. A secret that was cut short is replaced too.

A placeholder may be searched for with a plain `grep` or `rg`. It may be written only to a file that
already has it as text, and holds no such secret. A call that waits across a restart is denied if a
folder in one of its paths has a secret in its name.
"""

import fnmatch
import functools
import os
import re
import weakref
from collections.abc import Callable, Mapping

from attrs import evolve, field, frozen

from hookstead import (
    Amend,
    Deny,
    InvalidError,
    Message,
    Patch,
    Session,
    ToolCall,
    ToolResult,
    hookimpl,
)

from . import _redactor, _values, _writes
from ._mask import Mask

__all__ = ["Settings"]

_RESTRICTS, _RELAXES = {"hookstead": "restricts"}, {"hookstead": "relaxes"}


@frozen(kw_only=True)
class Settings:
    """The table `[plugins.redact]`."""

    values: tuple[str, ...] = field(default=(), repr=False, metadata=_RESTRICTS)
    """Your own secrets, word for word, of 6 characters or more.

    Their escaped and URL-encoded forms are replaced too. This list and the others add up across
    config files. If the system's file has `required = true`, the other files can add to `values`,
    `env` and `patterns`, and set nothing else.
    """
    env: tuple[str, ...] = field(default=(), metadata=_RESTRICTS)
    """Environment variables whose values are secret. `*` is a wildcard.

    Values under 6 characters are ignored. In the daemon, results and prompts are checked against
    the caller's variables. The journal and the log are checked against the daemon's own, and
    against the last 200 values that callers have had.
    """
    patterns: tuple[str, ...] = field(default=(), metadata=_RESTRICTS)
    """Python regular expressions. If one has a group named `secret`, only that part is replaced.

    Matches that overlap become one placeholder, so a pattern can only hide more. The built-in
    patterns take linear time. Yours run as you wrote them, so avoid nested repeats.
    """
    allow: tuple[str, ...] = field(default=(), metadata=_RELAXES)
    """Exact values that only look secret."""
    skip: tuple[str, ...] = field(default=(), metadata=_RELAXES)
    """Built-in kinds to leave alone, as a placeholder names them, such as `jwt`."""
    block_prompts: bool = True
    """In a client, where a prompt cannot be changed, refuse one that holds a secret."""

    def __attrs_post_init__(self) -> None:
        for index, value in enumerate(self.values):
            if len(value) < _values.MIN_LENGTH:
                raise InvalidError(
                    f"values[{index}]: under {_values.MIN_LENGTH} characters, it would match "
                    "ordinary text. Use `patterns`, with what surrounds it."
                )
        for index, pattern in enumerate(self.patterns):
            try:
                re.compile(pattern)
            except (re.error, OverflowError) as error:
                raise InvalidError(
                    f"patterns[{index}]: not a regular expression: {error}"
                ) from None
        if unknown := set(self.skip) - _redactor.BUILT_IN:
            kinds = ", ".join(sorted(_redactor.BUILT_IN))
            raise InvalidError(f"skip: there is no kind {min(unknown)!r}. Choose from: {kinds}")


@hookimpl(trylast=True)
def tool_execute_after(result: ToolResult, session: Session, settings: Settings) -> Amend | None:
    raw = result.text
    text = _redactor_for(settings, session.environ).redact(raw)
    return None if text == raw else Amend(text=text)


@hookimpl(trylast=True)
def before_create_message(message: Message, session: Session, settings: Settings) -> Message | None:
    content = _redactor_for(settings, session.environ).redact(message.content)
    return None if content == message.content else evolve(message, content=content)


@hookimpl
def turn_before(input: str, session: Session, settings: Settings) -> Patch | None:
    if session.runtime == "hookstead" or not settings.block_prompts:
        return None
    if kinds := _redactor_for(settings, session.environ).kinds(input):
        return Patch(
            block=f"The prompt was not sent: it holds a secret ({', '.join(sorted(kinds))}), and "
            f"a prompt cannot be redacted in {session.runtime}. Name a variable or a file instead. "
            "To send such prompts as they are, set block_prompts = false in [plugins.redact]."
        )
    return None


@hookimpl
def tool_execute_before(call: ToolCall, session: Session, settings: Settings) -> Deny | None:
    return _writes.check(call, _redactor_for(settings, session.environ))


@hookimpl
def register_masks(settings: Settings) -> list[Callable[[str], str]]:
    mask = _masks.setdefault(_key(settings), Mask(functools.partial(_redactor_with, settings)))
    mask.remember(_variables(settings, os.environ))
    return [mask]


_cached_redactor = functools.lru_cache(maxsize=32)(_redactor.Redactor)
_masks: weakref.WeakValueDictionary[object, Mask] = weakref.WeakValueDictionary()
"""By their settings, the masks that hosts are using."""


def _key(settings: Settings) -> object:
    return (*settings.values,), (*settings.env,), settings.patterns, settings.allow, settings.skip


def _redactor_for(settings: Settings, environ: Mapping[str, str]) -> _redactor.Redactor:
    """Return the redactor for a caller. In the daemon, each has its own environment variables."""
    values = _variables(settings, environ) | _variables(settings, os.environ)
    if values and (mask := _masks.get(_key(settings))):
        mask.remember(values)
    return _redactor_with(settings, values)


def _variables(settings: Settings, environ: Mapping[str, str]) -> frozenset[str]:
    names = (name for wanted in settings.env for name in fnmatch.filter(environ, wanted))
    return frozenset(environ[name] for name in names)


def _redactor_with(settings: Settings, variables: frozenset[str]) -> _redactor.Redactor:
    values = variables.union(settings.values)
    return _cached_redactor(values, settings.patterns, settings.allow, settings.skip)
