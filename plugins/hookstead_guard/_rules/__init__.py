"""The built-in rules. Where several stop a call, the first denial is the one reported."""

from . import databases, files, git, infrastructure, protection, secrets, system, unknowns

RULES = (
    *files.RULES,
    *protection.RULES,
    *secrets.RULES,
    *git.RULES,
    *system.RULES,
    *databases.RULES,
    *infrastructure.RULES,
    *unknowns.RULES,
)
