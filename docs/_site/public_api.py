"""A Griffe extension that shows the public API as its callers see it.

Griffe reads the source, so it knows nothing of attrs, and it would print private names.
"""

import dataclasses
import importlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import griffe

MADE_BY_THE_HOST = {
    "BlockingSession",
    "Capability",
    "Execution",
    "ExternalSession",
    "Logger",
    "Pattern",
    "ThreadState",
    "Tool",
}
"""Users do not call these classes, so their constructors are not shown."""


class PublicApi(griffe.Extension):
    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        objects = [pkg, *_walk(pkg)]
        self._modules = pkg.modules_collection
        self._public = {name for each in objects if each.is_module for name in each.exports or ()}
        for each in objects:
            if each.is_class and each.name in MADE_BY_THE_HOST:
                each.members.pop("__init__", None)
            elif each.is_class and each.name in self._public and _is_attrs(each):
                each.set_member("__init__", _attrs_init(each))
        for each in _walk(pkg):
            each.labels &= {"async", "classmethod", "property"}
            if each.is_attribute:
                self._tidy_attribute(each)
            elif each.is_function:
                self._tidy_function(each)

    def _tidy_attribute(self, attribute: griffe.Attribute) -> None:
        is_private = str(attribute.annotation).startswith("_")
        attribute.annotation = None if is_private else self._tidy(attribute.annotation)
        if attribute.parent.is_class and not isinstance(attribute.value, str | griffe.ExprTuple):
            attribute.value = None  # It is code, such as `field(...)`, and not a literal.

    def _tidy_function(self, function: griffe.Function) -> None:
        function.docstring = function.docstring or _inherited_docstring(function)
        function.overloads = None
        for each in list(function.parameters):
            if str(each.annotation).startswith("Unpack["):
                del function.parameters[each.name]
                _add_options(function, self._modules[each.annotation.slice.canonical_path])
        function.returns = self._tidy(function.returns)
        for each in function.parameters:
            each.annotation = self._tidy(each.annotation)
            each.default = "{}" if str(each.default) == "EMPTY" else self._tidy(each.default)

    def _tidy(self, expression: Any) -> Any:
        """Spell out each private type alias, and unlink other private names from their modules."""
        if isinstance(expression, list):
            return [self._tidy(each) for each in expression]
        if isinstance(expression, griffe.ExprName):
            path = expression.canonical_path
            if expression.name in self._public or not path.startswith("hookstead"):
                return expression
            try:
                value = self._modules[path].value
            except (KeyError, AttributeError, griffe.AliasResolutionError):
                value = None
            is_alias = isinstance(value, griffe.ExprSubscript | griffe.ExprBinOp)
            return self._tidy(value) if is_alias else expression.name
        if isinstance(expression, griffe.Expr) and not isinstance(expression, griffe.ExprAttribute):
            for field in dataclasses.fields(expression):
                setattr(expression, field.name, self._tidy(getattr(expression, field.name)))
        return expression


def _walk(parent: griffe.Object) -> Iterator[Any]:
    for member in parent.members.values():
        if not member.is_alias:
            yield member
            yield from _walk(member)


def _is_attrs(cls: griffe.Class) -> bool:
    return any(each.callable_path.startswith("attrs.") for each in cls.decorators)


def _attrs_init(cls: griffe.Class) -> griffe.Function:
    """Return the constructor that attrs writes, without its private fields."""
    real = getattr(importlib.import_module(cls.module.path), cls.name)
    public = {each.alias for each in attrs.fields(real) if not each.name.startswith("_")}
    parameters = [
        griffe.Parameter(
            name,
            annotation=cls.all_members[name].annotation,
            kind=griffe.ParameterKind[each.kind.name.lower()],
            default=None if each.default is each.empty else _default(each.default),
        )
        for name, each in inspect.signature(real).parameters.items()
        if name in public
    ]
    return griffe.Function(
        "__init__", parameters=griffe.Parameters(griffe.Parameter("self"), *parameters)
    )


def _default(value: object) -> str:
    return repr(value) if isinstance(value, str | int | float | tuple | Mapping | None) else "..."


def _add_options(function: griffe.Function, options: griffe.Class) -> None:
    """Show the keys of a `TypedDict` as keyword arguments."""
    kind = griffe.ParameterKind.keyword_only
    for name, each in options.attributes.items():
        function.parameters.add(
            griffe.Parameter(name, annotation=each.annotation, kind=kind, default="...")
        )
    described = [each for each in options.attributes.values() if each.docstring]
    if args := "".join(f"\n    {e.name}: {' '.join(e.docstring.lines)}" for e in described):
        text = function.docstring.value if function.docstring else ""
        function.docstring = griffe.Docstring(f"{text}\n\nArgs:{args}", parent=function)
        function.docstring.parser = "google"


def _inherited_docstring(method: griffe.Function) -> griffe.Docstring | None:
    bases = method.parent.mro() if method.parent.is_class else []
    found = (base.members[method.name].docstring for base in bases if method.name in base.members)
    return next(filter(None, found), None)
