"""The adapter for acme, a made-up coding client."""

from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, CommandHooks, Feature, JsonSettings, ToolMap


@hookimpl
def register_clients() -> list[ClientAdapter]:
    adapter = ClientAdapter(
        name="acme",
        protocol=CommandHooks(events={"BeforeTool": "call", "AfterTool": "result"}),
        tools={"run": ToolMap("shell", command="script")},
        supports={Feature.DENY, Feature.REWRITE},
        settings=JsonSettings(user="~/.acme/settings.json"),
    )
    return [adapter]
