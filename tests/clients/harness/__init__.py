"""Drives the real coding clients, one headless turn at a time, against a scripted model."""

from .clients import CLIENTS, ClaudeCode, Client, Codex, OpenCode, Turn, only
from .model import Request, ScriptedModel
from .replies import Call, Reply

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
    "Turn",
    "only",
]
