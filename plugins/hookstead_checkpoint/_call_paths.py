"""What a tool call itself says about the files that it changes."""

import os
from pathlib import Path

from hookstead import Session, ToolCall
from hookstead.shell import Access, Verb, is_known, parse_call

from ._projects import path_in


def text_of(call: ToolCall, root: Path) -> str:
    names = (os.fsdecode(path_in(root, path)) for path in call.paths)
    return call.command or " ".join([call.name, *names])


def claimed_paths(call: ToolCall, root: Path, *, is_in_client: bool) -> tuple[bytes, ...] | None:
    """Return the files that a call says it changes, or `None` if it may change any."""
    # A sub-agent's own calls are recorded. A client's other tools mostly wait for the person.
    if call.kind == "agent" or (call.kind == "other" and is_in_client):
        return ()
    if call.kind not in ("write", "edit") or not call.paths:
        return None
    # A tool may write through a link, or replace it.
    links = [Path(os.path.realpath(Path(each).parent), Path(each).name) for each in call.paths]
    targets = [Path(os.path.realpath(each)) for each in links]
    return tuple({path_in(root, each) for each in links + targets})


def used_paths(call: ToolCall, root: Path, session: Session) -> list[bytes]:
    """Return where a call writes or runs, so that a plan can name the places not kept."""
    paths = [*call.paths] if call.kind in ("write", "edit") else []
    if call.kind == "shell":
        script = parse_call(call, session)
        paths += [command.cwd for command in script.commands]
        for operation, _ in script.operations:
            if isinstance(operation, Access) and operation.verb is not Verb.READ:
                paths.append(operation.path)
    known = (path for path in paths if is_known(path) and not path.startswith("/dev/"))
    return sorted({path_in(root, os.path.realpath(path)) for path in known})
