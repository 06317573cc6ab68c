"""Events as lines for a person, live or from the journal."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from .. import events
from .._values.entries import CHILD_MARK
from .._values.events import Event
from .console import Console

Line = tuple[str, str]
"""A text and its style."""

_STATUS_STYLES = {"success": "dim", "error": "red", "denied": "red", "uncertain": "yellow"}


def call_text(name: str, args: Mapping[str, Any]) -> str:
    if args.keys() == {"command"} and isinstance(args["command"], str):
        return f"{name}: {args['command']}"
    return f"{name} {json.dumps(args, ensure_ascii=False)}"


def clipped(text: str, lines: int = 6, width: int = 160) -> str:
    shown = text.rstrip().split("\n")
    kept = [line if len(line) <= width else f"{line[:width]}…" for line in shown[:lines]]
    return "\n".join(kept + [f"… {len(shown) - lines} more lines"] * (len(shown) > lines))


def answer_text(answer: Mapping[str, Any]) -> str:
    kind, detail = answer["answer"], answer["detail"]
    if "reason" in detail:
        text = f"{kind}: {detail['reason']}"
    elif kind == "rewrite":
        text = call_text("rewrite", detail["args"])
    elif kind == "env":
        text = f"sets {', '.join(detail['names'])} for the next command"
    else:
        given = {key: value for key, value in detail.items() if value not in (None, False)}
        text = f"{kind} {json.dumps(given, ensure_ascii=False)}" if given else kind
    return text if answer["enforced"] else f"(not enforced) {text}"


def lines_of(event: Event) -> Iterator[Line]:
    """Yield what happened around the messages: calls, decisions and results."""
    if judged := event.read(events.HOOK_ENDED):
        if judged["answers"] and judged["call"] and judged["point"] == "tool.execute.before":
            yield f"? {clipped(call_text(judged['call']['name'], judged['call']['args']))}", "dim"
        for answer in judged["answers"]:
            style = "red" if answer["answer"] in ("deny", "failure") else "yellow"
            yield (
                f"  [{answer['plugin']}] {judged['point']}: {clipped(answer_text(answer), 6, 400)}",
                style,
            )
    elif started := event.read(events.TOOL_STARTED):
        yield f"> {clipped(call_text(started['name'], started['args']))}", "cyan"
    elif ended := event.read(events.TOOL_ENDED):
        text = f"  {ended['name']} {ended['status']}: {clipped(ended['result'])}"
        yield text.removesuffix(": "), _STATUS_STYLES[ended["status"]]
    elif asked := event.read(events.PERMISSION_ASKED):
        call = clipped(call_text(asked["name"], asked["args"]), 1)
        yield f"  approval {asked['id']} is needed for {call}", "yellow"
    elif reply := event.read(events.PERMISSION_REPLIED):
        yield f"  {'approved' if reply['approved'] else 'denied'} by {reply['by']}", "yellow"
    elif custom := event.read(events.CUSTOM):
        yield f"  * {custom['eventType']} {clipped(json.dumps(custom['data']))}", "dim"
    elif effect := event.read(events.EFFECT_UPDATED):
        yield (
            f"  effect {effect['name']} {effect['status']} {effect['error'] or ''}".rstrip(),
            "dim",
        )
    elif client := event.read(events.CLIENT):
        yield f"  * {client['name']}", "dim"
    elif event.type == events.SESSION_COMPACTED:
        yield "  The history was compacted.", "dim"


def indented(text: str, thread: str) -> str:
    """Indent by sub-agent, and further lines too, so that no output can pass for a line of ours."""
    margin = "    " * thread.count(CHILD_MARK)
    return margin + text.replace("\n", f"\n{margin}    ")


class LiveDisplay:
    """On a terminal, text is shown as it streams. In a pipe, stdout gets only what was stored."""

    def __init__(self, console: Console) -> None:
        self._console = console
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
        lines = [] if is_asked else list(lines_of(event))
        if (removed := event.read(events.MESSAGE_PART_REMOVED)) and removed[
            "messageId"
        ] == self._streamed:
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


def transcript_lines(event: Event) -> Iterator[Line]:
    if stored := event.read(events.MESSAGE_UPDATED):
        message = stored["message"]
        if message["role"] != "tool" and message["content"] and not message["silent"]:
            side = " b" if message["side"] == "b" else ""
            yield (
                f"{message['role']}{side}: {message['content']}",
                "bold" * (message["role"] == "user"),
            )
    elif ended := event.read(events.TURN_ENDED):
        reason = "" if ended["status"] == "completed" else f": {ended['text']}"
        yield f"-- {ended['status']}{reason}", "dim"
    else:
        yield from lines_of(event)
