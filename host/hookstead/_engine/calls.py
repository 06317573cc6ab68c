"""A tool call: judged, perhaps approved, run at most once, and reviewed."""

from collections.abc import Mapping

from attrs import evolve

from .._values.answers import Amend
from .._values.calls import Approval, ToolCall, ToolResult
from .._values.data import EMPTY, MAX_TEXT
from .._values.entries import Asked, CallEnded, CallStarted
from .._values.errors import suggest
from .._values.ids import digest
from .._values.manifests import ToolManifest
from .._values.messages import Message
from .._values.outcomes import Permit, Reason
from .actions import BlockedError, Confirm, Flow, RunTool, Together, TurnContext
from .hooks import created, run_hooks
from .model_input import Switches
from .state import OpenCall, Turn

UNCERTAIN = ToolResult(
    "uncertain",
    error="The call was cut off, so it may or may not have taken effect. It was not run again. "
    "Check before you repeat it.",
)


def denied(reason: str) -> ToolResult:
    return ToolResult("denied", error=reason)


def run_calls(context: TurnContext, turn: Turn) -> Flow[bool]:
    """Run the next calls that can go together. Return false if any of them has to wait."""
    batch: list[OpenCall] = []
    for open in turn.calls.values():
        tool = context.manifest.tools.get(open.call.name)
        if tool and not tool.parallel:
            batch = batch or [open]
            break
        batch.append(open)
    if len(batch) == 1:
        return (yield from _run(context, turn, batch[0]))
    return all((yield Together([_run(context, turn, open) for open in batch])))


def _run(context: TurnContext, turn: Turn, open: OpenCall) -> Flow[bool]:
    tool = context.manifest.tools.get(open.call.name)
    result: ToolResult | None
    if open.started:
        again = tool is not None and tool.idempotent
        result = (yield from _execute(context, open.call, open.depth)) if again else UNCERTAIN
    elif open.denial:
        result = denied(open.denial.reason)
    elif tool is None:
        advice = suggest(open.call.name, context.manifest.tools)
        result = ToolResult("error", error=f"There is no tool {open.call.name!r:.100}. {advice}")
    elif open.call.fault:
        result = ToolResult("error", error=open.call.fault)
    else:
        verdict = yield from _permit(context, turn, open, tool)
        if turn.stop:
            return True  # Ending the turn gives the call its result.
        if verdict is None:
            return False
        if verdict.decision == "deny":
            result = denied(verdict.reason)
        else:
            result = yield from _execute(context, verdict.call, open.depth)
    if result is not None:
        yield from end_call(context, turn, open.call, result)
    return result is not None


def judge(
    context: TurnContext, call: ToolCall, depth: int = 0, *, recheck: bool = False
) -> Flow[Permit]:
    outcome = yield from run_hooks(
        context, "tool.execute.before", call.id, {"call": call}, depth, recheck=recheck
    )
    return outcome.merged or Permit(call)


def _permit(
    context: TurnContext, turn: Turn, open: OpenCall, tool: ToolManifest
) -> Flow[Permit | None]:
    """Return whether the call may run, and in what form; or `None` while a person is awaited."""
    if open.approval is None:
        if refusal := _switched_off(context, open.call) if open.depth else None:
            return refusal
        verdict = yield from judge(context, open.call, open.depth)
        question = _question(verdict, tool, turn.request.confirm, open.question)
        if verdict.decision == "deny" or question is None:
            return verdict
        yield asked(context.thread.id, verdict.call, question)

    while approval := open.approval:
        if open.reply is None and not turn.stop and (reply := (yield Confirm(approval))):
            yield reply
        if open.reply is None:
            break
        if not open.reply.approved:
            return Permit(open.call, "deny", refusal_by(open.reply.by, open.reply.reason))
        # Days may have passed, and the host-wide plugins are today's.
        verdict = yield from judge(context, approval.call, open.depth, recheck=True)
        if verdict.decision != "ask" or {*verdict.plugins} <= {*approval.plugins}:
            return verdict
        plugins = tuple(dict.fromkeys(approval.plugins + verdict.plugins))
        yield asked(context.thread.id, approval.call, Reason(verdict.reason, plugins))
    return None


def refusal_by(person: str, reason: str) -> str:
    return f"Denied by {person}: {reason}" if reason else f"Denied by {person}."


def asked(thread: str, call: ToolCall, question: Reason) -> Asked:
    id = digest(thread, call, question.plugins)[:12]
    return Asked(Approval(id, thread, call, question.reason, question.plugins))


def _question(
    verdict: Permit, tool: ToolManifest, confirm: bool, earlier: Reason | None = None
) -> Reason | None:
    questions = [earlier] if earlier else []
    if verdict.decision == "ask":
        questions.append(Reason(verdict.reason, verdict.plugins))
    if questions:
        plugins = dict.fromkeys(plugin for question in questions for plugin in question.plugins)
        return Reason("\n".join(question.reason for question in questions), tuple(plugins))
    if tool.confirm and confirm and verdict.decision != "allow":
        return Reason(f"Run {tool.name}?", ())
    return None


def _switched_off(context: TurnContext, call: ToolCall) -> Permit | None:
    """A switch binds calls from tools and hooks too. The model's are checked in its step."""
    thread = context.thread
    patches = thread.patches + (thread.turn.patches if thread.turn else ())
    if plugins := Switches(patches).against(context.manifest, call.name):
        return Permit(call, "deny", f"The tool {call.name!r} is switched off.", plugins)
    return None


def _execute(
    context: TurnContext, call: ToolCall, depth: int, key: str | None = None
) -> Flow[ToolResult | None]:
    variables: Mapping[str, str] = EMPTY
    if call.kind == "shell":
        args = {"cwd": context.thread.created.cwd}
        outcome = yield from run_hooks(context, "shell.env", call.id, args, depth)
        if outcome.failure:
            return denied(outcome.failure)
        variables = outcome.merged or EMPTY

    result: ToolResult | None = yield RunTool(call, CallStarted(call, key=key), variables, depth)
    if result is None:
        return None
    return amended(result, (yield from review(context, call, result, depth)))


def review(
    context: TurnContext, call: ToolCall, result: ToolResult, depth: int = 0
) -> Flow[Amend | None]:
    args = {"call": call, "result": result}
    return (yield from run_hooks(context, "tool.execute.after", call.id, args, depth)).merged  # type: ignore[no-any-return]


def amended(result: ToolResult, amend: Amend | None) -> ToolResult:
    if amend is None or (amend.text is None and amend.context is None):
        return result
    text = result.text if amend.text is None else amend.text
    return result.with_text("\n\n".join(filter(None, (text, amend.context)))[:MAX_TEXT])


def changed_by(call: ToolCall, result: ToolResult) -> tuple[str, ...]:
    return call.paths if call.kind in ("write", "edit") and result.status == "success" else ()


def end_call(context: TurnContext, turn: Turn, call: ToolCall, result: ToolResult) -> Flow[None]:
    message = Message(
        "tool",
        result.text[:MAX_TEXT],
        id=f"{turn.request.id}.{call.id}",
        call_id=call.id,
        status=result.status,
        side=context.thread.history.messages[-1].side if context.thread.history.messages else "a",
    )
    try:
        message = yield from created(context, message)
    except BlockedError as failure:
        message = evolve(message, content=f"The result was withheld. {failure}")
    yield CallEnded(call.id, call.name, result.status, message, changed=changed_by(call, result))


def invoke(context: TurnContext, call: ToolCall, depth: int, key: str | None) -> Flow[ToolResult]:
    """Run a call for a tool or a hook, now. It is in the journal, but not in the history."""
    thread, tool = context.thread, context.manifest.tools[call.name]
    earlier = thread.written.get(key or "")
    if isinstance(earlier, CallEnded) and earlier.ending:
        return earlier.ending

    result: ToolResult | None = UNCERTAIN
    waits = "It would have to wait for a person. Use queue_tool, which can wait."
    if earlier is None or tool.idempotent:
        verdict = _switched_off(context, call) or (yield from judge(context, call, depth))
        confirm = thread.turn.request.confirm if thread.turn else True
        if verdict.decision == "deny":
            result = denied(verdict.reason)
        elif question := _question(verdict, tool, confirm):
            result = denied(f"{question.reason} {waits}")
        else:
            call = verdict.call
            result = yield from _execute(context, call, depth, key)
    result = result or denied(waits)
    yield CallEnded(
        call.id, call.name, result.status, None, result, changed_by(call, result), key=key
    )
    return result
