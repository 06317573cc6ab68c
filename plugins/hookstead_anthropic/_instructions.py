"""Placing instructions so that a change in them spares the start of the prompt.

The server's cache and its thinking blocks hold only while all before them is unchanged. So an
instruction stays where it first appeared: in the system prompt if every reply has had it, or else
in a system message before the first reply that had it. A withdrawn one is not sent at all.

Each reply stores the digests of its instructions, so another process finds the same places.
"""

import hashlib
from collections.abc import Iterable, Sequence

from ._reader import Json, Record


def to_record(instructions: Iterable[str]) -> Json:
    """Return what a reply stores of its instructions."""
    return {"instructions": [_digest(text) for text in instructions]}


def place(
    instructions: Sequence[str], messages: list[Json], records: Sequence[Record], cache_mark: Json
) -> tuple[list[str], list[Json]]:
    """Return the instructions of the system prompt, and `messages` with the others among them."""
    # By the number of the reply. The last is the reply that is being asked for.
    had = {n: set(r["instructions"]) for n, r in enumerate(records) if "instructions" in r}
    had[len(records)] = set(map(_digest, instructions))

    starts: dict[str, int] = {}
    changes: list[int] = []
    previous: set[str] | None = None
    for number, current in had.items():
        if previous is not None and current != previous:
            starts |= dict.fromkeys(current - previous, number)
            changes.append(number)
        previous = current

    opening: list[str] = []
    later: dict[int, list[Json]] = {}
    for text in instructions:
        if (start := starts.get(_digest(text))) is None:
            opening.append(text)
        else:
            later.setdefault(start, []).append({"type": "text", "text": text})

    # Messages alternate, so reply n follows the user message 2n.
    placed = list(messages)
    # What changed lately is likely to change again. The cache is cut only at a mark, so one mark
    # reads the prompt up to the change before, and the other writes it up to the last change.
    for number in changes[-2:]:
        *earlier, last = placed[2 * number]["content"]
        content = [*earlier, {**last, "cache_control": cache_mark}]
        placed[2 * number] = {"role": "user", "content": content}
    for number in sorted(later, reverse=True):
        placed.insert(2 * number + 1, {"role": "system", "content": later[number]})
    return opening, placed


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:12]
