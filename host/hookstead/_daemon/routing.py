"""Routes as typed functions. One signature gives both the checks and the OpenAPI document."""

import functools
import inspect
import re
import typing
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from attrs import frozen

from hookstead_launcher import VERSION

from .._values.convert import camel, is_union, structure, wire
from .._values.data import freeze, parse_json
from .._values.errors import InvalidError
from .._values.schema import schema_of

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

_GIVEN = ("daemon", "who", "request")
_HEADERS = {"idempotency_key": "Idempotency-Key"}
_ERRORS = {
    "400": "The request is malformed, or past a limit.",
    "401": "The token is missing or wrong.",
    "403": "The token lacks the scope, or the Host or Origin is not allowed.",
    "404": "Nothing has that id or name.",
    "409": "The thread cannot do that as it stands.",
    "413": "The body is too large.",
    "429": "Too many requests. See Retry-After.",
    "503": "The journal is out of reach. Nothing was acknowledged.",
}


@frozen
class Problem:
    error: str


@frozen
class Route:
    method: str
    path: str
    scope: str | None
    """What the token must allow. `None` is open to all."""
    handler: Callable[..., Awaitable[Any]]
    hints: Mapping[str, Any]
    defaults: Mapping[str, Any]
    media_type: str

    def arguments(
        self,
        path: Mapping[str, str],
        query: Mapping[str, str],
        headers: Mapping[str, str],
        body: bytes,
    ) -> dict[str, Any]:
        """Return the handler's arguments, but for those that the daemon gives."""
        taken: dict[str, Any] = {}
        for name, kind in self.hints.items():
            if name in (*_GIVEN, "return"):
                continue
            if name == "body":
                data = freeze(parse_json(body)) if body or name not in self.defaults else {}
                taken[name] = _checked("The body", data, kind)
            elif (
                text := path.get(name, headers.get(_HEADERS.get(name, ""), query.get(camel(name))))
            ) is not None:
                taken[name] = _checked(
                    _HEADERS.get(name, camel(name)), _from_text(text, kind), kind
                )
        return taken


ROUTES: list[Route] = []


def route(
    method: str, path: str, scope: str | None, media_type: str = "application/json"
) -> Callable[[Handler], Handler]:
    """Declare a route. Parameters come from the path, then `body`, a header, or the query."""

    def declare(handler: Handler) -> Handler:
        parameters = inspect.signature(handler).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        hints = typing.get_type_hints(handler, include_extras=True)
        ROUTES.append(Route(method, path, scope, handler, hints, defaults, media_type))
        return handler

    return declare


def _bare(kind: Any) -> Any:
    """Return a parameter's type without its `| None`."""
    return typing.get_args(kind)[0] if is_union(kind) else kind


@functools.cache
def _schema(kind: Any) -> Mapping[str, Any]:
    return schema_of(_bare(kind))


def _from_text(text: str, kind: Any) -> Any:
    expected = _schema(kind).get("type")
    if expected == "integer" and re.fullmatch(r"-?[0-9]{1,18}", text):
        return int(text)
    return {"true": True, "false": False}.get(text, text) if expected == "boolean" else text


def _checked(what: str, data: Any, kind: Any) -> Any:
    plain = _bare(kind)
    is_bounded = typing.get_origin(plain) is typing.Annotated
    try:
        value = structure(data, typing.get_args(plain)[0] if is_bounded else plain, wire)
    except InvalidError as error:
        raise InvalidError(f"{what}: {error}") from None
    bounds = _schema(kind) if is_bounded else {}
    if "minimum" in bounds and not bounds["minimum"] <= value <= bounds["maximum"]:
        raise InvalidError(f"{what} must be from {bounds['minimum']} to {bounds['maximum']}.")
    return value


def openapi() -> dict[str, Any]:
    paths: dict[str, Any] = {}
    for each in ROUTES:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "hookstead",
            "version": VERSION,
            "description": "Events are on WebSockets, at /events and /threads/{id}/events.",
        },
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Problem": schema_of(Problem)},
        },
    }


def _operation(route: Route) -> dict[str, Any]:
    is_json = route.media_type == "application/json"
    result = _open_ended(schema_of(route.hints["return"], camel)) if is_json else {"type": "string"}
    problem = {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    operation: dict[str, Any] = {
        "operationId": camel(route.handler.__name__),
        "description": inspect.getdoc(route.handler),
        "parameters": [],
        "responses": {
            "200": {"description": "Done.", "content": {route.media_type: {"schema": result}}},
            **{code: {"description": text, "content": problem} for code, text in _ERRORS.items()},
        },
        **({"x-scope": route.scope} if route.scope else {"security": []}),
    }
    for name, kind in route.hints.items():
        if name == "body":
            content = {"application/json": {"schema": schema_of(_bare(kind), camel)}}
            operation["requestBody"] = {"required": name not in route.defaults, "content": content}
        elif name not in (*_GIVEN, "return"):
            place = (
                "path" if f"{{{name}}}" in route.path else "header" if name in _HEADERS else "query"
            )
            parameter = {
                "name": _HEADERS.get(name, camel(name)),
                "in": place,
                "required": place == "path",
            }
            operation["parameters"].append(parameter | {"schema": schema_of(_bare(kind))})
    return operation


def _open_ended(schema: Any) -> Any:
    """A later version may add fields to a response, so the document must not forbid them."""
    if isinstance(schema, list):
        return [_open_ended(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        k: _open_ended(v) for k, v in schema.items() if (k, v) != ("additionalProperties", False)
    }
