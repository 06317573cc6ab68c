"""What each client can honour. The code, `hookstead doctor` and the manual all read this table."""

from collections.abc import Mapping

from attrs import frozen

from hookstead_launcher import CLIENTS


@frozen
class Ability:
    answer: str
    points: tuple[str, ...]
    lacking: Mapping[str, str]
    """By client that cannot honour it, what happens instead."""
    clue: str = ""
    """A pattern in the source of any plugin that gives this answer, for `doctor` to go by."""


def _nowhere(instead: str) -> dict[str, str]:
    return dict.fromkeys(CLIENTS, instead)


_WAITS = "waits in `hookstead approvals`"
_BEFORE, _AFTER = ("tool.execute.before",), ("tool.execute.after",)
_PATCHES = ("session.start", "turn.before")

ABILITIES: Mapping[str, Ability] = {
    "deny": Ability("Deny a call", _BEFORE, {}),
    "ask": Ability("Ask a person", _BEFORE, {"codex": _WAITS, "opencode": _WAITS}, r"\bAsk\b"),
    "allow": Ability(
        "Skip the confirmation",
        _BEFORE,
        dict.fromkeys(CLIENTS[1:], "the client's rules apply"),
        r"\bAllow\b",
    ),
    "rewrite": Ability("Rewrite a call", _BEFORE, {}),
    "replace": Ability("Replace a result", _AFTER, {}),
    "replace-any": Ability(
        "Replace the result of an edit or a failed call",
        _AFTER,
        {"claude-code": "the model reads the original"},
        r"Amend\([^)]*\btext=",
    ),
    "see-failures": Ability(
        "See a failed patch or MCP call", _AFTER, {"codex": "the hook is not called"}
    ),
    "context": Ability("Add instructions or context", (*_PATCHES, *_AFTER), {}),
    "block": Ability("Block a prompt", _PATCHES, {}),
    "switch": Ability(
        "Hide a tool", _PATCHES, _nowhere("its calls are denied"), r"Patch\([^)]*tools="
    ),
    "capabilities": Ability(
        "Switch a capability", _PATCHES, _nowhere("ignored"), r"Patch\([^)]*capabilities="
    ),
    "env": Ability("Set shell variables", ("shell.env",), {"codex": "ignored"}),
    "retry": Ability("Send the agent back", ("turn.after",), {}),
    "retry-any": Ability(
        "Send a sub-agent back", ("turn.after",), {"opencode": "it stops"}, "retry="
    ),
    "edit": Ability(
        "Replace or withhold the answer",
        ("turn.after",),
        _nowhere("it stands"),
        r"TurnDecision\([^)]*(text|block)=",
    ),
    "keep": Ability("Keep context through a compaction", ("session.compacting",), {}),
    "summary": Ability(
        "Replace the summary prompt",
        ("session.compacting",),
        {"claude-code": "added to the client's own", "codex": "ignored"},
        r"Compaction\([^)]*prompt=",
    ),
    "message": Ability(
        "Change a prompt", ("message.create.before",), _nowhere("only the journal's copy changes")
    ),
    "steps": Ability(
        "Hook each model call, or its history",
        ("step.before", "step.after", "messages.filter", "history.prefilter"),
        _nowhere("the hook is not called"),
    ),
}


def can(runtime: str, ability: str) -> bool:
    return runtime not in ABILITIES[ability].lacking


def shortfall(runtime: str, ability: str) -> str:
    row = ABILITIES[ability]
    return f"{runtime} cannot {row.answer[0].lower()}{row.answer[1:]}: {row.lacking[runtime]}."
