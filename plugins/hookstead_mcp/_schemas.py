"""Fitting a tool's input schema to what model providers take.

A provider refuses the whole request for one schema that it dislikes. OpenAI and Anthropic both want
a plain object at the top. OpenAI wants `properties` there and `items` in each array, and Anthropic
wants JSON Schema 2020-12 and plain names for the arguments.
"""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from attrs import frozen
from jsonschema import Draft202012Validator, SchemaError  # type: ignore[import-untyped]

from hookstead import InvalidError

from ._names import plain_name

Schema = dict[str, Any]

_NOT_AT_THE_TOP = ("oneOf", "anyOf", "allOf", "not", "enum", "const", "if", "then", "else")
_MAPS_OF_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_LISTS_OF_SCHEMAS = ("oneOf", "anyOf", "allOf", "prefixItems")
_SINGLE_SCHEMAS = ("items", "additionalProperties", "contains", "not", "if", "then", "else")
_MAX_VISITS = 200


@frozen
class FittedSchema:
    """A schema that providers take. It may allow more than the server does."""

    parameters: Schema
    note: str
    """For the tool's description: the rules that `parameters` cannot hold."""
    server_names: Mapping[str, str]
    """The server's name for each argument."""


def fit(listed: Any) -> FittedSchema:
    """Raise `InvalidError` for a schema that cannot be made to fit."""
    schema = _valid(listed if isinstance(listed, dict) else {})
    if "object" not in _types(schema, default="object"):
        raise InvalidError("Its schema does not describe an object.")

    properties, required = _Flattener(schema).arguments(schema)
    names = {name: plain_name(name, also_allowed=".") for name in (*properties, *required)}
    rules = {key: schema.pop(key) for key in _NOT_AT_THE_TOP if key in schema}
    if "$ref" in schema:
        target = _target(schema, schema.pop("$ref"))
        rules |= {key: target[key] for key in _NOT_AT_THE_TOP if key in target}
    schema |= {"type": "object", "properties": {names[k]: v for k, v in properties.items()}}
    if required:
        schema["required"] = [names[name] for name in required]
    for part in _parts(schema):
        if "$ref" in part:
            _target(schema, part["$ref"])

    note = f"The arguments must also fit this JSON Schema: {json.dumps(rules)}" if rules else ""
    return FittedSchema(schema, note, {plain: name for name, plain in names.items()})


def _valid(listed: Schema) -> Schema:
    """Return a copy in JSON Schema 2020-12."""
    try:
        schema = copy.deepcopy(listed)
        for part in _parts(schema):
            _modernize(part)
        # With no format checker, since a `pattern` is JavaScript's and not Python's.
        Draft202012Validator.check_schema(schema, format_checker=None)
    except SchemaError as error:
        cause = f"{error.json_path}: {error.message:.200}"
        raise InvalidError(f"Its schema is not valid JSON Schema, at {cause}.") from None
    except RecursionError:
        raise InvalidError("Its schema is nested too deeply.") from None
    return schema


def _parts(schema: Any) -> Iterator[Schema]:
    """Yield a schema and those within it. Each may be changed before the next is asked for."""
    if not isinstance(schema, dict):
        return
    yield schema
    for key, value in schema.items():
        if key in _MAPS_OF_SCHEMAS and isinstance(value, dict):
            inner = list(value.values())
        elif key in _LISTS_OF_SCHEMAS and isinstance(value, list):
            inner = value
        else:
            inner = [value] if key in _SINGLE_SCHEMAS else []
        for each in inner:
            yield from _parts(each)


def _modernize(schema: Schema) -> None:
    """Rewrite the forms of earlier drafts, and the nulls that some languages write for "none"."""
    for key, value in list(schema.items()):
        if key == "$schema" or (value is None and key not in ("default", "const")):
            del schema[key]
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
    if "array" in _types(schema):
        schema.setdefault("items", {})


def _types(schema: Schema, default: str = "") -> Sequence[Any]:
    types = schema.get("type", default)
    return types if isinstance(types, list) else [types]


def _target(root: Schema, reference: str) -> Schema:
    """Return what a `$ref` points at. Nothing is fetched, by us or by a provider."""
    base, *path = unquote(reference).split("/")
    found: Any = root if base == "#" else None
    for step in path:
        members = {str(i): v for i, v in enumerate(found)} if isinstance(found, list) else found
        key = step.replace("~1", "/").replace("~0", "~")
        found = members.get(key) if isinstance(members, dict) else None
    if not isinstance(found, dict | bool):
        raise InvalidError(f"Its schema has a $ref that cannot be followed: {reference!r:.100}.")
    return found if isinstance(found, dict) else {}


class _Flattener:
    """Gathers the arguments that a schema spreads over `$ref`, `allOf`, `anyOf` and `oneOf`."""

    def __init__(self, root: Schema) -> None:
        self._root, self._visits = root, 0

    def arguments(self, schema: Any) -> tuple[Schema, list[str]]:
        """Return each argument that some form takes, and those that every form requires."""
        self._visits += 1
        if self._visits > _MAX_VISITS:
            raise InvalidError("Its schema refers to itself, or has too many parts.")
        if not isinstance(schema, dict):
            return {}, []

        properties, required = dict(schema.get("properties", {})), [*schema.get("required", ())]
        # A `$ref` can point at a part that is under no keyword, and so has not been checked.
        referred = [_valid(_target(self._root, schema["$ref"]))] if "$ref" in schema else []
        for more, needed in map(self.arguments, (*referred, *schema.get("allOf", ()))):
            properties, required = more | properties, required + needed
        for key in ("oneOf", "anyOf"):
            if forms := [self.arguments(each) for each in schema.get(key, ())]:
                properties = _either([each for each, _ in forms]) | properties
                required += [n for n in forms[0][1] if all(n in needed for _, needed in forms)]
        return properties, list(dict.fromkeys(required))


def _either(forms: Sequence[Schema]) -> Schema:
    choices: dict[str, list[Any]] = {}
    for form in forms:
        for name, schema in form.items():
            if schema not in choices.setdefault(name, []):
                choices[name].append(schema)
    return {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in choices.items()}
