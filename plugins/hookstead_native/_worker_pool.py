"""Keeping one warm process for each project's OpenCode plugins, and no more than a few idle."""

import asyncio
import hashlib
from pathlib import Path

from . import _opencode_config, _sources
from ._context import NativeContext
from ._opencode_config import FoundPlugins, OpenCodePlugin
from ._translation import Json
from ._worker import OpenCodeWorker

_MAX_IDLE_WORKERS = 8


def find_plugins(ctx: NativeContext) -> FoundPlugins:
    """Return the OpenCode plugins that are to run in this session."""
    if not ctx.runs_hooks_of("opencode") or not (files := ctx.hook_files("opencode")):
        return FoundPlugins()
    return _opencode_config.find(files, _user_folder(ctx), ctx.session.environ)


async def worker_for(ctx: NativeContext, plugins: list[OpenCodePlugin]) -> OpenCodeWorker:
    """Return the project's process. One that has died, or has old code, is replaced."""
    workers, root = ctx.memory.workers, ctx.root
    key = (root, ctx.project, _user_folder(ctx))
    files = _sources.fingerprint(each.file for each in plugins)
    version = (ctx.settings.javascript, plugins, files)

    worker = workers.pop(key, None)
    stale: list[OpenCodeWorker] = []
    if worker and (worker.version != version or not worker.is_alive):
        stale.append(worker)
        worker = None
    idle = [other for other, each in workers.items() if not each.requests]
    stale += [workers.pop(other) for other in idle[:-_MAX_IDLE_WORKERS]]

    if worker is None:
        setup = _setup(ctx, plugins)
        worker = OpenCodeWorker(ctx.settings.javascript, ctx.session.environ, setup, version)
    workers[key] = worker  # Inserted last, so that the first is the least recently used.
    for each in stale:
        await asyncio.to_thread(each.close)
    return worker


def _setup(ctx: NativeContext, plugins: list[OpenCodePlugin]) -> Json:
    worktree = str(ctx.worktree or ctx.root)
    project = {"id": hashlib.sha256(bytes(ctx.root)).hexdigest()[:40], "worktree": worktree}
    project |= {"vcs": "git"} if ctx.worktree else {}
    return {
        "plugins": [{"file": str(each.file), "options": each.options} for each in plugins],
        "context": {"project": project, "directory": str(ctx.root), "worktree": worktree},
        "workdir": str(ctx.root if ctx.root.is_dir() else ctx.workdir),
        "userFolder": str(_user_folder(ctx)),
    }


def _user_folder(ctx: NativeContext) -> Path:
    return _sources.opencode_folder(ctx.clients["opencode"], ctx.session.environ)
