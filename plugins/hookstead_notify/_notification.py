"""What a person is told about an event."""

from pathlib import Path

from attrs import frozen

from hookstead import Event, Session, events

from ._settings import Settings

_MAX_DETAIL = 300


@frozen(kw_only=True)
class Notification:
    """One message, for the desktop or the webhook."""

    event: str
    status: str
    title: str
    detail: str = ""
    approval: str | None = None


def notification_for(event: Event, session: Session, settings: Settings) -> Notification | None:
    place = f"{session.runtime} in {Path(session.cwd).name or session.cwd}"

    if asked := event.read(events.PERMISSION_ASKED):
        return Notification(
            event=event.type,
            status="waiting",
            title=_one_line(f"{place}: {asked['name']} waits for approval"),
            detail=_one_line(asked["prompt"]) if settings.details else "",
            approval=asked["id"],
        )

    ended = event.read(events.TURN_ENDED)
    if not ended or session.parent:  # When a sub-agent ends, its parent is still at work.
        return None
    if ended["status"] == "waiting" and events.PERMISSION_ASKED in settings.events:
        return None  # The approval request was already sent.
    return Notification(
        event=event.type,
        status=ended["status"],
        title=_one_line(f"{place}: turn {ended['status']}"),
        detail=_one_line(ended["text"]) if settings.details else "",
    )


def _one_line(text: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in text[:_MAX_DETAIL])
    return " ".join(printable.split()) + ("…" if len(text) > _MAX_DETAIL else "")
