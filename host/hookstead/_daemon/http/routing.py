"""Routes as typed functions. One signature gives both the checks and the OpenAPI document."""

import functools
import inspect
import re
import typing
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, TypeVar

from attrs import frozen
from starlette.requests import Request

from ..._values.convert import camel, is_union, structure, wire
from ..._values.data import freeze, parse_json
from ..._values.errors import InvalidError
from ..._values.schema import schema_of

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

_HEADERS = {"idempotency_key": "Idempotency-Key"}
_SOURCES = {"path": "path_params", "query": "query_params", "header": "headers"}


@frozen
class Parameter:
    """One value that a route reads from a request."""

    name: str
    key: str
    """Its name on the wire."""
    place: Literal["path", "query", "header", "body"]
    kind: Any
    """Without its `| None`."""
    is_required: bool

    @functools.cached_property
    def _schema(self) -> Mapping[str, Any]:
        return schema_of(self.kind)

    @functools.cached_property
    def _plain_kind(self) -> Any:
        is_bounded = typing.get_origin(self.kind) is typing.Annotated
        return typing.get_args(self.kind)[0] if is_bounded else self.kind

    def read(self, request: Request, body: bytes) -> Any:
        """Return its value in a request, or `None` if it is not there."""
        if self.kind is bytes:
            return body
        if self.place == "body":
            return self._checked(freeze(parse_json(body)) if body or self.is_required else {})
        text = getattr(request, _SOURCES[self.place]).get(self.key)
        return None if text is None else self._checked(self._from_text(text))

    def _from_text(self, text: str) -> Any:
        expected = self._schema.get("type")
        if expected == "integer" and re.fullmatch(r"-?[0-9]{1,18}", text):
            return int(text)
        return {"true": True, "false": False}.get(text, text) if expected == "boolean" else text

    def _checked(self, data: Any) -> Any:
        try:
            value = structure(data, self._plain_kind, wire)
        except InvalidError as error:
            raise InvalidError(f"{self.key}: {error}") from None
        least, most = self._schema.get("minimum"), self._schema.get("maximum")
        if least is not None and not least <= value <= most:
            raise InvalidError(f"{self.key} must be from {least} to {most}.")
        return value


@frozen(kw_only=True)
class Route:
    """One method on one path."""

    method: str
    path: str
    scope: str | None
    """What the token must allow. `None` is open to all."""
    handler: Callable[..., Awaitable[Any]]
    parameters: tuple[Parameter, ...]
    parts: Mapping[str, type]
    """The handler's other parameters. Each is given the object of its type: a part of the daemon,
    the caller's `Principal` or the `Request`."""
    result: Any
    media_type: str
    is_internal: bool
    """It serves our dashboard's pages, and may change with them."""

    async def call(self, request: Request, body: bytes, offered: Mapping[type, object]) -> Any:
        arguments = {name: offered[kind] for name, kind in self.parts.items()}
        for parameter in self.parameters:
            if (value := parameter.read(request, body)) is not None:
                arguments[parameter.name] = value
        return await self.handler(**arguments)


ROUTES: list[Route] = []


def route(
    method: str,
    path: str,
    scope: str | None,
    media_type: str = "application/json",
    *,
    internal: bool = False,
) -> Callable[[Handler], Handler]:
    """Declare a route. Parameters come from the path, then `body`, a header, or the query."""

    def declare(handler: Handler) -> Handler:
        hints = typing.get_type_hints(handler, include_extras=True)
        taken = inspect.signature(handler).parameters
        parts = {name: hints[name] for name in taken if name != "body" and _is_part(hints[name])}
        parameters = (_parameter(taken[n], hints[n], path) for n in taken if n not in parts)
        ROUTES.append(
            Route(
                method=method,
                path=path,
                scope=scope,
                handler=handler,
                parameters=tuple(parameters),
                parts=parts,
                result=hints["return"],
                media_type=media_type,
                is_internal=internal,
            )
        )
        return handler

    return declare


def _is_part(hint: Any) -> bool:
    return isinstance(hint, type) and hint.__module__ != "builtins"


def _parameter(declared: inspect.Parameter, hint: Any, path: str) -> Parameter:
    name, is_required = declared.name, declared.default is declared.empty
    kind = typing.get_args(hint)[0] if is_union(hint) else hint
    if f"{{{name}}}" in path:
        return Parameter(name, name, "path", kind, is_required)
    if name == "body":
        return Parameter(name, "The body", "body", kind, is_required)
    if name in _HEADERS:
        return Parameter(name, _HEADERS[name], "header", kind, is_required)
    return Parameter(name, camel(name), "query", kind, is_required)
