"""What a person is told about an event."""

from pathlib import Path

from attrs import frozen

from hookstead import Event, Session, events

from ._settings import Settings

_MAX_DETAIL = 300


@frozen(kw_only=True)
class News:
    event: str
    status: str
    headline: str
    detail: str = ""
    approval: str | None = None


def news_of(event: Event, session: Session, settings: Settings) -> News | None:
    place = f"{session.runtime} in {Path(session.cwd).name or session.cwd}"

    if asked := event.read(events.PERMISSION_ASKED):
        return News(
            event=event.type,
            status="waiting",
            headline=_one_line(f"{place}: {asked['name']} waits for approval"),
            detail=_one_line(asked["prompt"]) if settings.details else "",
            approval=asked["id"],
        )

    ended = event.read(events.TURN_ENDED)
    if not ended or session.parent:  # When a sub-agent ends, its parent is still at work.
        return None
    if ended["status"] == "waiting" and events.PERMISSION_ASKED in settings.events:
        return None  # The approval has had its notice.
    return News(
        event=event.type,
        status=ended["status"],
        headline=_one_line(f"{place}: turn {ended['status']}"),
        detail=_one_line(ended["text"]) if settings.details else "",
    )


def _one_line(text: str) -> str:
    printable = "".join(c if c.isprintable() else " " for c in text[:_MAX_DETAIL])
    return " ".join(printable.split()) + ("…" if len(text) > _MAX_DETAIL else "")
