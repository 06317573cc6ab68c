"""How a client speaks to its hook: the base classes."""

import shlex
import typing
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hookstead_launcher.fallback import is_observed

from .._values.data import EMPTY
from .._values.errors import InvalidError, suggest
from .._values.requests import HookRequest, HookResponse, Moment, Payload
from .tool_maps import ToolMap


class FakeClient(ABC):
    """Plays the client for `check_client`, the test kit, `hookstead try` and `hookstead doctor`.

    Implement `payload`, the reverse of the protocol's `read`, and `read_reply`, the reverse of its
    `reply`. The other methods make calls from the adapter's `tools`, and seldom need a change.
    """

    @abstractmethod
    def payload(self, request: HookRequest) -> Payload:
        """Return what the client would send. `request.name` is the name of the client's event."""

    @abstractmethod
    def read_reply(self, request: HookRequest, reply: Any) -> HookResponse:
        """Return what the client would do with a reply."""

    def delivered_env(self, folder: Path) -> Mapping[str, str] | None:
        """Return the variables that `ClientProtocol.deliver` has left for the shell, if any."""
        return None

    def call(
        self, tools: Mapping[str, ToolMap], kind: str, target: str, content: str
    ) -> tuple[str, dict[str, Any]]:
        """Return the tool and the arguments for a call of the kind `shell`, `read` or `write`.

        `target` is the command or the path. A client that has no tool for a file uses a patch, or
        else its shell.
        """
        for name, tool in tools.items():
            if tool.kind == kind == "shell":
                return name, {tool.command: target}
            if tool.kind == kind and not tool.patch:
                written = {tool.args.get("content", "content"): content} if kind == "write" else {}
                return name, {tool.path or "path": target, **written}
        if kind == "shell":
            raise InvalidError("The client has no tool of the kind `shell`. Add one to `tools`.")
        for name, tool in tools.items():
            if kind == "write" and tool.patch:
                return name, {
                    tool.patch: _patch(f"Add File: {target}", _prefixed_lines("+", content))
                }
        start = "cat" if kind == "read" else f"printf %s {shlex.quote(content)} >"
        return self.call(tools, "shell", f"{start} {shlex.quote(target)}", "")

    def edit(
        self, tools: Mapping[str, ToolMap], path: str, old: str, new: str
    ) -> tuple[str, dict[str, Any]]:
        """Return the tool and the arguments with which the client would replace a piece of a file.

        That is its first tool of the kind `edit`. A client that has none writes `new` to the file.
        """
        for name, tool in tools.items():
            if tool.patch:
                hunk = f"@@\n{_prefixed_lines('-', old)}{_prefixed_lines('+', new)}"
                return name, {tool.patch: _patch(f"Update File: {path}", hunk)}
            if tool.kind == "edit":
                return name, _renamed(tool, {"path": path, "old": old, "new": new})
        return self.call(tools, "write", path, new)

    def call_by_name(
        self, tools: Mapping[str, ToolMap], name: str, args: Mapping[str, Any]
    ) -> tuple[str, dict[str, Any]]:
        """Return the tool and the arguments for a call by name, as `Kit.call` makes it.

        `name` is a tool, a kind, or `mcp__SERVER__TOOL`. A call for which the client has no tool
        stays as it is.
        """
        if name in tools:
            return name, _renamed(tools[name], args)
        for own, tool in tools.items():
            if tool.kind == "mcp" and "*" in own and name.startswith("mcp__"):
                return _mcp_name(own, name), dict(args)

        def fit(own: str) -> tuple[bool, int, int]:
            """Rank a tool: the same name first, then the most arguments in common."""
            declared = tools[own].args.keys()
            return own.lower() == name.lower(), len(declared & args.keys()), len(declared)

        alike = [
            own
            for own, tool in tools.items()
            if name.lower() in (own.lower(), tool.kind) and "*" not in own and not tool.patch
        ]
        best = max(alike, key=fit, default=None)
        if best is None and name in ("write", "edit"):
            raise InvalidError(f"This client needs a patch for that. Use kit.{name}(…).")
        return (best, _renamed(tools[best], args)) if best else (name, dict(args))


def _renamed(tool: ToolMap, args: Mapping[str, Any]) -> dict[str, Any]:
    """Return arguments that have hookstead's names under a tool's own."""
    paths = ("path", "file_path", "filePath") if tool.path else ()
    names = {**dict.fromkeys(paths, tool.path), "command": tool.command, **tool.args}
    return {names.get(name) or name: value for name, value in args.items()}


def _mcp_name(pattern: str, name: str) -> str:
    """Fill a pattern, such as `*_*`, with the server and the tool of `mcp__SERVER__TOOL`."""
    for part in name.removeprefix("mcp__").split("__", pattern.count("*") - 1):
        pattern = pattern.replace("*", part, 1)
    return pattern


def _prefixed_lines(sign: str, text: str) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    return "".join(f"{sign}{line}\n" for line in lines)


def _patch(header: str, body: str) -> str:
    return f"*** Begin Patch\n*** {header}\n{body}*** End Patch\n"


class ClientProtocol(ABC):
    """Turns a client's payload into a `HookRequest`, and the `HookResponse` into its reply.

    Subclass it for a client that has nothing in common with `CommandHooks`. If a client's payloads
    name no event, add `--event NAME` to each event's command in its settings. The payload then gets
    that name as `hook_event_name`.

    Args:
        events: The `Moment` that each of the client's events stands for. Only `call` is required.
    """

    event_key = "hook_event_name"
    """The payload's key for the name of the event."""
    identifying_key: str | None = None
    """A key that only this client's payloads have. `hookstead try --payload` uses it to tell them
    from those of another client with the same `event_key`."""
    reloads_hooks = False
    """Whether a session that is already open runs a newly installed hook. See `is_sender`."""
    env_at: Sequence[Moment] = ("call",)
    """The moments at which the client takes variables for its shell, so that `shell.env` runs."""
    tool_call_key: str | None = None
    """A key that every payload about a tool call has, such as `tool_name` or `input.tool`.

    An event that is not in `events` is refused, since it could be a tool call under a new name. If
    this is set, such an event goes to observers instead, unless its payload has the key.
    """

    def __init__(self, events: Mapping[str, Moment]) -> None:
        known = typing.get_args(Moment)
        for moment in events.values():
            if moment not in known:
                raise InvalidError(f"There is no moment {moment!r}. {suggest(str(moment), known)}")
        if "call" not in events.values():
            raise InvalidError("`events` must name the event before a tool call, as 'call'.")
        self.events = dict(events)
        """The moment that each of the client's events stands for."""

    def _event_for(self, moment: Moment) -> str | None:
        """Return the first event that stands for a moment."""
        return next((event for event, each in self.events.items() if each == moment), None)

    @property
    def _call_event(self) -> str:
        """The first event before a tool call. `__init__` has checked that there is one."""
        return self._event_for("call") or ""

    def moment(self, payload: Payload) -> Moment:
        """Return the moment of a payload's event, or raise `InvalidError`."""
        event = text_at(payload, self.event_key, None)
        if event in self.events:
            return self.events[event]
        if is_observed(payload, self.tool_call_key):
            return "event"
        raise InvalidError(
            f"the client's adapter does not know the event {event!r:.100}. Upgrade the adapter, "
            "or install the right one for this client."
        )

    async def complete_payload(self, payload: Payload) -> Payload:
        """Return the payload, with anything that `read` needs and the client keeps elsewhere.

        Use it to wait for an answer in the client's transcript, for example. It may raise
        `InvalidError`.
        """
        return payload

    @abstractmethod
    def read(self, payload: Payload) -> HookRequest:
        """Parse a payload, or raise `InvalidError`. The host fills in the call's kind and paths.

        Leave a call's id empty if the client sends none. The host then pairs it with its result.
        """

    @abstractmethod
    def reply(self, request: HookRequest, response: HookResponse, payload: Payload) -> Any:
        """Return the reply: JSON data, or a string to print as it is. The hook exits with 0.

        Put `response.warnings` where the person reads them and the model does not, also when the
        reply has a decision.
        """

    @abstractmethod
    def fake(self) -> FakeClient:
        """Return a fake client that sends what `read` takes, and reads what `reply` returns."""

    def fallbacks(self, request: HookRequest, response: HookResponse) -> Sequence[Any]:
        """Return the replies for when the daemon cannot be asked. The first that fits is used.

        `hookstead install` writes them into the hook's command. By default there is one, which
        `reply` makes from an empty payload. In a reply, the string `<result:KEY>` stands for the
        payload's `KEY` with its text withheld. Such a reply fits only if that value has any text.
        """
        return [self.reply(request, response, EMPTY)]

    def is_sender(self, client: str, payload: Payload, environ: Mapping[str, str]) -> bool:
        """Say whether this client sent a payload that arrived at the hook of `client`.

        Override it for a client that also runs another client's hooks. This adapter then answers
        the payload, or gives no opinion if its own hook gets the same event. Its own hook counts if
        it is installed for that moment and has been called in this session. With `reloads_hooks`, a
        hook in the user's or the managed file need not have been called.
        """
        return False

    def split_batch(self, payload: Payload) -> Sequence[Payload] | None:
        """Return the events of a payload that bundles several for observers, or else `None`."""
        return None

    def plugin_command(self, request: HookRequest) -> tuple[str, str] | None:
        """Return the name and the input of a plugin's `/command` that is to answer this event.

        If the command succeeds, its result reaches `reply` as `response.text`.
        """
        return None

    def deliver(  # noqa: B027
        self, request: HookRequest, response: HookResponse, environ: Mapping[str, str], folder: Path
    ) -> None:
        """Give the client what a reply cannot carry, such as a file of shell variables.

        It is called before `reply`. `folder` is for such files: it is private, and may not exist
        yet.
        """


def text_at(data: Any, key: str, default: str | None = "") -> str:
    """Return a string field of a payload, or `default` if it is missing or empty.

    Raises `InvalidError` if the field has another type, or if `default` is `None` and is needed.
    """
    value = data.get(key) if isinstance(data, dict) else None
    if isinstance(value, str) and (value or default is not None):
        return value or default or ""
    if value is None and default is not None:
        return default
    raise InvalidError(f"The payload has no text at {key!r}. Run `hookstead doctor`.")
