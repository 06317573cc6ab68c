"""Playing a script, with one position for each thread."""

import asyncio
import bisect
import re
from collections import OrderedDict

from attrs import evolve

from hookstead import Model, ModelError, ModelReply, ModelRequest

from ._script import ReplyScript, ScriptLine

_MAX_THREADS = 10_000

# Word by word, as a model streams; but a long text goes in blocks, to keep its events few.
_WORD = re.compile(r"\s*\S+|\s+")
_BLOCK = re.compile(r".{1,2000}", re.DOTALL)


class ScriptedModel(Model):
    """A model that answers each call with the next line of a script."""

    def __init__(self, script: ReplyScript) -> None:
        self._script = script
        self._played: OrderedDict[str, int] = OrderedDict()
        """The number of the line that each recent thread played last."""

    async def complete(self, request: ModelRequest) -> ModelReply:
        line = self._next_line(request)
        self._played[request.thread] = line.number
        self._played.move_to_end(request.thread)
        if len(self._played) > _MAX_THREADS:
            self._played.popitem(last=False)

        if line.delay:
            await asyncio.sleep(line.delay)
        text = line.reply.text
        for piece in (_WORD if len(text) <= 2000 else _BLOCK).findall(text):
            request.on_text(piece)

        position = {"digest": self._script.digest, "line": line.number}
        return evolve(line.reply, provider_data={"scripted": position})

    def _next_line(self, request: ModelRequest) -> ScriptLine:
        lines = self._script.lines
        played = self._played.get(request.thread) or self._position_from_history(request)
        index = bisect.bisect_right(lines, played, key=lambda line: line.number)
        if index < len(lines):
            return lines[index]
        if request.step == 0:
            return lines[0]
        raise ModelError(
            f"The script {self._script.path} ends at line {lines[-1].number}, but the turn needs "
            'another reply. Add a line such as {"text": "Done."}.'
        )

    def _position_from_history(self, request: ModelRequest) -> int:
        """Find the position of a turn that another process began, as after an approval."""
        if request.step == 0:
            return 0
        replies = (m.provider_data for m in reversed(request.messages) if m.role == "assistant")
        match next(replies, None):
            case {"scripted": {"digest": self._script.digest, "line": int(number)}}:
                return number
        return 0
