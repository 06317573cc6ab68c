"""A desktop notice or a webhook when an approval waits or a turn ends."""

from hookstead import Event, HooksteadError, Session, ThreadState, hookimpl

from ._channels import send_to_desktop, send_to_webhook
from ._notification import notification_for
from ._settings import Settings

__all__ = ["Settings", "event"]


@hookimpl
async def event(event: Event, session: Session, thread: ThreadState, settings: Settings) -> None:
    if event.type not in settings.events:
        return
    if not (notification := notification_for(event, session, settings)):
        return

    desktop = settings.webhook is None if settings.desktop is None else settings.desktop
    for send, enabled in ((send_to_desktop, desktop), (send_to_webhook, settings.webhook)):
        try:
            if enabled:
                await send(notification, session, settings)
        except HooksteadError as error:
            thread.notify(f"notify: {error}", problem=True)
