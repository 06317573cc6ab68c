"""Imports run one way, plugins use only the public API, and importing the package is light."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import hookstead

ROOT = Path(__file__).parent.parent

MAY_IMPORT = {
    "shell": {"shell"},
    "values": {"shell", "values"},
    "hooks": {"values", "hooks"},
    "authoring": {"values", "hooks", "authoring"},
    "plugins": {"values", "hooks", "authoring", "plugins"},
    "engine": {"values", "engine"},
    "stores": {"values", "stores"},
    "runtime": {"shell", "values", "hooks", "authoring", "plugins", "engine", "stores", "runtime"},
}
LAYERS = {f"_{layer}": layer for layer in MAY_IMPORT} | dict.fromkeys(
    ("events", "files", "proxies"), "values"
)
PUBLIC_MODULES = {
    "adapters",
    "client",
    "events",
    "files",
    "integrations",
    "process",
    "providers",
    "proxies",
    "shell",
    "testing",
}

# All that the engine may use from outside: none of it does I/O or reads a clock.
PURE = {
    "attrs",
    "bisect",
    "collections",
    "functools",
    "hashlib",
    "heapq",
    "itertools",
    "json",
    "re",
    "typing",
}


def running(node):
    """Yield the nodes under this one, but for those that only a type checker reads."""
    checking = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if checking else ast.iter_child_nodes(node):
        yield child
        yield from running(child)


def type_checked(tree):
    """Yield the nodes that only a type checker reads."""
    run = set(running(tree))
    return (node for node in ast.walk(tree) if node not in run)


def packages_in(folder):
    return {path.stem for path in (ROOT / folder).iterdir()}


def is_public(name):
    """Whether a name under `hookstead` is a public module, or in the `__all__` of one."""
    match name[1:]:
        case []:
            return True
        case [first]:
            return first in {*PUBLIC_MODULES, *hookstead.__all__}
        case [module, member] if module in PUBLIC_MODULES:
            found = importlib.import_module(f"hookstead.{module}")
            return member in getattr(found, "__all__", vars(found)) and not member.startswith("_")
    return False


def imports(folder, walk=running):
    """Yield the parts of each module's name, with those of each name that it imports."""
    paths = sorted((ROOT / folder).rglob("*.py"))
    assert paths
    for path in paths:
        module = path.relative_to(ROOT / folder).with_suffix("").parts
        for node in walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                base = importlib.util.resolve_name(relative, ".".join(module[:-1]))
                yield from ((module, [*base.split("."), alias.name]) for alias in node.names)


def layer_of(name):
    """Whatever is in no inner layer is an edge, the package's own surface included."""
    return LAYERS.get(name[1], "edge") if len(name) > 1 else "edge"


def shown(pairs):
    return [f"{'.'.join(module)} imports {'.'.join(name)}" for module, name in pairs]


@pytest.fixture(scope="module")
def host_imports():
    return list(imports("host"))


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(host_imports, layer):
    inner = [
        (m, name) for m, name in host_imports if layer_of(m) == layer and name[0] == "hookstead"
    ]
    assert inner
    assert shown((m, name) for m, name in inner if layer_of(name) not in MAY_IMPORT[layer]) == []


def test_the_engine_has_no_io_and_no_clock(host_imports):
    engine = [(module, name) for module, name in host_imports if layer_of(module) == "engine"]
    assert shown((m, name) for m, name in engine if name[0] not in {"hookstead", *PURE}) == []


def test_the_host_imports_no_plugin(host_imports):
    plugins = packages_in("plugins")
    assert shown((module, name) for module, name in host_imports if name[0] in plugins) == []


def test_a_plugin_imports_only_the_public_api_and_its_own_package():
    ours = packages_in("host") | packages_in("plugins")

    def is_private(module, name):
        if name[0] == "hookstead":
            return not is_public(name)
        return name[0] in ours - {module[0]}

    assert shown(pair for pair in imports("plugins", ast.walk) if is_private(*pair)) == []


def test_an_integration_imports_only_the_public_api_and_its_own_package(host_imports):
    ours = [(m, name) for m, name in host_imports if m[1:2] == ("integrations",)]
    outer = [(m, n) for m, n in ours if n[0].startswith("hookstead") and n[1:2] != ["integrations"]]
    assert outer
    assert shown((m, name) for m, name in outer if not is_public(name)) == []


def test_the_host_hides_no_import_of_its_own_behind_type_checking():
    lazy_exports = {("hookstead", "__init__"), ("hookstead", "providers", "__init__")}
    ours = packages_in("host") | packages_in("plugins")

    hidden = [(module, name) for module, name in imports("host", type_checked) if name[0] in ours]

    assert {module for module, _ in hidden} >= lazy_exports
    assert shown((module, name) for module, name in hidden if module not in lazy_exports) == []


def test_importing_the_package_loads_nothing_heavy():
    program = """
import sys, attrs, cattrs, pluggy, structlog
before = set(sys.modules)
import hookstead
print(*set(sys.modules) - before)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    packages = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names
    assert packages <= {"hookstead", "hookstead_launcher", "attr", "cattrs", "pluggy", "structlog"}

    edges = ("hookstead._cli", "hookstead._daemon", "hookstead._clients", "hookstead.testing")
    assert [name for name in loaded if name.startswith(edges)] == []
