"""What is known about one framework."""

import contextlib
from collections.abc import Iterator, Mapping

from attrs import field, frozen

from hookstead.adapters import Feature, ToolMap


@frozen(kw_only=True)
class Framework:
    """What an integration tells `Governor` and `Run` about its framework."""

    name: str
    """As in `session.runtime`."""
    tools: Mapping[str, ToolMap] = field(factory=dict)
    """Its built-in tools."""
    how_to_pause: str = ""
    """What an app must do for a call to wait for a person."""


UNSUPPORTED = {
    Feature.ALLOW: "the framework's rules apply",
    Feature.HIDE_TOOLS: "its calls are denied",
    Feature.ENV: "ignored, but for the plugins' own tools",
    Feature.KEEP_CONTEXT: "the hook is not called",
    Feature.SUMMARY_PROMPT: "the hook is not called",
}
"""What happens in place of each feature that no framework has."""


@contextlib.contextmanager
def importing(requirement: str) -> Iterator[None]:
    """Put a framework's imports in this block, so that an error names what to install."""
    try:
        yield
    except ImportError as error:
        advice = f"This integration needs its framework. Run: pip install '{requirement}'"
        raise type(error)(f"{error}. {advice}", name=error.name) from None
