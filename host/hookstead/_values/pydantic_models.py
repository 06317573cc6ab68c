"""Pydantic's models as JSON data. They are known by their methods, so pydantic is not imported."""

import json
from typing import Any

from .errors import InvalidError

_DATA_KEYWORDS = ("const", "default", "enum", "examples")
_NAMED_SCHEMAS = ("properties", "patternProperties")


def is_model(kind: Any) -> bool:
    methods = ("model_validate_json", "model_dump", "model_json_schema")
    return isinstance(kind, type) and all(hasattr(kind, name) for name in methods)


def load_model(data: Any, kind: Any) -> Any:
    # As JSON, so that a strict model too reads a date or an enum from a string.
    return kind.model_validate_json(json.dumps(data, default=dump_model))


def validation_faults(error: Any) -> list[str]:
    """Return what a `ValidationError` lists, from a model or from one of pydantic's dataclasses."""
    if not (isinstance(error, ValueError) and hasattr(error, "error_count")):
        return []
    return [
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
        for fault in error.errors()  # type: ignore[attr-defined]
    ]


def dump_model(model: Any) -> Any:
    try:
        return model.model_dump(mode="json", by_alias=True)
    except ValueError as error:
        raise InvalidError(f"The {type(model).__name__} has no JSON form: {error}") from None


def model_schema(kind: Any) -> dict[str, Any]:
    """Return a schema without references, which would break once it is part of a larger one."""
    try:
        root = kind.model_json_schema()
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise InvalidError(f"{kind.__name__} has no JSON form: {cause}") from None
    definitions = root.pop("$defs", {})

    def inlined(schema: Any, within: tuple[str, ...]) -> Any:
        if isinstance(schema, list):
            return [inlined(each, within) for each in schema]
        if not isinstance(schema, dict):
            return schema
        result: dict[str, Any] = {}
        if (name := schema.get("$ref", "").rpartition("/")[2]) in definitions:
            # A type that holds itself is spelt out only once.
            is_new = name not in within
            result = inlined(definitions[name], (*within, name)) if is_new else {"type": "object"}
        for key, value in schema.items():
            if key in _NAMED_SCHEMAS:
                result[key] = {field: inlined(each, within) for field, each in value.items()}
            elif key not in ("$ref", "discriminator"):  # A discriminator holds references too.
                result[key] = value if key in _DATA_KEYWORDS else inlined(value, within)
        return result

    return dict(inlined(root, ()))
