"""What a caller sees is the same on both schedulers.

In the cluster `here` and `there` are two nodes. On the embedded default they are the one daemon.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.daemon import eventually
from support.deployment import REMOTE, Deployment


@pytest.fixture(scope="module", params=["embedded", "cluster"])
def site(request, tmp_path_factory):
    shared = []
    if request.param == "cluster":
        postgresql, temporal = map(request.getfixturevalue, ["postgresql", "temporal"])
        shared = [postgresql.new_database(), temporal.address]
    with Deployment(tmp_path_factory.mktemp("site"), *shared, lease=15) as deployment:
        deployment.start(2 if shared else 1)
        deployment.add_executor(deployment.nodes[0])
        yield deployment


@pytest.fixture
def here(site):
    return site.nodes[0]


@pytest.fixture
def there(site):
    return site.nodes[-1]


def until_idle(events):
    heard = [next(events)]
    while heard[-1]["type"] != "session.idle":
        heard.append(next(events))
    return heard


def test_a_thread_made_here_runs_there_and_is_read_here(site, here, there):
    thread = here.new_thread()
    ending = here.ending(thread, there.send(thread, "record a1; record banned; record a2"))
    assert ending["text"] == "Did record a1; record banned; record a2"
    assert here.results(thread) == there.results(thread) == ["success", "denied", "success"]
    assert [site.count(entry) for entry in ("a1", "banned", "a2")] == [1, 0, 1]


def test_messages_that_arrive_in_a_turn_wait_and_keep_their_order(site, here, there):
    thread = here.new_thread()
    here.send(thread, "hold b0")
    site.maker_of("b0")
    turns = [node.send(thread, f"record b{n}") for n, node in enumerate([there, here] * 2, 1)]
    assert site.count("b1") == 0
    site.release("b0")
    assert {there.ending(thread, turn)["status"] for turn in turns} == {"completed"}
    made = [entry for entry, _ in site.ledger() if entry.startswith("b")]
    assert made == ["b0", "b1", "b2", "b3", "b4"]


def test_a_message_sent_everywhere_at_once_with_one_key_is_one_turn(site, here, there):
    thread = here.new_thread()

    def send(node):
        return node.send(thread, "record c", idempotencyKey="once")

    with ThreadPoolExecutor(6) as pool:
        (turn,) = set(pool.map(send, [here, there] * 3))
    here.ending(thread, turn)
    there.run(thread, "record c-last")
    assert [m["content"] for m in here.messages(thread, "user")] == ["record c", "record c-last"]


def test_listeners_everywhere_hear_the_journal_in_its_order(here, there):
    thread = here.new_thread()
    with here.listen(thread) as near, there.listen(thread) as far:
        here.send(thread, "record d1; record d2")
        heard = [until_idle(near), until_idle(far)]
    for events in heard:
        stored = [event for event in events if "cursor" in event]
        assert stored == here.events(thread)[1:][: len(stored)]
        assert [e["result"] for e in stored if e["type"] == "tool.ended"] == ["d1", "d2"]


def test_streamed_text_reaches_listeners_everywhere(site, here, there):
    thread = here.new_thread()
    with here.listen(thread) as near, there.listen(thread) as far:
        here.send(thread, "muse m")
        for events in (near, far):
            assert next(e["delta"] for e in events if e["type"] == "message.part.updated") == "m"
    site.release("m")


def test_a_cursor_from_here_goes_on_there(here, there):
    thread = here.new_thread()
    here.run(thread, "record e")
    events = here.events(thread)
    with there.listen(thread, f"?cursor={events[3]['cursor']}") as rest:
        assert [next(rest) for _ in events[4:]] == events[4:]


@pytest.mark.parametrize(("approved", "result"), [(True, "success"), (False, "denied")])
def test_a_call_asked_about_here_is_answered_there(site, here, there, approved, result):
    thread, entry = here.new_thread(), f"risky-{result}"
    turn = here.send(thread, f"record {entry}")
    approval = there.approval(thread)
    assert site.count(entry) == 0
    there.post(f"/approvals/{approval['id']}", approved=approved)
    assert here.ending(thread, turn)["status"] == "completed"
    assert (here.results(thread), site.count(entry)) == ([result], int(approved))
    assert here.http.post(f"/approvals/{approval['id']}", json={"approved": True}).is_client_error


def test_a_turn_is_cancelled_from_a_node_that_does_not_run_it(site, here, there):
    thread = here.new_thread()
    turn = here.send(thread, "hold f1; record f2")
    bystander = there if site.maker_of("f1") is here else here
    assert bystander.post(f"/threads/{thread}/cancel") == {"done": True}
    assert bystander.ending(thread, turn)["status"] == "stopped"
    assert bystander.run(thread, "record f3")["status"] == "completed"
    assert site.count("f2") == 0


def test_an_effect_runs_once_when_it_is_due_unless_it_is_cancelled(site, here, there):
    thread = here.new_thread()
    effects, start = f"/threads/{thread}/effects", time.time()
    unwanted = here.post(effects, name="record", args={"entry": "g1"}, delayMs=3_600_000)
    here.post(effects, name="record", args={"entry": "g2"}, delayMs=500)
    there.http.delete(f"{effects}/{unwanted['id']}").raise_for_status()
    eventually(lambda: not there.get(effects))

    times = {e["status"]: e["timestamp"] for e in there.events(thread, "effect.updated")}
    assert times.keys() == {"scheduled", "cancelled", "started", "success"}
    assert times["started"] >= start + 0.5
    assert (site.count("g1"), site.count("g2")) == (0, 1)


def test_an_effect_runs_beside_a_turn(site, here, there):
    thread = here.new_thread()
    turn = here.send(thread, "hold h1")
    bystander = there if site.maker_of("h1") is here else here
    bystander.post(f"/threads/{thread}/effects", name="record", args={"entry": "h2"})
    site.maker_of("h2")
    site.release("h1")
    here.ending(thread, turn)
    assert (here.results(thread), site.count("h2")) == (["success"], 1)


def test_an_executor_connected_here_serves_a_thread_used_there(site, there):
    thread = there.new_thread(REMOTE)
    turn = there.send(thread, "record i; record banned; record risky-i")
    there.post(f"/approvals/{there.approval(thread)['id']}", approved=True)
    assert there.ending(thread, turn)["status"] == "completed"
    assert there.results(thread) == ["success", "denied", "success"]
    assert site.maker_of("i") is site.maker_of("risky-i") is site.executors[0]


def test_a_thread_deleted_there_is_gone_here(here, there):
    thread = here.new_thread()
    here.run(thread, "record j")
    eventually(lambda: there.http.delete(f"/threads/{thread}").is_success)
    answer = here.http.post(f"/threads/{thread}/messages", json={"content": "record k"})
    assert answer.status_code == 404
