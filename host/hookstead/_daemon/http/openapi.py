"""The OpenAPI document, made from the routes' signatures."""

import inspect
from collections.abc import Sequence
from typing import Any

from attrs import frozen

from hookstead_launcher import VERSION

from ..._values.convert import camel
from ..._values.entries import OWN_RUNTIME
from ..._values.schema import schema_of
from .routing import ROUTES, Route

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


def openapi(clients: Sequence[str] = ()) -> dict[str, Any]:
    paths: dict[str, Any] = {}
    for each in ROUTES:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each, clients)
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


def _operation(route: Route, clients: Sequence[str]) -> dict[str, Any]:
    is_json = route.media_type == "application/json"
    result = _open_ended(schema_of(route.result, camel)) if is_json else {"type": "string"}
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
    if route.is_internal:
        operation["x-internal"] = True
        operation["description"] += "\n\nThis route is the dashboard's own, and may change."
    for each in route.parameters:
        is_raw = each.kind is bytes
        schema = {"type": "string", "format": "binary"} if is_raw else schema_of(each.kind, camel)
        if each.name == "client":
            own = [OWN_RUNTIME] if route.path.startswith("/rulings") else []
            schema |= {"enum": [*clients, *own]}
        if each.place == "body":
            content = {f"application/{'octet-stream' if is_raw else 'json'}": {"schema": schema}}
            operation["requestBody"] = {"required": each.is_required, "content": content}
        else:
            place = {"name": each.key, "in": each.place, "required": each.is_required}
            operation["parameters"].append(place | {"schema": schema})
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
