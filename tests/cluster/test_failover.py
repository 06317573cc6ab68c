"""Nodes and executors that die, stall or leave, and servers that restart."""

import signal

from support.daemon import eventually
from support.deployment import REMOTE, Deployment, paused
from support.servers import PASSWORD, PostgreSQL, Temporal


def test_a_killed_nodes_turn_mail_and_timer_go_to_the_other(cluster):
    first, _ = cluster.start(2)
    thread = first.new_thread()
    first.send(thread, "record a; hold b; record c")
    victim = cluster.maker_of("b")
    survivor = cluster.other_than(victim)
    queued = survivor.send(thread, "record d")
    victim.post(f"/threads/{thread}/effects", name="record", args={"entry": "e"}, delayMs=1000)
    victim.kill()

    assert survivor.ending(thread, queued)["status"] == "completed"
    assert survivor.results(thread) == ["success", "uncertain", "success", "success"]
    assert cluster.maker_of("e") is survivor
    assert sorted(entry for entry, _ in cluster.ledger()) == ["a", "b", "c", "d", "e"]


def test_a_paused_node_loses_its_thread_and_cannot_write_when_it_goes_on(cluster):
    first, _ = cluster.start(2)
    thread = first.new_thread()
    turn = first.send(thread, "hold a; record b")
    sleeper = cluster.maker_of("a")
    survivor = cluster.other_than(sleeper)
    with paused(sleeper):
        assert survivor.ending(thread, turn)["status"] == "completed"
        assert survivor.run(thread, "record c")["status"] == "completed"
        cluster.release("a")

    eventually(lambda: sleeper.get("/status")["running"] == 0)
    assert sleeper.run(thread, "record d")["status"] == "completed"
    assert sleeper.results(thread) == ["uncertain", "success", "success", "success"]
    assert [entry for entry, _ in cluster.ledger()] == ["a", "b", "c", "d"]


def test_a_node_that_is_stopped_ends_its_turn_and_hands_on_the_next(cluster):
    first, _ = cluster.start(2)
    thread = first.new_thread()
    first.send(thread, "hold a")
    leaver = cluster.maker_of("a")
    stayer = cluster.other_than(leaver)
    queued = leaver.send(thread, "record b")
    leaver.process.send_signal(signal.SIGTERM)
    eventually(lambda: "draining" in leaver.log.read_text())
    cluster.release("a")

    assert stayer.ending(thread, queued)["status"] == "completed"
    assert (stayer.results(thread), cluster.maker_of("b")) == (["success", "success"], stayer)
    assert leaver.process.wait(30) == 0


def test_a_turn_follows_its_agent_to_an_executor_on_another_node(cluster):
    here, there = cluster.start(2)
    first = cluster.add_executor(here)
    thread = there.new_thread(REMOTE)
    turn = there.send(thread, "hold a; record b")
    cluster.maker_of("a")
    first.kill()
    second = cluster.add_executor(there)

    assert here.ending(thread, turn)["status"] == "completed"
    assert (here.results(thread), cluster.count("a")) == (["uncertain", "success"], 1)
    assert cluster.maker_of("b") is second


def test_while_the_database_is_down_nothing_is_acknowledged(tmp_path, temporal):
    with (
        PostgreSQL() as server,
        Deployment(tmp_path, server.new_database(), temporal.address) as cluster,
    ):
        (node,) = cluster.start()
        idle, busy = node.new_thread(), node.new_thread()
        turn = node.send(busy, "hold a; record b")
        cluster.maker_of("a")
        server.crash()
        answers = [
            node.http.post("/threads", json={"agent": "clerk"}),
            node.http.post(f"/threads/{idle}/messages", json={"content": "record refused"}),
            node.http.post(f"/threads/{busy}/messages", json={"content": "record refused"}),
            node.http.get(f"/threads/{idle}/messages"),
        ]
        for answer in answers:
            assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
            assert f"PostgreSQL at 127.0.0.1:{server.port}" in answer.text
            assert PASSWORD not in answer.text

        server.start()
        cluster.release("a")
        assert node.ending(busy, turn)["status"] == "completed"
        assert node.run(idle, "record c")["status"] == "completed"
        assert [entry for entry, _ in cluster.ledger()] == ["a", "b", "c"]
        assert PASSWORD not in node.log.read_text()


def test_while_the_engine_is_down_turns_go_on_and_new_work_waits(tmp_path, postgresql):
    with (
        Temporal() as engine,
        Deployment(tmp_path, postgresql.new_database(), engine.address) as cluster,
    ):
        here, there = cluster.start(2)
        busy, idle, remote = here.new_thread(), here.new_thread(), "remote"
        running = here.send(busy, "hold a")
        cluster.maker_of("a")
        engine.crash()
        waiting = there.send(idle, "record b")
        cluster.add_executor(there)
        here.post("/threads", agent=REMOTE, id=remote)
        joined = here.send(remote, "record c")
        eventually(lambda: "Temporal gave no work" in there.log.read_text(), 60)

        engine.start()
        assert here.ending(idle, waiting)["status"] == "completed"
        assert here.ending(remote, joined)["status"] == "completed"
        cluster.release("a")
        here.ending(busy, running)
        assert here.results(busy) == ["success"]
