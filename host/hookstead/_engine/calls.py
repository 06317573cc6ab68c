"""The calls whose tools the host runs itself, each at most once."""

from attrs import evolve

from .._values.calls import ToolCall, ToolResult
from .._values.entries import CallEnded, CallStarted
from .._values.errors import suggest
from .._values.outcomes import Reason
from .._values.permits import Permit
from .actions import Flow, RunTool, Together, TurnContext
from .model_input import Switches
from .pipeline import authorize, denied, finish, prepare, record_end
from .state import OpenCall, Turn

UNCERTAIN = ToolResult(
    "uncertain",
    error="The call was cut off, so it may or may not have taken effect. It was not run again. "
    "Check before you repeat it.",
)
_WOULD_WAIT = "It would have to wait for a person. Use queue_tool, which can wait."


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
    call, tool = open.call, context.manifest.tools.get(open.call.name)
    id = message_id(turn, call)
    if result := _obstacle(context, open):
        yield from record_end(context, call, result, id)
        return True

    if open.started:
        permit = Permit(call)
    else:
        # A tool or a hook queued it. The model's calls met the switches in their step.
        if open.depth:
            open = switched(context, call, open.depth)
        if open.denial and (tool is None or call.fault):  # No allowance could make it run.
            open = evolve(open, denial=Reason(open.denial.reason, ()))
        confirm = bool(tool and tool.confirm and turn.request.confirm)
        permit = yield from authorize(context, open, confirm=confirm)
        if turn.stop and not open.denial:
            return True  # Ending the turn gives the call its result.
        if permit.decision == "ask":
            return False
    return (yield from execute(context, permit, id, open.depth)) is not None


def _obstacle(context: TurnContext, open: OpenCall) -> ToolResult | None:
    """Return the result of a call that cannot be run, whatever the plugins say."""
    call, tools = open.call, context.manifest.tools
    if open.started:
        return None if call.name in tools and tools[call.name].idempotent else UNCERTAIN
    if open.denial is None and call.name not in tools:
        return unknown_tool(context, call)
    return ToolResult("error", error=call.fault) if call.fault and not open.denial else None


def unknown_tool(context: TurnContext, call: ToolCall) -> ToolResult:
    advice = suggest(call.name, context.manifest.tools)
    return ToolResult("error", error=f"There is no tool {call.name!r:.100}. {advice}")


def message_id(turn: Turn, call: ToolCall) -> str:
    return f"{turn.request.id}.{call.id}"


def switched(context: TurnContext, call: ToolCall, depth: int = 0) -> OpenCall:
    """Return a call to one of the agent's tools, denied if a switch has turned that tool off."""
    switches = Switches(context.thread.current_patches)
    denial = switches.against(call, context.manifest.capabilities_of(call.name))
    return OpenCall(call, denial, depth=depth)


def execute(
    context: TurnContext,
    permit: Permit,
    message_id: str | None,
    depth: int = 0,
    key: str | None = None,
) -> Flow[ToolResult | None]:
    """Run a call if it is allowed, and record its end. Return `None` if a sub-agent waits."""
    if permit.allowed:
        permit = yield from prepare(context, permit, depth)
    call = permit.call
    if not permit.allowed:
        return (yield from record_end(context, call, denied(permit.reason), message_id, key))
    result = yield RunTool(call, CallStarted(call, key=key), permit.env, depth)
    return result and (yield from finish(context, call, result, message_id, depth, key))[1]


def invoke(context: TurnContext, call: ToolCall, depth: int, key: str | None) -> Flow[ToolResult]:
    """Run a call for a tool or a hook, now. It is in the journal, but not in the history."""
    thread, tool = context.thread, context.manifest.tools[call.name]
    earlier = thread.written.get(key or "")
    if isinstance(earlier, CallEnded) and earlier.ending:
        return earlier.ending
    if earlier and not tool.idempotent:
        return (yield from record_end(context, call, UNCERTAIN, key=key))

    confirm = tool.confirm and (thread.turn is None or thread.turn.request.confirm)
    permit = yield from authorize(
        context, switched(context, call, depth), confirm=confirm, host_asks=False
    )
    if permit.decision == "ask":
        permit = Permit(call, "deny", f"{permit.reason} {_WOULD_WAIT}")
    result = yield from execute(context, permit, None, depth, key)
    return result or (yield from record_end(context, permit.call, denied(_WOULD_WAIT), key=key))
