"""Calls, answers and approvals, in words for a person."""

import json
import time
from collections.abc import Iterator, Mapping
from typing import Any

from .._values.calls import Approval
from .._values.ids import CHILD_MARK

Line = tuple[str, str]
"""A text and its style."""

NOT_ENFORCED = "(not enforced)"


def call_text(name: str, args: Mapping[str, Any]) -> str:
    if args.keys() == {"command"} and isinstance(args["command"], str):
        return f"{name}: {args['command']}"
    return f"{name} {json.dumps(args, ensure_ascii=False)}"


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def clipped(text: str, lines: int = 6, width: int = 160) -> str:
    shown = text.rstrip().split("\n")
    kept = [line if len(line) <= width else f"{line[:width]}…" for line in shown[:lines]]
    if len(shown) > lines:
        kept.append(f"… {len(shown) - lines} more lines")
    return "\n".join(kept)


def indented(text: str, thread: str = "") -> str:
    """Indent by sub-agent, and further lines too, so that no output can pass for a line of ours."""
    margin = "    " * thread.count(CHILD_MARK)
    return margin + text.replace("\n", f"\n{margin}    ")


def answer_text(answer: Mapping[str, Any]) -> str:
    kind, detail = answer["answer"], answer["detail"]
    if "reason" in detail:
        text = f"{kind}: {detail['reason']}"
    elif kind == "rewrite":
        text = call_text("rewrite", detail["args"])
    elif kind == "env":
        text = f"sets {', '.join(detail['names'])} for the next command"
    else:
        given = [(key, value) for key, value in detail.items() if value not in (None, False)]
        text = "\n".join(_field_text(key, value) for key, value in given) or kind
    return text if answer["enforced"] else f"{NOT_ENFORCED} {text}"


def _field_text(key: str, value: Any) -> str:
    if value is True:
        return key
    if key == "instructions":
        value = "\n".join(value)
    return f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def approval_lines(approval: Approval) -> Iterator[Line]:
    yield call_text(approval.call.name, approval.call.args), "cyan"
    if approval.plugins:
        yield f"[{', '.join(approval.plugins)}] {approval.prompt}", "yellow"
