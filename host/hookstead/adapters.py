"""The parts of an adapter, which lets plugins govern one more coding client.

A plugin returns a `ClientAdapter` from `register_clients`. Most adapters need only `CommandHooks`,
`ToolMap`, `Feature` and `JsonSettings` beside it.
"""

from hookstead_launcher.results import text_of, with_text

from ._authoring.client_history import History
from ._authoring.client_mcp import McpServers
from ._authoring.client_protocols import ClientProtocol, FakeClient, text_at
from ._authoring.client_settings import (
    Change,
    ClientSettings,
    Installation,
    InstalledHook,
    InstallScope,
)
from ._authoring.clients import ClientAdapter
from ._authoring.tool_maps import ToolMap
from ._clients.bundled import bundled_clients
from ._clients.command_hooks import CommandHooks, FakeCommandHooks
from ._clients.json_file import JsonFile
from ._clients.json_mcp import JsonMcpServers
from ._clients.json_settings import JsonSettings
from ._values.features import Feature
from ._values.requests import HookRequest, HookResponse, Moment, Payload

__all__ = [
    "Change",
    "ClientAdapter",
    "ClientProtocol",
    "ClientSettings",
    "CommandHooks",
    "FakeClient",
    "FakeCommandHooks",
    "Feature",
    "History",
    "HookRequest",
    "HookResponse",
    "InstallScope",
    "Installation",
    "InstalledHook",
    "JsonFile",
    "JsonMcpServers",
    "JsonSettings",
    "McpServers",
    "Moment",
    "Payload",
    "ToolMap",
    "bundled_clients",
    "text_at",
    "text_of",
    "with_text",
]
