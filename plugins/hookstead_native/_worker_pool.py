"""Keeping one warm process for each project's OpenCode plugins, and no more than a few idle."""

import asyncio
import hashlib
from pathlib import Path

from . import _sources
from ._caller import Caller
from ._worker import Worker

_MAX_IDLE_WORKERS = 8


async def worker_for(caller: Caller, files: list[Path]) -> Worker:
    """Return the project's process. One that has died, or has old code, is replaced."""
    workers, root = caller.memory.workers, caller.root
    key = (root, *dict.fromkeys(file.parent for file in files))
    version = (caller.settings.javascript, _sources.stamps(files))

    worker = workers.pop(key, None)
    retired: list[Worker] = []
    if worker and (worker.version != version or not worker.is_alive):
        retired.append(worker)
        worker = None
    idle = [other for other, each in workers.items() if not each.requests]
    retired += [workers.pop(other) for other in idle[:-_MAX_IDLE_WORKERS]]

    if worker is None:
        worktree = str(caller.worktree or root)
        project = {"id": hashlib.sha256(bytes(root)).hexdigest()[:40], "worktree": worktree}
        project |= {"vcs": "git"} if caller.worktree else {}
        context = {"project": project, "directory": str(root), "worktree": worktree}
        setup = {"files": [str(file) for file in files], "context": context}
        worker = Worker(caller.settings.javascript, caller.session.environ, setup, version)
    workers[key] = worker  # Last, so that the first is the one unused for longest.
    for each in retired:
        await asyncio.to_thread(each.close)
    return worker
