"""Keeping one warm process for each project's OpenCode plugins, and no more than a few idle."""

import asyncio
import hashlib
from collections.abc import Sequence
from pathlib import Path

from . import _sources
from ._context import NativeContext
from ._worker import OpenCodeWorker

_MAX_IDLE_WORKERS = 8


async def worker_for(ctx: NativeContext, files: Sequence[Path]) -> OpenCodeWorker:
    """Return the project's process. One that has died, or has old code, is replaced."""
    workers, root = ctx.memory.workers, ctx.root
    key = (root, *dict.fromkeys(file.parent for file in files))
    version = (ctx.settings.javascript, _sources.fingerprint(files))

    worker = workers.pop(key, None)
    stale: list[OpenCodeWorker] = []
    if worker and (worker.version != version or not worker.is_alive):
        stale.append(worker)
        worker = None
    idle = [other for other, each in workers.items() if not each.requests]
    stale += [workers.pop(other) for other in idle[:-_MAX_IDLE_WORKERS]]

    if worker is None:
        worktree = str(ctx.worktree or root)
        project = {"id": hashlib.sha256(bytes(root)).hexdigest()[:40], "worktree": worktree}
        project |= {"vcs": "git"} if ctx.worktree else {}
        context = {"project": project, "directory": str(root), "worktree": worktree}
        setup = {"files": [str(file) for file in files], "context": context}
        worker = OpenCodeWorker(ctx.settings.javascript, ctx.session.environ, setup, version)
    workers[key] = worker  # Inserted last, so that the first is the least recently used.
    for each in stale:
        await asyncio.to_thread(each.close)
    return worker
