"""`@tool`: a typed function that a model, or the host on its behalf, can call."""

import functools
import inspect
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypedDict, Unpack, overload

import attrs
from attrs import evolve, field, frozen

from .._hooks.signatures import is_async, signature_of
from .._values.calls import Kind
from .._values.convert import structure
from .._values.data import freeze_object, thaw
from .._values.errors import InvalidError, suggest
from .._values.hints import type_hints
from .._values.manifests import ToolManifest
from .._values.schema import schema_of

_HOST_PARAMETERS = ("thread", "session", "call", "log", "settings", "home", "shell_env")


class _Options(TypedDict, total=False):
    name: str
    description: str
    parameters: Mapping[str, Any]
    kind: Kind
    paths: Iterable[str]
    uses: Iterable[str]
    idempotent: bool
    confirm: bool
    parallel: bool


@frozen(eq=False, slots=False)  # With slots, its cached property crashes `help` on Python 3.13.0.
class Tool:
    """What `@tool` makes. Calling it calls the function, so that tests can."""

    _function: Callable[..., Any]
    _manifest: ToolManifest
    _given: tuple[str, ...] = field(repr=False)
    """The parameters that the host fills."""
    _arguments: type | None = field(repr=False)
    """The other parameters, as a class for cattrs."""
    _with_resource: "Tool | None" = field(default=None, repr=False)
    """The tool to use if its plugin has a resource. Otherwise the model gives `resource`."""

    @functools.cached_property
    def _is_async(self) -> bool:
        return is_async(self._function)

    @property
    def name(self) -> str:
        """The name that the model calls it by."""
        return self._manifest.name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def _bind(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Return the function's arguments, or raise an error that the model can act on."""
        if self._arguments is None:
            return {"args": thaw(args)}
        try:
            typed: Any = structure(args, self._arguments)
        except InvalidError as error:
            raise InvalidError(f"Bad arguments for {self.name!r}: {error}") from None
        return dict(vars(typed))


@overload
def tool(function: Callable[..., Any], /, **options: Unpack[_Options]) -> Tool: ...
@overload
def tool(**options: Unpack[_Options]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[_Options]) -> Any:
    """Make a tool of a function, sync or async. A sync one runs on another OS thread.

    The description comes from the docstring, and the schema from the type hints. These can be
    `str`, `int`, `float`, `bool`, `Path`, `UUID`, `date`, `datetime`, `Literal`, enums, attrs
    classes, dataclasses, `TypedDict`s and pydantic 2 models, and lists, sets, tuples, dicts and
    unions of those. A string in `Annotated` describes the parameter.

    Arguments are read strictly: `"2"` is not an `int`, and an unknown key is an error. A pydantic
    model applies its own rules and aliases. On a plain parameter, `Field(gt=0)` and `PositiveInt`
    check nothing, so put such a limit in a model.

    The host fills parameters named `thread`, `session`, `call`, `log`, `settings`, `home` and
    `shell_env`, unless they are typed as text, a number or `bool`. It also fills `resource`, if the
    plugin or the `Host` has one. The model does not see these.

    Return text, JSON data, any of the types above, a `ToolResult`, or an `Image`, alone or in a
    list or a dict. Raise `ToolError` to fail with exactly that text. Any other exception is an
    error result too, with its class name.

    Keyword Args:
        name: Up to 64 letters, digits, `_` and `-`. By default, the function's name.
        description: A text in place of the docstring.
        parameters: A ready JSON Schema. The function then gets all its arguments as `args`,
            unchecked.
        kind: What hooks see as `call.kind`; by default, `"other"`. A shell tool takes `command`,
            and gets the plugins' variables as `shell_env`.
        paths: The arguments that name files, for `call.paths`.
        uses: The tools that this one may queue or invoke.
        idempotent: If true, run it again after a crash cuts it off. Otherwise the call ends as
            `uncertain`.
        confirm: If true, ask a person first, unless a hook answers `Allow`.
        parallel: If false, it runs alone, after the calls that were proposed before it.
    """
    if function is None:
        return functools.partial(tool, **options)

    settings: dict[str, Any] = dict(options)
    known = _Options.__annotations__
    for key in settings:
        if key not in known:
            raise InvalidError(f"@tool has no option {key!r}. {suggest(key, known)}")
    name = settings.setdefault("name", getattr(function, "__name__", ""))
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise InvalidError(f"{name!r} cannot name a tool. Use up to 64 letters, digits, _ and -.")
    settings.setdefault("description", inspect.getdoc(function) or "")
    for key in ("paths", "uses"):
        names = settings.get(key, ())
        settings[key] = (names,) if isinstance(names, str) else tuple(names)

    parameters = signature_of(function).parameters
    non_scalar = [key for key in parameters if not _has_scalar_type(parameters[key])]
    given = tuple(key for key in _HOST_PARAMETERS if key in non_scalar)
    if "resource" not in non_scalar:
        return _make(function, settings, given)
    with_resource = _make(function, settings, (*given, "resource"))
    try:
        return evolve(_make(function, settings, given), with_resource=with_resource)
    except InvalidError:  # Its type has no JSON form, so no model could give it.
        return with_resource


def _make(function: Callable[..., Any], settings: dict[str, Any], given: tuple[str, ...]) -> Tool:
    schema, arguments = settings.get("parameters"), None
    if schema is None:
        from_model = [p for p in signature_of(function).parameters.values() if p.name not in given]
        try:
            schema = schema_of(_as_class(function, from_model, keeps_annotated=True))
            arguments = _as_class(function, from_model, keeps_annotated=False)
        except InvalidError as error:
            raise InvalidError(f"Tool {settings['name']!r} has a bad parameter: {error}") from None
    manifest = ToolManifest(**{**settings, "parameters": freeze_object(schema)})
    return Tool(function, _check(manifest), given, arguments)


def _has_scalar_type(parameter: inspect.Parameter) -> bool:
    """The model gives such a parameter, even if it has a host's name, as `session: str` has."""
    hint = parameter.annotation
    text = hint if isinstance(hint, str) else inspect.formatannotation(hint)
    return bool(re.match(r"(?:\w+\.)?(?:(?:Annotated|Optional)\[)?(?:str|int|float|bool)\b", text))


def _check(manifest: ToolManifest) -> ToolManifest:
    """Refuse a tool in whose calls a guard could not find the command or the paths."""
    names, kinds = manifest.parameters.get("properties", {}), typing.get_args(Kind)
    needed = [*manifest.paths, "command"] if manifest.kind == "shell" else manifest.paths
    if manifest.kind not in kinds:
        raise InvalidError(f"There is no kind {manifest.kind!r}. {suggest(manifest.kind, kinds)}")
    if missing := [name for name in needed if name not in names]:
        raise InvalidError(
            f"The kind or paths of tool {manifest.name!r} need a parameter {missing[0]!r}. "
            + suggest(missing[0], names)
        )
    return manifest


def _as_class(
    function: Callable[..., Any], parameters: list[inspect.Parameter], *, keeps_annotated: bool
) -> type:
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    fields, hints = {}, {}
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise InvalidError(f"{parameter} cannot be passed by name.")
        unset = parameter.empty
        hints[parameter.name] = Any if parameter.annotation is unset else parameter.annotation
        default = attrs.NOTHING if parameter.default is unset else parameter.default
        fields[parameter.name] = attrs.field(default=default, kw_only=True, alias=parameter.name)

    # Only these hints are resolved: those of the host's parameters may be for type checkers only.
    holder = type("Arguments", (), {"__annotations__": hints})
    hints = type_hints(holder, namespace, include_extras=keeps_annotated)
    return attrs.define(type("Arguments", (), {"__annotations__": hints, **fields}), slots=False)


def as_tools(tools: Iterable[Tool | Callable[..., Any]]) -> tuple[Tool, ...]:
    return tuple(each if isinstance(each, Tool) else tool(each) for each in tools)
