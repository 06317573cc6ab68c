"""Claude Code, Codex and OpenCode, as callers of the same hook points as our own engine.

A dialect is two pure functions: `read` turns a payload into an `HookRequest`, and `reply` turns the
`HookResponse` on it into what that client expects. `sessions` makes the ruling.
"""

from collections.abc import Mapping

from . import claude_code, codex, opencode
from .exchange import Dialect

DIALECTS: Mapping[str, Dialect] = {
    "claude-code": Dialect(claude_code.read, claude_code.reply, claude_code.view),
    "codex": Dialect(codex.read, codex.reply, codex.view),
    "opencode": Dialect(opencode.read, opencode.reply, opencode.view),
}
