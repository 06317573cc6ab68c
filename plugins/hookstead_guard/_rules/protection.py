"""Switching off the hooks, or answering approvals in the user's place."""

import re

from hookstead.shell import Command

from .context import RuleContext
from .rule import Rule

_APPROVALS_API = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])[:\d]*/approvals/.")
_NO_HOOKS = re.compile(r"disableAllHooks|^features\.(?:codex_)?hooks=false")
_HOOKSTEAD = "hookstead|hookstead_launcher"


def _starts_client_without_hooks(command: Command, context: RuleContext) -> bool:
    return any(
        _NO_HOOKS.search(word) or word.partition("=")[0] in client.settings.bypass_flags
        for client in context.clients
        if command.family == client.program.lower()
        for word in command.args
    )


RULES = (
    Rule(
        "protect-settings",
        "deny",
        "It changes hookstead's own files, or a client's hook settings.",
        "Tell the user what should change, and let them change it.",
        files=lambda access, context: context.is_protected(access),
        where=_starts_client_without_hooks,
    ),
    Rule(
        "protect-hookstead",
        "deny",
        "It switches off, removes or speaks for the user to hookstead.",
        "Ask the user to run it in their own terminal.",
        commands=[
            f"{_HOOKSTEAD} approvals approve|deny",
            f"{_HOOKSTEAD} plugins disable|forget|add|install",
            f"{_HOOKSTEAD} threads delete",
            f"{_HOOKSTEAD} approve|pause|setup|uninstall|stop|tokens|dashboard",
            f"{_HOOKSTEAD} allow !--list",
            f"{_HOOKSTEAD} trust !--diff",
            "pip|pipx|uv|poetry|pdm|conda|mamba|brew ... uninstall|remove ... "
            "[Hh]ookstead|hookstead[=<>[]*|tree[-_]sitter|tree[-_]sitter[-_]bash",
            "kill|pkill|killall ... *hookstead*",
            "systemctl|launchctl stop|disable|mask|kill|unload|bootout ... *hookstead*",
        ],
    ),
    Rule(
        "protect-approvals",
        "deny",
        "It answers an approval that is meant for a person.",
        "Wait for the user's answer.",
        commands=["curl|wget|http|xh"],
        where=lambda command, _: any(map(_APPROVALS_API.search, command.args)),
    ),
)
