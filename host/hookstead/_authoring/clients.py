"""`ClientAdapter`: all that is known about one coding client."""

import functools
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from attrs import Factory, field, frozen, validators

from hookstead_launcher import CLIENT_TIMEOUT

from .._values.calls import ToolCall
from .._values.entries import OWN_RUNTIME
from .._values.errors import InvalidError
from .._values.features import Feature, RuntimeProfile
from .._values.sessions import Session
from .client_history import History
from .client_mcp import McpServers
from .client_protocols import ClientProtocol
from .client_settings import ClientSettings
from .tool_maps import ToolMap

_OTHER = ToolMap("other")


def check_runtime_name(name: str) -> None:
    if name == OWN_RUNTIME or not (
        isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", name)
    ):
        raise InvalidError(
            f"{name!r:.60} cannot name a runtime. Use up to 40 letters, digits, and any of _.-, "
            f"and not {OWN_RUNTIME!r}."
        )


def _features(given: Iterable[Feature]) -> frozenset[Feature]:
    features = frozenset(given)
    if not all(isinstance(each, Feature) for each in features):
        raise InvalidError("`supports` takes members of Feature, such as {Feature.DENY}.")
    return features


def _check_tools(_: object, __: object, tools: Mapping[str, ToolMap]) -> None:
    if not all(isinstance(each, ToolMap) for each in tools.values()):
        raise InvalidError(
            '`tools` takes a ToolMap for each name, as in {"run": ToolMap("shell")}.'
        )


@frozen(kw_only=True, eq=False, slots=False)
class ClientAdapter:
    """Describes one coding client. A plugin returns it from `register_clients`.

    `hookstead setup` finds the client if its `program` is on `PATH`, or if the folder of its user
    settings exists.
    """

    name: str = field(validator=lambda _, __, name: check_runtime_name(name))
    """The name in `hookstead install NAME` and in `session.runtime`."""
    protocol: ClientProtocol = field(validator=validators.instance_of((ClientProtocol,)))
    """How the client's payloads are read, and its replies written."""
    settings: ClientSettings = field(validator=validators.instance_of((ClientSettings,)))
    """Where the client keeps its hooks, and how hookstead's is installed there."""
    tools: Mapping[str, ToolMap] = field(factory=dict, validator=_check_tools)
    """The client's tools, by name or by a pattern such as `mcp__*`. Any other tool is of the kind
    `other`, so rules about commands and paths do not see it."""
    supports: frozenset[Feature] = field(default=frozenset(), converter=_features)
    """The answers that the client obeys. `Feature` says what happens to the others."""
    when_unsupported: Mapping[Feature, str] = field(factory=dict)
    """Words for warnings and `doctor`, where the usual ones for a missing feature are not true of
    this client. They change no behaviour."""
    title: str = Factory(lambda self: self.name, takes_self=True)
    """The name that people see. By default, `name`."""
    program: str = Factory(lambda self: self.name, takes_self=True)
    """The name of the client's executable. By default, `name`."""
    history: History | None = field(
        default=None, validator=validators.optional(validators.instance_of(History))
    )
    """Where the client keeps its past sessions, for `hookstead replay --history`."""
    mcp: McpServers | None = field(
        default=None, validator=validators.optional(validators.instance_of((McpServers,)))
    )
    """Where the client lists its MCP servers, for `hookstead install --mcp`."""
    caveat: str = ""
    """A line for `install` and `doctor` to show, such as that the adapter is untried."""
    timeout: float = field(default=CLIENT_TIMEOUT, validator=validators.gt(0))
    """The seconds after which the client goes on without its hook. Set it if no setting of the
    client can raise that limit: hookstead then refuses in time, and shortens `ask_timeout` to fit.
    """

    def tool(self, name: str) -> ToolMap:
        """Return the `ToolMap` of the tool with this name."""
        patterns = (tool for pattern, tool in self.tools.items() if fnmatchcase(name, pattern))
        return self.tools.get(name) or next(patterns, _OTHER)

    def _normalize(self, call: ToolCall, cwd: str) -> ToolCall:
        return self.tool(call.name).normalize(call, cwd)

    @property
    def _deadline(self) -> float:
        """When to give up on the plugins, so that the client still gets a refusal in time."""
        return self.timeout - min(30, self.timeout / 6)

    @functools.cached_property
    def _profile(self) -> RuntimeProfile:
        return RuntimeProfile(
            runtime=self.name,
            supports=self.supports,
            instead=self.when_unsupported,
            env_at=self.protocol.env_at,
            mcp_prefix=self.mcp.prefix if self.mcp else None,
            longest_wait=0.9 * self._deadline,
        )


def locate(call: ToolCall, session: Session, clients: Mapping[str, ClientAdapter]) -> None:
    """Give a call what its `commands` and `edits` depend on, before a hook sees it."""
    if call.kind in ("shell", "write", "edit"):
        reading = call._in(session.cwd, session.environ)
        if client := clients.get(session.runtime):
            tool = client.tool(call.name)
            # A `workdir` that the tool does not have would only mislead a guard.
            patch = {"patch": tool.patch} if tool.patch else {}
            reading.own_names = {"workdir": "", **tool.args, **patch}
