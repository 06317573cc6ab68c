"""`nox` runs lint, types and tests, and needs only Python. Run the others with `nox -s NAME`."""

import os
import shutil
import subprocess
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "types", "tests"]
nox.options.default_venv_backend = "uv|virtualenv"

PROJECT = nox.project.load_toml("pyproject.toml")
CLIENTS = (
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.3",
    "opencode-ai@1.19.5",
    "@google/gemini-cli@0.72.0",
    "@qwen-code/qwen-code@0.24.4",
    "@github/copilot@1.0.102",
    "@earendil-works/pi-coding-agent@1.10.0",
    # For OpenCode plugins in TypeScript, on a Node that cannot strip types itself.
    "esbuild@0.28.2",
    "typescript@5.9.3",
    # For the arguments of OpenCode plugins' tools, at the version that OpenCode installs.
    "zod@4.1.8",
)
# Many tests wait for processes, so it pays to have more workers than cores.
IN_PARALLEL = ("-n", str(min((os.cpu_count() or 1) + 1, 8)), "--dist", "loadfile")
ZSTD_TEST = "tests/cli/test_replay_history.py::test_early_archived_and_compressed_rollouts_are_read"
NEWEST_TESTS = (
    ZSTD_TEST,
    "tests/cli/test_plugin_commands.py::test_a_failure_is_one_line",  # argparse
    "tests/daemon/test_client.py",  # asyncio, in a real daemon
    "tests/hooks/test_annotations.py",
    "tests/hooks/test_failures.py",  # threads and timeouts
    "tests/hooks/test_ownership.py",
    "tests/hooks/test_tools.py",
    "tests/runtime/test_host.py",
)
LOWEST_TESTS = (
    ZSTD_TEST,
    "tests/cli/test_plugins.py::test_enable_and_disable_keep_the_rest_of_the_config",  # tomlkit
    "tests/cluster/test_behaviour.py::test_an_effect_runs_beside_a_turn",  # psycopg, temporalio
    "tests/cluster/test_pooler.py::test_session_mode_works_with_no_connection_to_spare",
    "tests/daemon/test_access.py",  # starlette, uvicorn
    "tests/daemon/test_client.py",  # httpx, websockets
    "tests/daemon/test_operation.py",  # opentelemetry, prometheus-client, structlog
    "tests/hooks/test_annotations.py",  # attrs, cattrs
    "tests/hooks/test_tools.py",  # cattrs
    "tests/hooks/test_traps.py",  # pluggy
    "tests/plugins/test_env.py",  # python-dotenv
    "tests/plugins/test_mcp.py::test_hooks_judge_the_calls",  # mcp
    "tests/plugins/test_mcp_tools.py::test_a_schema_that_cannot_fit_says_why",  # jsonschema
    "tests/plugins/test_tools_search.py",  # pathspec
    "tests/stores/test_journal.py",  # orjson
    "tests/values/test_commands.py",  # tree-sitter, tree-sitter-bash
)


def install(session: nox.Session, *packages: str, group: str = "test") -> None:
    # pip compiles what it installs. Without this, each process that a test starts would have to.
    session.env["UV_COMPILE_BYTECODE"] = "1"
    session.install(*packages, *nox.project.dependency_groups(PROJECT, group))


def pytest(session: nox.Session, *defaults: str) -> None:
    session.run("pytest", *(session.posargs or defaults))


@nox.session
def lint(session: nox.Session) -> None:
    """Check all code with ruff."""
    install(session, group="lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")


@nox.session
def types(session: nox.Session) -> None:
    """Check the source with strict mypy."""
    install(session, ".[cluster,mcp,otel]", group="types")
    session.run("mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the default suite on the installed package."""
    install(session, ".[mcp,otel]")
    pytest(session, "-q", *IN_PARALLEL)


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual and its generated reference in build/site. A broken link fails it."""
    install(session, "-e", ".[mcp]", group="docs")
    session.run("python", "docs/_site/build.py")
    session.run("zensical", "build", "--strict", "--clean")
    session.log("Open build/site/index.html. Its search works only if a web server serves it.")


@nox.session
def cli(session: nox.Session) -> None:
    """Test the command line. Nearly every test starts real processes."""
    install(session, ".[mcp,otel]")
    pytest(session, "-q", *IN_PARALLEL, "tests/cli")


@nox.session(python=["3.11", "3.12", "3.13", "3.14"])
def pythons(session: nox.Session) -> None:
    """Run the default suite and the command line's on each supported Python."""
    tests(session)
    cli(session)


@nox.session(python="3.14")
def newest(session: nox.Session) -> None:
    """Run the tests that depend most on Python's version, on the newest one."""
    # These read annotations, so their minimum versions must suit the newest Python too.
    readers = ("attrs>=", "cattrs>=", "pluggy>=")
    bounds = [each for each in PROJECT["project"]["dependencies"] if each.startswith(readers)]
    install(session, ".[mcp,otel]", *(each.replace(">=", "==") for each in bounds))
    pytest(session, "-q", "-n", "3", *NEWEST_TESTS)


@nox.session(python="3.11", venv_backend="uv")
def lowest(session: nox.Session) -> None:
    """Test each dependency at its declared minimum. Needs uv, and the servers of `cluster`."""
    session.install("--compile-bytecode", "--resolution=lowest-direct", ".[cluster,mcp,otel]")
    install(session)  # The test tools stay current, and leave those versions as they are.
    pytest(session, "-q", "-n", "3", "--dist", "loadfile", *LOWEST_TESTS)


@nox.session
def faults(session: nox.Session) -> None:
    """Freeze and crash real daemons, and change or delete their files. Needs Linux and git."""
    install(session, ".[mcp]")
    pytest(session, "-q", "-n", "3", "tests/faults")


@nox.session
def api(session: nox.Session) -> None:
    """Check the daemon against its OpenAPI document."""
    install(session, ".", "schemathesis>=4")
    pytest(session, "-q", "tests/api")


@nox.session
def browser(session: nox.Session) -> None:
    """Test the dashboard. Needs Chromium on the PATH."""
    install(session, ".", "playwright>=1.50")
    pytest(session, "-q", "-n", "2", "tests/browser")


@nox.session
def clients(session: nox.Session) -> None:
    """Test with the real coding clients. Needs Node 22.19 or later, npm, tmux and ps."""
    install(session, ".[mcp]", "ruff")
    folder = Path(session.cache_dir, "clients").absolute()
    session.run("npm", "install", "--silent", "--prefix", str(folder), *CLIENTS, external=True)
    session.run(
        *_loopback_only(),
        str(Path(session.bin, "pytest")),
        *(session.posargs or ("-q", "-n", "2", "tests/clients")),
        env={"HOOKSTEAD_TEST_CLIENTS": str(folder / "node_modules" / ".bin")},
        external=True,
    )


def _loopback_only() -> list[str]:
    """Where Linux allows it, cut the clients off from every address but the scripted model's."""
    wrapper = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    works = shutil.which("unshare") and subprocess.run([*wrapper, "true"]).returncode == 0
    return wrapper if works else []


@nox.session
def frameworks(session: nox.Session) -> None:
    """Test with the real agent frameworks, all in one environment with the mcp extra."""
    install(session, ".[mcp]", *nox.project.dependency_groups(PROJECT, "frameworks"))
    pytest(session, "-q", "-n", "2", "tests/frameworks")


@nox.session
def cluster(session: nox.Session) -> None:
    """Test two daemons on PostgreSQL and Temporal. Needs both servers' programs and PgBouncer."""
    install(session, ".[cluster]")
    session.env["HOOKSTEAD_TEST_STORE"] = "postgresql"
    pytest(session, "-q", "tests/cluster", "tests/stores")


@nox.session(name="install")
def installs(session: nox.Session) -> None:
    """Add plugins and a client, and upgrade, with real pip, uv and pipx. Needs the git history."""
    install(session, ".", "pip>=23", "pipx", "uv")
    # A module's first test also waits for its virtual environments.
    pytest(session, "-q", "--timeout=300", "tests/install")


@nox.session(venv_backend="virtualenv")
def model(session: nox.Session) -> None:
    """Run a small real model behind a real OpenAI-compatible server. It downloads 270 MB."""
    install(session, ".", "torch==2.13.0", "transformers[serving]>=5.27")
    pytest(session, "-q", "tests/model")


@nox.session
def bench(session: nox.Session) -> None:
    """Measure against the targets and the peers. It fails where a target is missed."""
    install(
        session,
        ".[cluster]",
        "uv",
        "playwright>=1.50",
        *nox.project.dependency_groups(PROJECT, "frameworks"),
    )
    session.run("python", "-m", "benchmarks", *session.posargs, env={"PYTHONPATH": "tests"})
