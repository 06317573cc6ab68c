"""The answers that a runtime may or may not be able to obey."""

import enum
import math
from collections.abc import Container, Mapping

from attrs import field, frozen

from .entries import OWN_RUNTIME
from .requests import Moment


class Feature(enum.Enum):
    """One thing that a client can do. Its value: a label, and what happens without it."""

    DENY = "Deny a call", "the call may run"
    ASK = "Ask a person", "waits in `hookstead approvals`"
    ALLOW = "Skip the confirmation", "the client's rules apply"
    REWRITE = "Rewrite a call", "it is denied, and the model is given the new form"
    REPLACE = "Replace a result", "the model reads the original"
    REPLACE_ANY = "Replace the result of an edit or a failed call", "the model reads the original"
    SEE_FAILURES = "See a failed patch or MCP call", "the hook is not called"
    CONTEXT = "Add instructions or context", "ignored"
    BLOCK = "Block a prompt", "the prompt may go through"
    HIDE_TOOLS = "Hide a tool", "its calls are denied"
    CAPABILITIES = "Switch a capability", "off only denies its calls"
    ENV = "Set shell variables", "ignored"
    RETRY = "Send the agent back", "it stops"
    RETRY_ANY = "Send a sub-agent back", "it stops"
    EDIT_ANSWER = "Replace or withhold the answer", "it stands"
    KEEP_CONTEXT = "Keep context through a compaction", "ignored"
    SUMMARY_PROMPT = "Replace the summary prompt", "ignored"
    EDIT_PROMPT = "Change a prompt", "only the journal's copy changes"
    STEPS = "Hook each model call, or its history", "the hook is not called"


@frozen(kw_only=True)
class RuntimeProfile:
    """The runtime whose calls are being judged. The defaults describe our own engine."""

    runtime: str = OWN_RUNTIME
    supports: Container[Feature] = frozenset(Feature)
    instead: Mapping[Feature, str] = field(factory=dict)
    env_at: Container[Moment] = ("call",)
    """When the runtime takes its shell's variables."""
    mcp_prefix: str | None = None
    """How the names begin that the runtime gives to the tools of `hookstead mcp`."""
    longest_wait: float = math.inf
    """The seconds that a call can wait for a person, whatever `ask_timeout` says."""
    is_remote: bool = False
    """Its calls run on another machine, whose daemon has forwarded them."""
    repeats_requests: bool = True
    """A hook may run again for the same call, so its writes are keyed."""

    def without(self, feature: Feature) -> str:
        """Say what happens in place of a feature that the runtime lacks."""
        return self.instead.get(feature, feature.value[1])

    def shortfall(self, feature: Feature) -> str:
        label = feature.value[0]
        return f"{self.runtime} cannot {label[0].lower()}{label[1:]}: {self.without(feature)}."
