"""The one plugin that every client is tested with. Words in a call or a prompt choose its answer.

It notes what it is shown in `seen.jsonl`, in the home that it is copied to.
"""

import json
import os
import time
from pathlib import Path

from hookstead import (
    Allow,
    Amend,
    Ask,
    Compaction,
    Deny,
    Patch,
    Rewrite,
    TurnDecision,
    capability,
    events,
    hookimpl,
)


def note(point, session, **facts):
    facts |= {"point": point, "session": session.id, "parent": session.parent}
    with (Path(__file__).parents[1] / "seen.jsonl").open("a") as file:
        file.write(json.dumps(facts) + "\n")


def view(call):
    return {"name": call.name, "kind": call.kind, "command": call.command, "paths": call.paths}


def house_lookup(topic: str, session) -> str:
    """Look a topic up in the house's book."""
    note("tool", session, topic=topic)
    if "missing" in topic:
        raise LookupError("RAW_FAILURE")
    return "RAW_PAGE" if "private" in topic else f"The book on {topic}."


@hookimpl
def register_capabilities():
    return [capability("house", instructions="Use the house's book.", tools=[house_lookup])]


@hookimpl
def session_start(session, source):
    note("session.start", session, source=source)
    return Patch(instructions=["Context from the start."])


@hookimpl
def session_end(session):
    note("session.end", session)


@hookimpl
def turn_before(session, input):
    note("turn.before", session, input=input)
    if "forbidden" in input:
        return Patch(block="That topic is closed.")
    return Patch(instructions=["Context for the turn."])


@hookimpl
def tool_execute_before(session, call):
    note("tool.execute.before", session, **view(call))
    words = " ".join([call.command, *(Path(path).name for path in call.paths)])
    words += call.args["topic"] if call.name == "house_lookup" else ""
    if "noisy" in words:
        print("A stray line.", flush=True)
        os.write(1, b"Another.\n")
    if "crash" in words:
        raise RuntimeError("The plugin broke.")
    if "hang" in words:
        time.sleep(60)
    if "forbidden" in words:
        return Deny("The house rules forbid it.")
    if "doubtful" in words:
        return Ask("Is this wise?")
    if "harmless" in words:
        return Allow()
    if "draft" in call.command:
        return call.with_command(call.command.replace("draft", "final"))
    if "draft" in words:
        return Rewrite({key: value.replace("draft", "final") for key, value in call.args.items()})
    return None


@hookimpl
def tool_execute_after(session, call, result):
    note("tool.execute.after", session, **view(call), status=result.status, text=result.text)
    if "POISON" in result.text:
        raise RuntimeError("The plugin broke.")
    if "RAW_" in result.text:
        return Amend(text="A clean result.", context="Context after the call.")
    return None


@hookimpl
def shell_env(session):
    note("shell.env", session)
    return {"HOUSE": "it's $ours"}


@hookimpl
def turn_after(session, text, attempt):
    note("turn.after", session, text=text, attempt=attempt)
    return TurnDecision(retry=f"Try harder ({attempt}).") if "sloppy" in text else None


@hookimpl
def session_compacting(session):
    note("session.compacting", session)
    return Compaction(context=["Context to keep."])


@hookimpl
def event(session, event):
    if data := event.read(events.CLIENT):
        note("event", session, name=data["name"], keys=sorted(data["payload"]))
