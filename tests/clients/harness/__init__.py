"""Drives the real coding clients, headless or in tmux, against a scripted model."""

from .clients import CLIENTS, ClaudeCode, Client, Codex, OpenCode, Turn, only
from .model import Request, ScriptedModel
from .replies import Call, Reply
from .terminal import Tmux

__all__ = [
    "CLIENTS",
    "Call",
    "ClaudeCode",
    "Client",
    "Codex",
    "OpenCode",
    "Reply",
    "Request",
    "ScriptedModel",
    "Tmux",
    "Turn",
    "only",
]
