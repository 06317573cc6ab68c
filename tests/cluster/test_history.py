"""What Temporal keeps of a thread's workflows."""

import asyncio
import time
from pathlib import Path

import pytest
from temporalio.client import Client, WorkflowHistory
from temporalio.service import RPCError
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from hookstead._daemon.cluster import EffectsWorkflow, ThreadWorkflow
from support.daemon import eventually
from support.deployment import REMOTE
from support.servers import query

RELEASED = Path(__file__).parents[1] / "fixtures" / "workflows"
"""Histories that a daemon of version 0.1 made."""


def latest_run(cluster, thread):
    """Return the id of a thread's latest workflow run and its number of events, if it has one."""
    options = cluster.config["cluster"]

    async def describe():
        client = await Client.connect(options["temporal"])
        return await client.get_workflow_handle(f"{options['task_queue']}/{thread}").describe()

    try:
        run = asyncio.run(describe())
    except RPCError:
        return None
    return run.run_id, run.history_length


def test_sweeps_add_no_history_to_a_long_call_or_a_long_wait(cluster):
    (node,) = cluster.start()
    cluster.add_executor().kill()
    threads = calling, asking, unserved = [node.new_thread(id) for id in ("clerk", "clerk", REMOTE)]
    turn = node.send(calling, "hold a")
    node.send(asking, "record risky")
    node.send(unserved, "record b")
    cluster.maker_of("a")
    node.approval(asking)
    change = f"status = 'running', updated = {time.time()}"

    def runs_after_a_sweep():
        """Only a sweep finds a thread that no node was told of, and it is as old as the others."""
        lost = node.new_thread()
        query(cluster.store, f"UPDATE threads SET {change} WHERE id = '{lost}'")
        eventually(lambda: latest_run(cluster, lost))
        return [latest_run(cluster, thread) for thread in threads]

    runs = runs_after_a_sweep()

    assert all(runs)
    assert runs_after_a_sweep() == runs
    cluster.release("a")
    assert node.ending(calling, turn)["status"] == "completed"


@pytest.mark.parametrize("name", ["hookstead-thread", "hookstead-effects"])
async def test_a_released_daemons_workflow_replays(name):
    replayer = Replayer(
        workflows=[ThreadWorkflow, EffectsWorkflow], workflow_runner=UnsandboxedWorkflowRunner()
    )
    history = WorkflowHistory.from_json(name, (RELEASED / f"{name}.json").read_text())

    replay = await replayer.replay_workflow(history, raise_on_replay_failure=False)

    assert replay.replay_failure is None
