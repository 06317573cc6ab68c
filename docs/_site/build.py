"""Copy the manual to build/docs, and append the generated text to each page of the reference."""

import argparse
import inspect
import json
import os
import shutil
import sys
import types
import typing
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

import attrs
import griffe
import yaml
from public_api import PublicApi

import hookstead_checkpoint
from hookstead import events
from hookstead._cli import _parsers
from hookstead._cli.arguments import add_command
from hookstead._daemon.http import asgi, openapi  # noqa: F401 (asgi declares the routes)
from hookstead._plugins.config import Options, Policy

ROOT = Path(__file__).parents[2]
OUTPUT = ROOT / "build" / "docs"
MODULES = {
    "python": ["hookstead"],
    "adapters": ["hookstead.adapters"],
    "client": ["hookstead.client"],
    "providers": ["hookstead.providers"],
    "shell": ["hookstead.shell", "hookstead.process", "hookstead.files", "hookstead.proxies"],
    "testing": ["hookstead.testing"],
}

Blocks = Iterator[str]
LOADER = griffe.GriffeLoader(extensions=griffe.load_extensions(PublicApi))
UNDOCUMENTED: list[str] = []


def source(path: str) -> griffe.Object:
    """Return an object as Griffe reads it, which includes the docstrings of attributes."""
    if (package := path.partition(".")[0]) not in LOADER.modules_collection:
        LOADER.load(package, try_relative_path=False)
    return LOADER.modules_collection[path]


def docstring(found: griffe.Object) -> str:
    return found.docstring.value if found.docstring else ""


def document(path: str, level: int = 2, *, members: bool = True) -> str:
    """Return the directive that has mkdocstrings show an object, and note any missing docstring."""
    found = source(path)
    shown = shown_members(found) if found.is_class and members else []
    UNDOCUMENTED.extend(e.path for e in (found, *shown) if not (e.is_attribute or e.docstring))
    names = [each.name for each in shown] or False
    options = {"heading_level": level, "members": names, "inherited_members": bool(names)}
    return f"::: {path}\n    options: {json.dumps(options)}"


def shown_members(cls: griffe.Class) -> list[griffe.Object]:
    """Return the public members, less the fields that would only repeat the constructor."""
    if cls.name == "BlockingSession":  # Its docstring refers to `ExternalSession` for them all.
        return []
    public = (each for name, each in cls.all_members.items() if not name.startswith("_"))
    return [each for each in public if each.docstring or each.name not in cls.parameters]


def table(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [headings, ("---",) * len(headings), *rows]
    return "\n".join("| " + " | ".join(row).replace("\n", " ") + " |" for row in lines)


def modules(paths: list[str], *, members: bool = True) -> Blocks:
    for path in paths:
        module, has_heading = source(path), len(paths) > 1
        if has_heading:
            yield f"## `{path}`"
        yield docstring(module)
        for name in sorted(module.exports, key=str.lower):
            yield document(f"{path}.{name}", 2 + has_heading, members=members)


def integrations() -> Blocks:
    found = source("hookstead.integrations").modules.values()
    # Only the framework calls their methods.
    return modules(sorted(each.path for each in found if each.exports), members=False)


def hookspecs() -> Blocks:
    for title, layer in (("Hook points", "_hooks"), ("Loading and unloading", "_plugins")):
        module = source(f"hookstead.{layer}.specs")
        yield f"## {title}"
        yield docstring(module).partition("\n\n")[2]
        for name, spec in module.functions.items():
            if not spec.is_alias:
                yield from (f"### `{name}`", f"```py\n{spec.signature()}\n```", docstring(spec))


def event_types() -> Blocks:
    module, shapes = source("hookstead.events"), set()
    for name, value in vars(events).items():
        if name.isupper():
            shape = module[name].value.function.slice.name
            shapes.add(shape)
            yield f"## `{value}`"
            yield f"`events.{name}`, with data of the type `{shape}`. {docstring(module[name])}"
            yield from keys(module[shape])
    yield "## Types inside the data"
    for name, value in vars(events).items():
        if typing.is_typeddict(value) and name not in shapes:
            yield f"### `{name}`"
            yield from keys(module[name])


def keys(shape: griffe.Class) -> Blocks:
    yield docstring(shape)
    members = shape.all_members.items()
    if rows := [(f"`{name}`", f"`{each.annotation}`", docstring(each)) for name, each in members]:
        yield table(("Key", "Type", "Meaning"), rows)


def first_party() -> list[EntryPoint]:
    found = (each for each in entry_points(group="hookstead") if each.dist.name == "hookstead")
    return sorted(found, key=lambda entry: entry.name)


def settings() -> Blocks:
    yield from settings_tables(Options, "", "## The top level")
    yield from settings_tables(Policy, "plugins.NAME.", "## `[plugins.NAME]`")
    for entry in first_party():
        if kind := getattr(entry.load(), "Settings", None):
            name = f"plugins.{entry.name}"
            yield from settings_tables(kind, f"{name}.", f"## `[{name}]`")


def settings_tables(kind: type, prefix: str, heading: str) -> Blocks:
    rows, nested = [], []
    hints = typing.get_type_hints(kind)
    for field in attrs.fields(kind):
        if not field.init or field.metadata.get("hookstead") == "root":  # Not for users to set.
            continue
        owner = next(each for each in kind.__mro__ if field.name in inspect.get_annotations(each))
        written = source(f"{owner.__module__}.{owner.__name__}.{field.name}")
        hint, name = hints[field.name], prefix + field.name
        if inner := next(filter(attrs.has, (hint, *typing.get_args(hint))), None):
            origin = getattr(typing.get_origin(hint), "__name__", "")
            name += ".NAME" if origin == "Mapping" else ""
            title = f"`[[{name}]]`" if origin == "tuple" else f"`[{name}]`"
            nested += settings_tables(inner, f"{name}.", f"### {title}")
            rows.append((f"`{field.name}`", title, "", docstring(written)))
        else:
            rows.append((f"`{field.name}`", toml_type(hint), default(field), docstring(written)))
    yield heading
    yield docstring(source(f"{kind.__module__}.{kind.__name__}"))
    yield table(("Key", "Type", "Default", "Meaning"), rows)
    yield from nested


def toml_type(hint: object) -> str:
    """Return a type in the words of someone who writes TOML."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return " or ".join(f"`{json.dumps(each)}`" for each in args)
    if origin in (typing.Union, types.UnionType):
        return " or ".join(toml_type(each) for each in args if each is not types.NoneType)
    if origin is tuple:
        return "list of strings" if args[0] is str else f"list of {toml_type(args[0])}"
    if origin is Mapping:
        return "table"
    return {str: "string", int: "integer", float: "number", bool: "boolean"}[hint]


def default(field: attrs.Attribute) -> str:
    value = field.default.factory() if isinstance(field.default, attrs.Factory) else field.default
    if value is attrs.NOTHING:
        return "required"
    return "not set" if value is None else f"`{json.dumps(value, default=dict)}`"


def cli() -> Blocks:
    root, commands = _parsers()
    for each in hookstead_checkpoint.register_cli_commands(Path(), hookstead_checkpoint.Settings()):
        each.add_arguments(add_command(commands, each.name, each.run))
    return helps(root)


def helps(parser: argparse.ArgumentParser) -> Blocks:
    yield f"{'#' * max(2, len(parser.prog.split()))} `{parser.prog}`"
    yield f"```text\n{parser.format_help()}```"
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                yield from helps(child)


def routes() -> Blocks:
    for path, methods in openapi.openapi()["paths"].items():
        for method, operation in methods.items():
            if operation.get("x-internal"):
                continue
            yield f"## `{method.upper()} {path}`"
            yield operation["description"] or ""
            scope = operation.get("x-scope")
            yield f"The token needs the scope `{scope}`." if scope else "No token is needed."
            if inputs := list(route_inputs(operation)):
                yield table(("Name", "In", "Type", "Required"), inputs)
            [(media_type, reply)] = operation["responses"]["200"]["content"].items()
            yield f"It returns `{shape_of(reply['schema'])}` as `{media_type}`."


def route_inputs(operation: dict) -> Iterator[tuple[str, ...]]:
    found = [(p["name"], p["in"], p["schema"], p["required"]) for p in operation["parameters"]]
    for body in operation.get("requestBody", {}).get("content", {}).values():
        fields, required = body["schema"].get("properties", {}), body["schema"].get("required", ())
        found += [(name, "body", each, name in required) for name, each in fields.items()]
        if not fields:
            found.append(("*", "body", body["schema"], operation["requestBody"]["required"]))
    for name, place, schema, is_required in found:
        yield f"`{name}`", place, f"`{shape_of(schema)}`", "yes" if is_required else ""


def shape_of(schema: dict) -> str:
    """Return a JSON Schema in a few words."""
    if "anyOf" in schema:
        return " | ".join(map(shape_of, schema["anyOf"]))
    if "items" in schema:
        return f"[{shape_of(schema['items'])}]"
    if "properties" in schema:
        return "{" + ", ".join(schema["properties"]) + "}"
    choices = " | ".join(map(json.dumps, schema.get("enum", ())))
    return choices or schema.get("format") or schema.get("type", "any")


def append(page: Path, blocks: Iterable[str]) -> None:
    page.write_text("\n\n".join([page.read_text(), *blocks]) + "\n")


def add_plugin_details() -> None:
    """End each plugin's page with its module's docstring, less the summary line."""
    for entry in first_party():
        if not (details := docstring(source(entry.module)).partition("\n\n")[2]):
            continue
        if entry.name.startswith("client-"):
            [adapter] = entry.load().register_clients()
            append(OUTPUT / "clients.md", [f"## Details of {adapter.title}", details])
        else:
            append(OUTPUT / "plugins" / f"{entry.name}.md", ["## Details", details])


def pages_in(nav: object) -> Iterator[str]:
    if isinstance(nav, str):
        yield nav
    else:
        for each in nav.values() if isinstance(nav, dict) else nav:
            yield from pages_in(each)


def nav_problems() -> list[str]:
    """Zensical checks links and anchors, but not the nav."""
    listed = set(pages_in(yaml.safe_load((ROOT / "mkdocs.yml").read_text())["nav"]))
    found = {page.relative_to(OUTPUT).as_posix() for page in OUTPUT.rglob("*.md")}
    unlisted = {page for page in found - listed if not page.startswith("examples/")}
    return [
        *(f"{page} is missing from the nav in mkdocs.yml." for page in sorted(unlisted)),
        *(f"{page} is in the nav, but does not exist." for page in sorted(listed - found)),
    ]


def main() -> None:
    source("hookstead_launcher")  # `hookstead.adapters` exports two of its functions.
    os.environ.update(COLUMNS="90", NO_COLOR="1")  # For argparse.
    shutil.rmtree(OUTPUT, ignore_errors=True)
    shutil.copytree(ROOT / "docs", OUTPUT, ignore=shutil.ignore_patterns(".*", "_site"))
    shutil.copy(Path(__file__).with_name("site.css"), OUTPUT)

    pages = {name: modules(paths) for name, paths in MODULES.items()}
    for generate in (cli, event_types, hookspecs, integrations, routes, settings):
        pages[generate.__name__.replace("_", "-")] = generate()
    for name, blocks in pages.items():
        append(OUTPUT / "reference" / f"{name}.md", blocks)
    add_plugin_details()

    if problems := [*(f"{path} needs a docstring." for path in UNDOCUMENTED), *nav_problems()]:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
