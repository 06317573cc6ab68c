"""Lines of the clients' own transcripts, with only the keys that matter."""

import json
from uuid import uuid4


def write(path, *lines):
    """Each line is JSON data, or bytes to write as they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    encoded = (x if isinstance(x, bytes) else f"{json.dumps(x)}\n".encode() for x in lines)
    path.write_bytes(b"".join(encoded))
    return path


def tool_use(name, args, *, id=None, cwd="/src/app", session="s1", **more):
    """A call of Claude Code's."""
    block = {"type": "tool_use", "id": id or uuid4().hex, "name": name, "input": args}
    message = {"role": "assistant", "content": [{"type": "text", "text": "Now."}, block]}
    return {"type": "assistant", "sessionId": session, "cwd": str(cwd), "message": message, **more}


def bash(command, **more):
    return tool_use("Bash", {"command": command}, **more)


def session_meta(id="t1", cwd="/src/app", **more):
    """The first line of a rollout of Codex's."""
    return {"type": "session_meta", "payload": {"id": id, "cwd": str(cwd), **more}}


def item(type, **fields):
    return {"type": "response_item", "payload": {"type": type, "call_id": uuid4().hex, **fields}}


def function_call(name, args, **more):
    return item("function_call", name=name, arguments=json.dumps(args), **more)


def completed(type, id="exec-1", **fields):
    """What Codex records of a call that has run. The id of one from a script starts with exec-."""
    done = {"type": type, "id": id, **fields}
    return {"type": "event_msg", "payload": {"type": "item_completed", "item": done}}
