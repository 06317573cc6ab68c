"""Asking a team's central daemon."""

from typing import Any

from attrs import evolve

from .._values.requests import HookResponse
from .actions import AskCentral, Flow, TurnContext

_NO_RESPONSE = HookResponse()


def ask_central(context: TurnContext, **changes: Any) -> Flow[HookResponse]:
    """Return the central daemon's response to the request that is being served, if there is one."""
    if context.forward is None:
        return _NO_RESPONSE
    response: HookResponse = yield AskCentral(evolve(context.forward, **changes))
    return response
