"""A desktop notice or a webhook when an approval waits or a turn ends."""

from hookstead import Event, HooksteadError, Session, ThreadState, hookimpl
from hookstead.process import missing_program

from ._channels import DESKTOP_PROGRAM, send_to_desktop, send_to_webhook
from ._notification import notification_for
from ._settings import Settings

__all__ = ["Settings", "event"]


@hookimpl
def plugin_check(session: Session, settings: Settings) -> list[str]:
    if not settings.events:
        return ["notify has nothing to send. Set events in [plugins.notify]."]
    if not (settings.uses_desktop or settings.webhook):
        return ["notify has nowhere to send. Set webhook or desktop in [plugins.notify]."]
    if settings.uses_desktop and missing_program([DESKTOP_PROGRAM], cwd="/", env=session.environ):
        advice = "Install it, or use a webhook alone in [plugins.notify]."
        return [f"notify cannot find {DESKTOP_PROGRAM!r}. {advice}"]
    return []


@hookimpl
async def event(event: Event, session: Session, thread: ThreadState, settings: Settings) -> None:
    if event.type not in settings.events:
        return
    if not (notification := notification_for(event, session, settings)):
        return

    desktop = settings.uses_desktop
    for send, enabled in ((send_to_desktop, desktop), (send_to_webhook, settings.webhook)):
        try:
            if enabled:
                await send(notification, session, settings)
        except HooksteadError as error:
            thread.notify(f"notify: {error}", problem=True)
