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
    "values": {"values"},
    "hooks": {"values", "hooks"},
    "authoring": {"values", "hooks", "authoring"},
    "plugins": {"values", "hooks", "authoring", "plugins"},
    "engine": {"values", "engine"},
    "stores": {"values", "stores"},
    "runtime": {"values", "hooks", "authoring", "plugins", "engine", "stores", "runtime"},
}
LAYERS = {f"_{layer}": layer for layer in MAY_IMPORT} | {"events": "values", "files": "values"}
PUBLIC = {
    "adapters",
    "files",
    "process",
    "providers",
    "events",
    "testing",
    "client",
    *hookstead.__all__,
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
    plugins = {path.name for path in (ROOT / "plugins").iterdir()}
    assert shown((module, name) for module, name in host_imports if name[0] in plugins) == []


def test_plugins_import_only_the_public_api_and_their_shared_packages():
    def is_private(module, name):
        if name[0] == "hookstead":
            return len(name) > 1 and name[1] not in PUBLIC
        return name[0].startswith("hookstead_") and name[0] != module[0]

    assert shown(pair for pair in imports("plugins", ast.walk) if is_private(*pair)) == []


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
