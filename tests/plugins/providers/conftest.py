import pytest

import hookstead_anthropic
import hookstead_openai
from support.providers import ModelServer

PLUGINS = {"openai": hookstead_openai, "anthropic": hookstead_anthropic}


@pytest.fixture(params=["openai", "responses", "anthropic"])
def provider(request):
    """A plugin's name; or `responses`, for `openai` on that API."""
    return request.param


@pytest.fixture
def plugin(provider):
    return "openai" if provider == "responses" else provider


@pytest.fixture
def table(provider):
    """The settings that select the API."""
    return {"api": "responses"} if provider == "responses" else {}


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        for name, value in server.environ.items():
            monkeypatch.setenv(name, value)
        for name in ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between tries, noted in place of being waited."""
    pauses = []

    async def note(seconds):
        pauses.append(seconds)

    monkeypatch.setattr("hookstead.providers._retries.sleep", note)
    return pauses


@pytest.fixture
async def connect(plugin, table, server):
    """Returns a function that makes a model, and queues replies for it on the server."""
    models = []

    def connect(*replies, name="tiny", **settings):
        server.replies += replies
        module = PLUGINS[plugin]
        models.append(module.register_models(module.Settings(**table | settings))[plugin](name))
        return models[-1]

    yield connect
    for model in models:
        await model.aclose()
