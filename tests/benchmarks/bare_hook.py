"""The floor of the HTTP form: the daemon's web stack, with only the work that a promise needs.

A change to config, plugins or packages counts from the next call, so the same paths are looked at.
Sync hooks run off the event loop, so there is one hop. There is no token, dialect or journal.
"""

import asyncio
import json
import queue
import re
import socket
import sys
import threading
from pathlib import Path

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.routing import Route

from hookstead._daemon.lifecycle.server import _http_server
from hookstead._plugins.loading import Loader
from hookstead._plugins.projects import hook_paths, watched_dirs
from hookstead._plugins.saving import fingerprint
from support.payloads import ADAPTERS

from .calls import PATTERN
from .workload import HOOKS


async def serve(listener, home, cwd):
    loop, jobs = asyncio.get_running_loop(), queue.SimpleQueue()
    watched = [*watched_dirs(cwd, hook_paths(ADAPTERS)), *Loader(home=home).sources((), {})]
    watched += [folder for folder in sys.path if Path(folder).is_dir()]

    def work():
        for command, future in iter(jobs.get, None):
            found = [re.search(PATTERN, command) for _ in range(HOOKS)]
            loop.call_soon_threadsafe(future.set_result, any(found))

    async def hook(request):
        command = json.loads(await request.body())["tool_input"]["command"]
        for path in watched:
            fingerprint(path)
        jobs.put((command, future := loop.create_future()))
        return Response("denied" if await future else "{}", media_type="application/json")

    routes = [Route("/hooks/{client}", hook, methods=["POST"])]
    threading.Thread(target=work, daemon=True).start()
    server = _http_server(Starlette(routes=routes, middleware=[Middleware(CORSMiddleware)]))
    await server.startup([listener])
    await asyncio.to_thread(sys.stdin.read)  # Until the runner closes the pipe.


if __name__ == "__main__":
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        print(listener.getsockname()[1], flush=True)
        asyncio.run(serve(listener, *map(Path, sys.argv[1:])))
