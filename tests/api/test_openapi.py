"""The daemon does what its OpenAPI document says, whatever schemathesis sends it."""

import json
import subprocess
import sys

import pytest

from support.daemon import Daemon, eventually

# Nothing here can run a command, touch a file or reach a provider.
CONFIG = """
model = "inert:x"

[daemon]
rate_limit = 100000

[plugins]
anthropic.enabled = false
openai.enabled = false
scripted.enabled = false
tools.enabled = false
"""
PLUGIN = '''
from hookstead import Ask, Model, ModelReply, ToolCall, capability, hookimpl, tool

@tool
def nothing() -> str:
    """Do nothing."""
    return "nothing"

class Inert(Model):
    async def complete(self, request):
        asks = request.messages[-1].content == "ask"
        return ModelReply("Yes.", [ToolCall("", "nothing")] * asks)

@hookimpl
def register_models():
    return {"inert": lambda name: Inert()}

@hookimpl
def register_capabilities():
    return [capability("idle", tools=[nothing], before={"tool.execute": lambda: Ask("Sure?")})]

@hookimpl
def register_effects():
    return [nothing]

@hookimpl
def register_endpoints():
    return [nothing]
'''

# A body can fit its schema and still name a model or a folder that does not exist.
SETTINGS = """
[checks]
positive_data_acceptance.expected-statuses = ["2xx", "400", "404", "409"]
"""
REAL_IDS = """
[[operations]]
include-path-regex = "^/threads/.id./"
parameters = { "path.id" = "known", "path.name" = "nothing" }

[[operations]]
include-path-regex = "^/agents/"
parameters = { "path.id" = "default" }
"""


@pytest.fixture
def daemon(home, project):
    (home / "plugins").mkdir(parents=True)
    (home / "config.toml").write_text(CONFIG)
    (home / "plugins" / "inert.py").write_text(PLUGIN)
    with Daemon(home, cwd=project) as daemon:
        for thread, content in (("known", "hello"), ("waiting", "ask")):
            daemon.http.post("/threads", json={"id": thread}).raise_for_status()
            daemon.http.post(f"/threads/{thread}/messages", json={"content": content})
        eventually(lambda: daemon.http.get("/approvals").json())

        capabilities = daemon.http.get("/agents/default/manifest").json()["capabilities"]
        assert [tool["name"] for each in capabilities for tool in each["tools"]] == ["nothing"]
        yield daemon


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ("", ["--phases=fuzzing"]),
        (REAL_IDS, ["--phases=coverage"]),
        (REAL_IDS, ["--phases=fuzzing", "--include-path-regex=^/(threads|agents)/.id./"]),
    ],
    ids=["any ids", "boundaries", "real ids"],
)
def test_the_routes_match_the_document(daemon, project, settings, options):
    (project / "schemathesis.toml").write_text(SETTINGS + settings)
    arguments = [
        *("run", f"{daemon.url}/openapi.json", f"--header=Authorization: Bearer {daemon.token}"),
        *("--checks=all", "--seed=1", "--max-examples=10", "--generation-database=none"),
        *("--max-redirects=0", "--no-shrink", "--no-color", "--suppress-health-check=all"),
    ]
    done = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", *arguments, *options],
        env=daemon.env | {"NO_PROXY": "127.0.0.1"},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    lines = [json.loads(line) for line in daemon.log.read_text().splitlines()]
    assert [line for line in lines if "exception" in line] == []
