import json

import pytest

from hookstead_launcher import exchange
from support.daemon import eventually
from support.payloads import CLIENTS, check_accepted, event_of
from support.users import User, seen


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def user(tmp_path):
    with User.under(tmp_path) as user:
        yield user


@pytest.fixture(scope="package")
def resident(tmp_path_factory):
    """A user whose daemon, with the house rules, stays up for all these tests."""
    with User.under(tmp_path_factory.mktemp("resident")) as user:
        user.adopt_house_rules()
        user.configure("ask_timeout = 0.05\n[plugins.house_rules]\ntimeout = 2\n")
        user.run("dashboard", "--no-browser")
        yield user


class Conversation:
    """Sends payloads to the resident's daemon, in a session of its own."""

    def __init__(self, user, client, id):
        self.user, self.client, self.id = user, client, id

    def send(self, payload):
        """Return the reply, which must be one that the client accepts."""
        payload = json.loads(json.dumps(payload))
        if self.client != "opencode":
            payload["session_id"] = self.id
        elif payload["hook"] == "event":
            payload["input"]["event"]["properties"]["sessionID"] = self.id
        else:
            payload["input"]["sessionID"] = self.id
        reply = self.send_bytes(json.dumps(payload).encode())
        check_accepted(self.client, event_of(payload), reply)
        return reply

    def send_bytes(self, payload):
        answer = exchange(self.client, str(self.user.home), payload, {}).decode()
        return json.loads(answer) if answer.startswith("{") else answer

    def seen(self, point):
        """Wait for the house rules to be called at a point, and return what they were shown."""

        def notes():
            return [n for n in seen(self.user.home, point) if n["session"].startswith(self.id)]

        return eventually(notes, 10)


@pytest.fixture
def talk(resident, client, tmp_path_factory):
    return Conversation(resident, client, f"{tmp_path_factory.mktemp('session').name}.")
