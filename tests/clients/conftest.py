import pytest
from harness import CLIENTS, ScriptedModel

from support.users import User


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(params=CLIENTS, ids=lambda client: client.name)
def client(request, tmp_path, model):
    return request.param(tmp_path / "client", model)


@pytest.fixture
def user(client):
    with User(client.env, client.project) as user:
        yield user


@pytest.fixture
def governed(client, user):
    """The house rules, in a client that hookstead is installed in."""
    user.adopt_house_rules()
    user.run("install", client.name)
