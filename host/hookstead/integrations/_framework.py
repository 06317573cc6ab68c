"""What is known about one framework."""

import contextlib
from collections.abc import Iterator, Mapping

from attrs import field, frozen

from hookstead.adapters import Feature, ToolMap


@frozen(kw_only=True)
class Framework:
    """The facts that its integration, the manual's table and the tests all go by."""

    name: str
    """As in `session.runtime`."""
    tools: Mapping[str, ToolMap] = field(factory=dict)
    """Its built-in tools."""
    lacks: Mapping[Feature, str] = field(factory=dict)
    """What happens in place of each feature that it lacks, beside those that all of them lack."""
    how_to_pause: str = ""
    """What an app must do for a call to wait for a person."""

    def without(self, feature: Feature) -> str | None:
        """Say what happens in place of a feature, if the framework lacks it."""
        return self.lacks.get(feature) or _ALL_LACK.get(feature)


_ALL_LACK = {
    Feature.ALLOW: "the framework's rules apply",
    Feature.HIDE_TOOLS: "its calls are denied",
    Feature.ENV: "ignored, but for the plugins' own tools",
    Feature.KEEP_CONTEXT: "the hook is not called",
    Feature.SUMMARY_PROMPT: "the hook is not called",
}


@contextlib.contextmanager
def importing(requirement: str) -> Iterator[None]:
    """Put a framework's imports in this block, so that an error names what to install."""
    try:
        yield
    except ImportError as error:
        advice = f"This integration needs its framework. Run: pip install '{requirement}'"
        raise type(error)(f"{error}. {advice}", name=error.name) from None
