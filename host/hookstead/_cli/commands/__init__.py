"""Each module declares its commands in `add_commands`. What is heavy is imported when one runs."""

MODULES = (
    *("setup", "demo", "run", "log", "allow", "pause", "threads", "approvals", "plugins", "trust"),
    *("new", "try_out", "replay", "clients", "mcp", "doctor", "status", "daemon", "executor"),
    *("tokens", "migrate"),
)
"""In the order of `hookstead --help`."""

MODULE_OF = {name: name for name in MODULES} | {"serve": "daemon", "stop": "daemon"}
"""The commands for which no other module need be imported."""
