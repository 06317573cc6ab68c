"""A desktop notice or a webhook when an approval waits or a turn ends."""

from typing import Any

from _hookstead_notices import warn_once
from hookstead import Event, HooksteadError, Session, hookimpl

from ._channels import post, show
from ._news import news_of
from ._settings import Settings

__all__ = ["Settings", "event"]


@hookimpl
async def event(event: Event, session: Session, settings: Settings, log: Any) -> None:
    if event.type not in settings.events or not (news := news_of(event, session, settings)):
        return

    desktop = settings.webhook is None if settings.desktop is None else settings.desktop
    for send, wanted in ((show, desktop), (post, settings.webhook)):
        try:
            if wanted:
                await send(news, session, settings)
        except HooksteadError as error:
            warn_once(log, session, f"notify: {error}")
