"""Recorded payloads with one field lost or spoilt, or with their bytes cut short."""

import json

import pytest

from support import payloads
from support.fuzzing import capped, rounds, seeded
from support.payloads import RECORDED, check_accepted, denial, recorded

JUNK = [None, True, 0, -1.5, "", " ", "\0", "\ud800", "../..", "x" * 5000, [], [[]], [1], {}]
JUNK += [{"type": 1}]
GONE = object()
SWOLLEN = [b"[" * depth + b"]" * depth for depth in (150, 900, 100_000)]
SWOLLEN += [b"9" * 4000, b"9" * 100_000, b"1e999", b'"%b"' % (b"a/" * 100_000)]


@pytest.fixture(autouse=True)
def cap(resident):
    log = resident.home / "daemon.log"
    before = log.read_text().count("hook call crashed")
    with capped(resident.daemon["pid"]):
        yield
    assert log.read_text().count("hook call crashed") == before


def places(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(item, (*path, key))


def spoilt(payload, place, junk):
    holder = payload = json.loads(json.dumps(payload))
    for key in place[:-1]:
        holder = holder[key]
    if isinstance(junk, bytes):  # JSON that Python could not write.
        holder[place[-1]] = "SWOLLEN"
        return json.dumps(payload).encode().replace(b'"SWOLLEN"', junk)
    if junk is GONE:
        del holder[place[-1]]
    else:
        holder[place[-1]] = junk
    return json.dumps(payload).encode()


def test_every_reply_is_one_that_the_client_accepts(talk, client):
    dice = seeded(client)
    for _ in rounds(250):
        payload = recorded(client, dice.choice(list(RECORDED[client])))
        place = dice.choice([p for p in places(payload) if p[0] not in ("hook", "hook_event_name")])

        reply = talk.send_bytes(spoilt(payload, place, dice.choice([*JUNK, *SWOLLEN, GONE])))

        check_accepted(client, payloads.event_of(payload), reply)


def test_a_swollen_field_of_a_result_is_no_crash(talk, client):
    payload = recorded(client, "post-tool-shell")
    for key in payload.keys() & {"cwd", "directory", "tool_response", "output"}:
        for junk in SWOLLEN:
            reply = talk.send_bytes(spoilt(payload, (key,), junk))

            check_accepted(client, payloads.event_of(payload), reply)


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
