"""Running a `prompt` or an `agent` handler: the question to a model, and its verdict."""

import json
import re

from hookstead import HooksteadError

from . import _transcript
from ._context import NativeContext
from ._evaluators import EVALUATORS
from ._hook_files import NativeHandler
from ._replies import HookReply
from ._translation import Json

_STOP_EVENTS = ("Stop", "SubagentStop")
_PLACEHOLDER = re.compile(r"\\\$|\$ARGUMENTS")


async def evaluate(handler: NativeHandler, payload: Json, ctx: NativeContext) -> HookReply:
    question = _question(handler.target, json.dumps(payload, ensure_ascii=False))
    if handler.event in _STOP_EVENTS:
        conversation = await _transcript.excerpt(ctx)
        question = (
            f"The conversation so far, one message on each line:\n{conversation}\n\n{question}"
        )
    # A name such as "haiku" means something only to Claude Code.
    named = str(handler.options.get("model", ""))
    model = named if ":" in named else ctx.settings.model

    result = await ctx.thread.run_agent(EVALUATORS[handler.type], question, model=model)
    if result.status != "completed":
        raise HooksteadError(f"its model's turn ended as {result.status}: {result.text}")
    return _verdict(handler, result.text)


def _question(template: str, event: str) -> str:
    r"""Put the event in place of `$ARGUMENTS`, or else at the end. `\$` is a plain `$`."""
    if "$ARGUMENTS" not in _PLACEHOLDER.findall(template):
        template += "\n\n$ARGUMENTS"
    return _PLACEHOLDER.sub(lambda found: event if found[0] == "$ARGUMENTS" else "$", template)


def _verdict(handler: NativeHandler, answer: str) -> HookReply:
    """Read the model's answer. Prose may surround its JSON."""
    try:
        data = json.loads(answer[answer.index("{") : answer.rindex("}") + 1])
    except (ValueError, RecursionError):
        data = {}
    legacy = {"approve": True, "block": False}.get(str(data.get("decision")))
    if not isinstance(ok := data.get("ok", legacy), bool):
        raise HooksteadError(f"the model gave no verdict, but {answer!r:.200}.")

    hook, event, is_prompt = handler.label, handler.event, handler.type == "prompt"
    reason = str(data.get("reason") or f"Blocked by the hook {hook}.")
    if ok:
        return HookReply(hook=hook)
    if is_prompt and event in _STOP_EVENTS and data.get("impossible") is True:
        return HookReply(hook=hook, message=f"The hook {hook} cannot be satisfied: {reason}")
    ends_turn = is_prompt and event in ("PreToolUse", "PostToolUse")
    stop = reason if ends_turn and handler.options.get("continueOnBlock") is not True else None
    return HookReply(hook=hook, block=reason, stop=stop)
