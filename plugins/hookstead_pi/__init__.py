"""The adapter for Pi. Its other half is `extension.js`, which runs inside the client.

What a plugin's author may meet in this client:

- `turn.before` sees `/skill:name` and a template's name, not their text.
- A `codemode` script is of the kind `other`. Each call inside it is judged, and so is its result.
- A replaced result loses its images. The user sees the original while a command runs.
- While a command runs, the variables from `shell.env` are in Pi's own environment.

`PI_CODING_AGENT_DIR` moves the user's files. Pi silently skips the hook if its `extensions` setting
says so, or if the folder has an `index.ts` or an ignore file that hides the hook. `doctor` looks
for these.
"""

from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, Feature, JsonMcpServers

from ._protocol import EVENTS, PiHooks
from ._settings import PiSettings
from ._tools import TOOLS

_USER = "${PI_CODING_AGENT_DIR:-~/.pi/agent}"
# Any other extension can undo an answer of ours. Those from packages are in `npm` and `git`.
_SOURCES = ("extensions", "settings.json", "npm", "git")


@hookimpl
def register_clients() -> list[ClientAdapter]:
    sources = [f"{folder}/{name}" for folder in (_USER, ".pi") for name in _SOURCES]
    settings = PiSettings(
        user=f"{_USER}/extensions/hookstead.js",
        project=".pi/extensions/hookstead.js",
        protected=[*sources, f"{_USER}/trust.json"],
        bypass_flags=["--no-extensions", "-ne", "--agent-dir"],
    )
    adapter = ClientAdapter(
        name="pi",
        title="Pi",
        protocol=PiHooks(EVENTS),
        settings=settings,
        tools=TOOLS,
        supports={
            *(Feature.DENY, Feature.REWRITE, Feature.REPLACE, Feature.REPLACE_ANY),
            *(Feature.SEE_FAILURES, Feature.CONTEXT, Feature.BLOCK, Feature.ENV, Feature.RETRY),
            *(Feature.KEEP_CONTEXT, Feature.EDIT_PROMPT),
        },
        when_unsupported={
            Feature.ALLOW: "it never asks for one",
            Feature.RETRY_ANY: "it has no sub-agents",
        },
        # Without `direct`, the model reaches a server's tools only from a script.
        mcp=JsonMcpServers(
            user=f"{_USER}/mcp.json", project=".pi/mcp.json", extra={"exposure": "direct"}
        ),
    )
    return [adapter]
