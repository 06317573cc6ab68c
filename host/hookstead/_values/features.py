"""The answers that a runtime may or may not be able to obey."""

import enum
import math
from collections.abc import Container, Mapping

from attrs import field, frozen

from .entries import OWN_RUNTIME
from .requests import Moment


class Feature(enum.Enum):
    """Something that a client or a framework may be able to do with a plugin's answer.

    Plugins answer in the same way everywhere. Each member says what hookstead does where the
    feature is missing. Use members by name: their values are the wording of warnings, and may
    change.
    """

    DENY = "Deny a call", "the call may run"
    """Deny a call. Without it, the denial is still sent, with a warning that the call may run."""
    ASK = "Ask a person", "waits in `hookstead approvals`"
    """Ask the person in the client's own interface. Without it, the call waits in `hookstead
    approvals`, and is denied if nobody answers within `ask_timeout`."""
    ALLOW = "Skip the confirmation", "the client's rules apply"
    """Skip the client's own confirmation. Without it, the client's rules apply."""
    REWRITE = "Rewrite a call", "it is denied, and the model is given the new form"
    """Rewrite a call. Without it, the call is denied, and the model is given the new form."""
    REPLACE = "Replace a result", "the model reads the original"
    """Replace a result. Without it, the model reads the original, with any secret in it, and the
    person is warned."""
    REPLACE_ANY = "Replace the result of an edit or a failed call", "the model reads the original"
    """Also replace a result whose request has `is_fixed`, such as an edit's or a failed call's.
    Without it, the model reads that original, and the person is warned."""
    SEE_FAILURES = "See a failed patch or MCP call", "the hook is not called"
    """Report every failed call. Without it, `tool.execute.after` misses some of them."""
    CONTEXT = "Add instructions or context", "ignored"
    """Add instructions or context. Without it, they are dropped, with a warning."""
    BLOCK = "Block a prompt", "the prompt may go through"
    """Block a prompt. Without it, the block is still sent, with a warning that it may not hold."""
    HIDE_TOOLS = "Hide a tool", "its calls are denied"
    """Hide a tool. Without it, the model still sees the tool, and its calls are denied."""
    CAPABILITIES = "Switch a capability", "off only denies its calls"
    """Switch a capability on or off. Without it, switching one off only denies its calls, and
    switching one on is ignored. The person is warned."""
    ENV = "Set shell variables", "ignored"
    """Set the shell's variables. Without it, they are dropped, with a warning."""
    RETRY = "Send the agent back", "it stops"
    """Send the agent back to work when it stops. Without it, the agent stops, with a warning."""
    RETRY_ANY = "Send a sub-agent back", "it stops"
    """Also send it back from a stop whose request has `is_fixed`, such as a sub-agent's. Without
    it, that agent stops, with a warning."""
    EDIT_ANSWER = "Replace or withhold the answer", "it stands"
    """Replace or withhold the final answer. Without it, the answer stands, with a warning."""
    KEEP_CONTEXT = "Keep context through a compaction", "ignored"
    """Keep context through a compaction. Without it, the context is dropped, with a warning."""
    SUMMARY_PROMPT = "Replace the summary prompt", "ignored"
    """Replace the prompt for a compaction's summary. Without it, the person is warned, and `reply`
    still gets the prompt, in case the client can add it to its own."""
    EDIT_PROMPT = "Change a prompt", "only the journal's copy changes"
    """Change a prompt. Without it, only the journal's copy changes, with a warning."""
    STEPS = "Hook each model call, or its history", "the hook is not called"
    """Run hooks on each model call and on the history. Without it, they are not called."""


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
        _, usual = feature.value
        return self.instead.get(feature, usual)

    def shortfall(self, feature: Feature) -> str:
        label, _ = feature.value
        return f"{self.runtime} cannot {label[0].lower()}{label[1:]}: {self.without(feature)}."
