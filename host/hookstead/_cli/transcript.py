"""A thread's events as lines for a person, live or from the journal."""

import json
from collections import defaultdict
from collections.abc import Iterator

from .. import events
from .._values.events import Event
from .._values.ids import CHILD_MARK
from .console import Console
from .display import Line, answer_text, call_text, clipped, indented

_STATUS_STYLES = {"success": "dim", "error": "red", "denied": "red", "uncertain": "yellow"}


class Transcript:
    """Turns events into lines. Each answer is shown once, though a call may be judged again."""

    def __init__(self) -> None:
        self._shown: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def activity_lines(self, event: Event) -> list[Line]:
        """Return the lines for calls, answers and results, but none for messages."""
        if judged := event.read(events.HOOK_ENDED):
            return self._answers(event.thread, judged)
        if ended := event.read(events.TOOL_ENDED):
            self._shown.pop((event.thread, ended["callId"]), None)
        return list(_event_lines(event))

    def all_lines(self, event: Event) -> list[Line]:
        """Return the `activity_lines`, and those for messages, notices and the ends of turns."""
        if stored := event.read(events.MESSAGE_UPDATED):
            message = stored["message"]
            images = [
                f"[image {each['id']:.12}, {each['mediaType']}, {each['size']:,} bytes]"
                for each in message.get("images", ())
            ]
            if message["role"] == "tool":
                return [(f"  {image}", "dim") for image in images]
            text = " ".join(filter(None, [message["content"], *images]))
            if not text or message["silent"]:
                return []
            speaker = message["role"] + (" b" if message["side"] == "b" else "")
            return [(f"{speaker}: {text}", "bold" if speaker == "user" else "")]
        if notice := event.read(events.NOTICE):  # While a turn runs, the log shows it.
            return [(f"warning: {notice['text']}", "yellow")]
        if ended := event.read(events.TURN_ENDED):
            reason = "" if ended["status"] == "completed" else f": {ended['text']}"
            return [(f"-- {ended['status']}{reason}", "dim")]
        return self.activity_lines(event)

    def _answers(self, thread: str, judged: events.HookEnded) -> list[Line]:
        call = judged["call"] if judged["point"] == "tool.execute.before" else None
        shown = self._shown[thread, call["id"]] if call and judged["answers"] else set()

        lines: list[Line] = []
        for answer in judged["answers"]:
            text = f"  [{answer['plugin']}] {judged['point']}: {answer_text(answer)}"
            if text not in shown:
                shown.add(text)
                is_stop = answer["answer"] in ("deny", "failure")
                lines.append((clipped(text, 6, 440), "red" if is_stop else "yellow"))
        if call and lines:
            lines.insert(0, (f"? {clipped(call_text(call['name'], call['args']))}", "dim"))
        return lines


def _event_lines(event: Event) -> Iterator[Line]:
    if started := event.read(events.TOOL_STARTED):
        yield f"> {clipped(call_text(started['name'], started['args']))}", "cyan"
    elif left := event.read(events.TOOL_ASKED):
        yield f"  the client asks about {clipped(call_text(left['name'], left['args']))}", "yellow"
    elif ended := event.read(events.TOOL_ENDED):
        text = f"  {ended['name']} {ended['status']}: {clipped(ended['result'])}"
        yield text.removesuffix(": "), _STATUS_STYLES[ended["status"]]
    elif asked := event.read(events.PERMISSION_ASKED):
        call = clipped(call_text(asked["name"], asked["args"]), 1)
        yield f"  approval {asked['id']} is needed for {call}", "yellow"
    elif reply := event.read(events.PERMISSION_REPLIED):
        yield f"  {'approved' if reply['approved'] else 'denied'} by {reply['by']}", "yellow"
    elif allowed := event.read(events.TOOL_ALLOWED):
        yield f"  let through, as {allowed['by']} has allowed it ({allowed['scope']})", "yellow"
    elif given := event.read(events.ALLOWANCE_GIVEN):
        yield f"  {given['by']} gave the allowance {given['id'][:8]} ({given['scope']})", "yellow"
    elif custom := event.read(events.CUSTOM):
        yield f"  * {custom['eventType']} {clipped(json.dumps(custom['data']))}", "dim"
    elif effect := event.read(events.EFFECT_UPDATED):
        text = f"  effect {effect['name']} {effect['status']} {effect['error'] or ''}"
        yield text.rstrip(), "dim"
    elif client := event.read(events.CLIENT):
        yield f"  * {client['name']}", "dim"
    elif retry := event.read(events.MODEL_RETRYING):
        yield f"  Trying again in {retry['seconds']:.1f} s. {clipped(retry['reason'])}", "yellow"
    elif event.type == events.SESSION_COMPACTED:
        yield "  The history was compacted.", "dim"


class LiveDisplay:
    """On a terminal, text is shown as it streams. In a pipe, stdout gets only what was stored."""

    def __init__(self, console: Console) -> None:
        self._console, self.transcript = console, Transcript()
        self._streamed: str | None = None
        self._mid_line = False

    def __call__(self, event: Event) -> None:
        console, is_own = self._console, CHILD_MARK not in event.thread
        if part := event.read(events.MESSAGE_PART_UPDATED):
            if is_own and console.out.isatty():
                console.write(part["delta"])
                self._streamed, self._mid_line = part["messageId"], True
            return

        # A person who is here is about to be asked, and needs no id.
        is_asked = event.type == events.PERMISSION_ASKED and console.has_person
        lines = [] if is_asked else self.transcript.activity_lines(event)
        removed = event.read(events.MESSAGE_PART_REMOVED)
        if removed and removed["messageId"] == self._streamed:
            self._streamed = None
            lines.append(("  That text was withdrawn.", "yellow"))
        stored = event.read(events.MESSAGE_UPDATED)
        if self._mid_line and (lines or stored or is_asked):
            console.print()
            self._mid_line = False
        for text, style in lines:
            console.note(indented(text, event.thread), style)

        if stored and is_own:
            message = stored["message"]
            is_new = message["id"] != self._streamed and not message["silent"]
            if message["role"] == "assistant" and message["content"] and is_new:
                console.print(message["content"])
