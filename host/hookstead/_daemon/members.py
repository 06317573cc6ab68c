"""Being a team's central daemon: answering the requests that its members' hosts forward."""

import os
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from .._authoring.clients import check_runtime_name
from .._clients.handler import RequestHandler
from .._clients.install import find_client
from .._runtime.core import HostRuntime
from .._values.entries import OWN_RUNTIME
from .._values.features import Feature, RuntimeProfile
from .._values.requests import HookRequest, HookResponse

_MEMBERS_AGENT = "hookstead-member"
"""The runtime of a member's own agent here. Under our own name, this daemon would run its turns."""
_APP_FEATURES = frozenset(Feature) - {Feature.CAPABILITIES, Feature.EDIT_PROMPT, Feature.STEPS}


class Members:
    """Serves forwarded requests, each under the name of the member's token."""

    def __init__(self, host: HostRuntime, handler: RequestHandler) -> None:
        self._host, self._handler = host, handler

    async def profile(self, client: str, runtime: str | None) -> RuntimeProfile:
        if client != OWN_RUNTIME:
            adapter = find_client((await self._host.plugins.get(None)).clients, client)
            return evolve(adapter._profile, is_remote=True)
        name = _MEMBERS_AGENT if runtime in (None, OWN_RUNTIME) else runtime
        check_runtime_name(name)
        return RuntimeProfile(runtime=name, supports=_APP_FEATURES, is_remote=True)

    async def answer(
        self, profile: RuntimeProfile, request: HookRequest, environ: Mapping[str, str], member: str
    ) -> HookResponse:
        return await self._handler.serve(profile, request, environ, member=member)

    async def answer_dry(
        self, profile: RuntimeProfile, request: HookRequest, environ: Mapping[str, str], member: str
    ) -> HookResponse:
        """Answer in a session that is thrown away. A question is returned, and does not wait."""
        supports = {each for each in Feature if each in profile.supports} | {Feature.ASK}
        profile, requests = evolve(profile, supports=supports), [request]
        if request.moment == "call":  # A patch for the session or the turn can switch a tool off.
            requests[:0] = [evolve(request, moment=each, call=None) for each in ("start", "prompt")]
        async with self._host.dry_copy() as dry:
            handler = RequestHandler(dry.threads, dry.runners, Path(os.devnull))
            for each in requests:
                response = await handler.serve(profile, each, environ, member=member)
        return response
