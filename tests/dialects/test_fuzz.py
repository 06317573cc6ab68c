"""Recorded payloads with one field lost or spoilt, or with their bytes cut short."""

import json
import random

from support import payloads
from support.payloads import RECORDED, check_accepted, denial, recorded

JUNK = [None, True, 0, -1.5, "", " ", "\0", "\ud800", "../..", "x" * 5000, [], [[]], [1], {}]
JUNK += [{"type": 1}]
GONE = object()


def places(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(item, (*path, key))


def spoilt(payload, place, junk):
    holder = payload = json.loads(json.dumps(payload))
    for key in place[:-1]:
        holder = holder[key]
    if junk is GONE:
        del holder[place[-1]]
    else:
        holder[place[-1]] = junk
    return json.dumps(payload).encode()


def test_every_reply_is_one_that_the_client_accepts(talk, client):
    dice = random.Random(client)
    for _ in range(250):
        payload = recorded(client, dice.choice(list(RECORDED[client])))
        place = dice.choice([p for p in places(payload) if p[0] not in ("hook", "hook_event_name")])

        reply = talk.send_bytes(spoilt(payload, place, dice.choice([*JUNK, GONE])))

        check_accepted(client, payloads.event_of(payload), reply)
    assert "hook call crashed" not in (talk.user.home / "daemon.log").read_text()


def test_a_forbidden_call_is_never_let_through(talk, client):
    payload = payloads.shell(client, "touch forbidden")
    for place in places(payload):
        # Any other text in these makes it another call, or no call.
        is_essential = place[-1] in ("hook", "hook_event_name", "tool", "tool_name", "command")
        for junk in [*JUNK, GONE]:
            if not (is_essential and isinstance(junk, str)):
                assert denial(talk.send_bytes(spoilt(payload, place, junk))), (place, junk)

    whole = json.dumps(payload).encode()
    for end in range(0, len(whole), 7):
        assert denial(talk.send_bytes(whole[:end])), end
