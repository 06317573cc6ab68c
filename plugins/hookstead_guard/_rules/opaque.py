"""Code that the guard cannot analyze."""

from hookstead.shell import Finding

from .rule import Rule

RULES = (
    Rule(
        "run-download",
        "deny",
        "It runs code straight from the network.",
        "Save it to a file and read it first, or use a package manager.",
        finding=Finding.RUNS_DOWNLOAD,
    ),
    Rule(
        "run-unknown",
        "ask",
        "It runs text that cannot be worked out beforehand.",
        "Write the command out.",
        finding=Finding.RUNS_UNKNOWN,
    ),
    Rule(
        "bad-syntax",
        "ask",
        "It does not parse as bash, and parts of it could be destructive.",
        "Check its quotes and brackets, or split it into plainer commands.",
        finding=Finding.BAD_SYNTAX,
    ),
    Rule(
        "too-complex",
        "ask",
        "It nests or multiplies too much to be followed to its end.",
        "Split it into plainer commands.",
        finding=Finding.TOO_COMPLEX,
    ),
)
