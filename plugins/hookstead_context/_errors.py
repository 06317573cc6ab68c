"""Telling a part that is not there from one that is broken."""

from hookstead import HooksteadError


class AbsentError(HooksteadError):
    """The folder has no repository, or no such file. One config serves many folders."""
