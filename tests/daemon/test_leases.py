"""Executors that die, stall or change."""

import json
import signal

from support.daemon import eventually
from support.rig import Rig, order


def results(daemon, thread):
    return [event["status"] for event in daemon.events(thread, "tool.ended")]


def test_after_a_kill_hooks_and_idempotent_tools_run_again_and_other_tools_never(
    daemon, start_executor, new_gate
):
    first = start_executor(daemon).joined()
    hook, tool, safe = (daemon.thread(first.agent) for _ in range(3))
    gates = {thread: new_gate() for thread in (hook, tool, safe)}
    turns = {
        hook: daemon.send(hook, "hello", info={"gate": gates[hook].path}),
        tool: daemon.send(tool, order("charge", gate=gates[tool].path)),
        safe: daemon.send(safe, order("look_up", gate=gates[safe].path)),
    }
    for gate in gates.values():
        gate.reached()

    first.kill()
    second = start_executor(daemon)
    for gate in gates.values():
        gate.open()

    assert {daemon.ended(*each)["status"] for each in turns.items()} == {"completed"}
    assert gates[hook].visitors == gates[safe].visitors == [first.pid, second.pid]
    assert daemon.texts(hook, includeSilent=True).count("opened") == 1
    assert results(daemon, safe) == ["success"]
    assert (gates[tool].visitors, results(daemon, tool)) == ([first.pid], ["uncertain"])


def test_a_stalled_executor_loses_its_lease_and_its_late_answer_is_refused(
    tmp_path, start_executor, gate
):
    with Rig(tmp_path, "[daemon]\nlease = 1.5") as daemon:
        stalled = start_executor(daemon).joined()
        thread = daemon.thread(stalled.agent)
        turn = daemon.send(thread, "hello", info={"gate": gate.path})
        gate.reached()
        stalled.process.send_signal(signal.SIGSTOP)
        other = start_executor(daemon)
        gate.open()
        assert daemon.ended(thread, turn)["status"] == "completed"

        stalled.process.send_signal(signal.SIGCONT)
        eventually(lambda: "The lease has ended" in stalled.log.read_text())
        assert [e["state"] for e in daemon.events(thread, "session.updated")] == [{"by": other.pid}]

        other.kill()
        assert daemon.run(thread, order("where"))["text"] == str(stalled.pid)

        daemon.kill()
        daemon.start()
        assert daemon.run(thread, order("where"))["text"] == str(stalled.pid)


def test_a_changed_manifest_fails_only_the_turns_that_nobody_can_serve(
    daemon, start_executor, new_gate
):
    old = start_executor(daemon).joined()
    lucky, unlucky, gates = daemon.thread(old.agent), daemon.thread(old.agent), {}
    turns = {}
    for thread in (lucky, unlucky):
        gates[thread] = new_gate()
        turns[thread] = daemon.send(thread, order("where"), info={"gate": gates[thread].path})
        gates[thread].reached()
    new = start_executor(daemon, edition="2").joined()

    gates[lucky].open()
    assert daemon.ended(lucky, turns[lucky])["text"] == str(old.pid)

    old.kill()
    failed = daemon.ended(unlucky, turns[unlucky])
    assert failed["status"] == "failed"
    assert "has changed since this turn began" in failed["text"]
    assert gates[unlucky].visitors == [old.pid]
    for thread in (lucky, unlucky):
        assert daemon.run(thread, order("where"))["text"] == str(new.pid)


def test_an_executor_with_another_schema_is_told_what_to_do(daemon):
    with daemon.socket("/executors") as socket:
        socket.send(json.dumps({"type": "hello", "name": "new", "schemaVersion": 2, "agents": []}))
        reply = json.loads(socket.recv(30))

    assert reply["type"] == "rejected"
    assert "Install the same version" in reply["reason"]


def test_a_turn_from_before_a_change_of_schema_fails_and_new_turns_work(
    tmp_path, start_executor, gate
):
    with Rig(tmp_path) as daemon:
        old = start_executor(daemon).joined()
        thread = daemon.thread(old.agent)
        turn = daemon.send(thread, "hello", info={"gate": gate.path})
        gate.reached()
        daemon.kill()
        old.kill()

        # The next release, as far as the journal can tell.
        (tmp_path / "sitecustomize.py").write_text(
            "import hookstead._values.manifests as manifests\nmanifests.SCHEMA_VERSION = 2\n"
            "manifests.Manifest.__init__.__kwdefaults__['schema_version'] = 2\n"
        )
        daemon.env["PYTHONPATH"] = str(tmp_path)
        daemon.start()
        new = start_executor(daemon).joined()

        failed = daemon.ended(thread, turn)
        assert (failed["status"], "has changed" in failed["text"]) == ("failed", True)
        assert daemon.run(thread, order("where"))["text"] == str(new.pid)


def test_an_executor_with_a_wrong_token_says_so_and_ends(daemon, start_executor):
    executor = start_executor(daemon, token="wrong")

    assert executor.process.wait(30) != 0
    assert "token is wrong" in executor.log.read_text()
    assert "Traceback" not in executor.log.read_text()
