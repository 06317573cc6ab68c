"""What a person is told while a client's call waits for an approval."""

from collections.abc import Callable
from pathlib import PurePath

from attrs import frozen

from .._values.calls import Approval, ToolCall, call_summary
from .live import LiveThread

_MAX_QUOTED = 200


@frozen
class WaitNotice:
    """Masked lines of printable text."""

    lines: tuple[str, ...]
    is_for_desktop: bool


OnWait = Callable[[WaitNotice], None]


def wait_notice(live: LiveThread, approval: Approval, seconds: float) -> WaitNotice:
    id, stop = approval.id[:8], live.state.questions[approval.call.id].stop
    approve = "allow" if stop and not stop["whyBinding"] else "approvals approve"
    return _notice(
        live,
        approval.call,
        f"waits {seconds:g} s for your answer. Use another terminal.",
        f"  Why:     {_quoted(live, approval.prompt)}",
        f"  Run it:  hookstead {approve} {id}",
        f"  Refuse:  hookstead approvals deny {id}",
    )


def central_wait_notice(live: LiveThread, call: ToolCall) -> WaitNotice:
    """A central daemon says nothing until it answers, so the cause is not known here."""
    advice = "  It may need an approval there. Look at the team's dashboard."
    return _notice(live, call, "waits for your team's central daemon.", advice)


def quoted_call(live: LiveThread, call: ToolCall) -> str:
    return _quoted(live, call_summary(call.name, call.kind, call.args, call.paths, live.mask))


def _notice(live: LiveThread, call: ToolCall, state: str, *details: str) -> WaitNotice:
    folder = _quoted(live, PurePath(live.session.cwd).name or live.session.cwd)
    return WaitNotice(
        (f"A call in {folder} {state}", f"  Call:    {quoted_call(live, call)}", *details),
        # Where that plugin is on, its settings decide what the desktop is told.
        is_for_desktop="notify" not in live.plugins.active,
    )


def _quoted(live: LiveThread, text: str) -> str:
    """Mask a text, and make one short line of it that a terminal cannot take for a command."""
    text = (live.plugins.mask_or_none or str)(text)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:_MAX_QUOTED])
    is_cut = max(len(text), len(shown)) > _MAX_QUOTED
    return f"{shown[:_MAX_QUOTED]}… (cut short)" if is_cut else shown
