"""The built-in rules. Where several stop a call, the first denial is the one reported."""

from . import databases, files, git, infrastructure, opaque, protection, secrets, system

RULES = (
    *files.RULES,
    *protection.RULES,
    *secrets.RULES,
    *git.RULES,
    *system.RULES,
    *databases.RULES,
    *infrastructure.RULES,
    *opaque.RULES,
)
