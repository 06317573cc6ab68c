"""A governed wrapper for each type of tool in the OpenAI Agents SDK.

A wrapper belongs to no run: each call looks up its `CallHandler`, and raises if there is none.
"""

import inspect
import operator
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from agents import (
    ApplyPatchOperation,
    ApplyPatchResult,
    ApplyPatchTool,
    CustomTool,
    FunctionTool,
    LocalShellCommandRequest,
    LocalShellTool,
    RunContextWrapper,
    ShellActionRequest,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellCommandRequest,
    ShellResult,
    ShellTool,
    Tool,
    ToolApprovalItem,
)
from agents.run_internal import tool_execution
from agents.tool_context import ToolContext

from hookstead.adapters import ToolMap

from .._calls import Call
from .._run import Verdict
from ._functions import function_call, governed_function, rebuilt
from ._handler import Args, Output, Replaced, call_handler, part_id

_SHELL, _PATCH = ToolMap("shell"), ToolMap("edit", patch="input")
_VERBS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}
_ONE_FILE = re.compile(
    r"\*\*\* Begin Patch\n\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?"
    r"((?:(?!\*\*\* (?:\w+ File|Move to):).*\n)*)\*\*\* End Patch\n?"
)


def governed(tool: Tool) -> Tool:
    """Return the wrapper for a tool, or the tool itself if `is_governable` says no."""
    if isinstance(tool, FunctionTool):
        return governed_function(tool)
    if not is_governable(tool):
        return tool
    # The SDK resumes such a call only with the very object that it paused with.
    fields = [tool, *(value for name, value in vars(tool).items() if name != "_hookstead")]
    seen, wrapper = vars(tool).get("_hookstead", ((), tool))
    if len(seen) != len(fields) or not all(map(operator.is_, seen, fields)):
        wrapper = next(make for type_, make in _WRAPPERS if isinstance(tool, type_))(tool)
        vars(tool)["_hookstead"] = fields, wrapper
    return cast(Tool, wrapper)


def is_governable(tool: Tool) -> bool:
    if isinstance(tool, ShellTool):
        return tool.executor is not None
    return isinstance(tool, FunctionTool | LocalShellTool | ApplyPatchTool | CustomTool)


def calls_in(item: Any, tools: list[Tool], context: RunContextWrapper[Any]) -> list[Call]:
    """Return the calls in an item of a model's reply, as the wrappers will have them judged."""

    def named(type_: type[Tool]) -> str:
        return next((tool.name for tool in tools if isinstance(tool, type_)), "unknown")

    match item.type:
        case "function_call":
            found = next((tool for tool in tools if tool.name == item.name), None)
            return [function_call(found, item.call_id, item.name, item.arguments)]
        case "custom_tool_call":
            return [_custom_call(item.name, item.call_id, item.input)]
        case "local_shell_call":
            return [_local_shell_call(item)]
        case "shell_call" if any(isinstance(t, ShellTool) and t.executor for t in tools):
            action = tool_execution.coerce_shell_call(item).action
            return _shell_calls(named(ShellTool), item.call_id, action)
        case "apply_patch_call":
            operations = tool_execution.coerce_apply_patch_operations(item, context_wrapper=context)
            return [_patch_call(named(ApplyPatchTool), item.call_id, each) for each in operations]
    return []


def _shell_calls(name: str, id: str, action: ShellActionRequest) -> list[Call]:
    """Each is judged alone: in one text, an open quote in the first would hide the second."""
    commands = enumerate(action.commands)
    return [Call(part_id(id, n), name, {"command": command}, _SHELL) for n, command in commands]


def _shell(tool: ShellTool) -> ShellTool:
    def final(action: ShellActionRequest, args: list[Args]) -> ShellActionRequest:
        return replace(action, commands=[each["command"] for each in args])

    async def needs_approval(context: Any, action: ShellActionRequest, id: str) -> bool:
        return await call_handler().pauses(
            _shell_calls(tool.name, id, action),
            lambda args: _applies(tool.needs_approval, context, final(action, args), id),
        )

    async def executor(request: ShellCommandRequest) -> Any:
        async def work(verdicts: list[Verdict]) -> Output:
            data = request.data
            if any(verdict.is_rewritten for verdict in verdicts):  # `raw` has the old commands.
                action = final(data.action, [verdict.args for verdict in verdicts])
                data = replace(data, action=action, raw=None)
            result = await _call(tool.executor, replace(request, data=data))
            if not isinstance(result, ShellResult):
                return Output(result, str(result))
            outputs = [*map(tool_execution.normalize_shell_output, result.output)]
            failed = any(each.exit_code or each.status == "timeout" for each in outputs)
            return Output(result, tool_execution.render_shell_outputs(outputs), failed)

        calls = _shell_calls(tool.name, request.data.call_id, request.data.action)
        if not isinstance(result := await call_handler().execute(calls, work), Replaced):
            return result
        outcome = ShellCallOutcome("exit", exit_code=int(result.failed))
        return ShellResult([ShellCommandOutput(result.text, outcome=outcome)])

    approver = _approver(tool.on_approval)
    return rebuilt(tool, executor=executor, needs_approval=needs_approval, on_approval=approver)


def _local_shell_call(data: Any) -> Call:
    action = data.action
    args = {"command": action.command, "workdir": action.working_directory, "env": action.env}
    return Call(data.call_id, "local_shell", {k: v for k, v in args.items() if v}, _SHELL)


def _local_shell(tool: LocalShellTool) -> LocalShellTool:
    async def executor(request: LocalShellCommandRequest) -> Any:
        async def work(verdicts: list[Verdict]) -> Output:
            data, args = request.data, verdicts[0].args
            if verdicts[0].is_rewritten:
                changes = {"working_directory": args.get("workdir"), "env": args.get("env", {})}
                action = data.action.model_copy(update=changes | {"command": _argv(args)})
                data = data.model_copy(update={"action": action})
            result = await _call(tool.executor, replace(request, data=data))
            return Output(result, str(result))

        return _plain(await call_handler().execute([_local_shell_call(request.data)], work))

    return rebuilt(tool, executor=executor)


def _argv(args: Args) -> list[str]:
    """A rewrite is a command line, which needs a shell if it is more than a list of words."""
    command = args["command"]
    is_words = re.fullmatch(r"(?:[\w@%+:,./ -]|(?<=[\w'])=|'[^']*')*", command, re.ASCII)
    words = shlex.split(command) if is_words else []
    return words if words and "=" not in words[0] else ["sh", "-c", command]


def _patch_call(name: str, id: str, operation: ApplyPatchOperation) -> Call:
    """Hooks read a change as a patch in the `*** Begin Patch` format, as they do for Codex."""
    lines = ["*** Begin Patch", f"*** {_VERBS[operation.type]} File: {operation.path}"]
    lines += [f"*** Move to: {operation.move_to}"] if operation.move_to else []
    lines += [operation.diff.removesuffix("\n")] if operation.diff else []
    return Call(id, name, {"input": "\n".join([*lines, "*** End Patch"])}, _PATCH)


def _patched(operation: ApplyPatchOperation, args: Args) -> ApplyPatchOperation:
    if args == _patch_call("", "", operation).args:
        return operation
    if not (match := _ONE_FILE.fullmatch(args["input"])):
        raise ValueError("A plugin has rewritten the patch, but not to a change of one file.")
    type_: Any = next(type_ for type_, verb in _VERBS.items() if verb == match[1])
    return replace(operation, type=type_, path=match[2], move_to=match[3], diff=match[4] or None)


class _Editor:
    def __init__(self, tool: ApplyPatchTool) -> None:
        self._tool = tool

    async def apply(self, operation: ApplyPatchOperation) -> Any:
        async def work(verdicts: list[Verdict]) -> Output:
            for path in filter(None, [operation.path, operation.move_to]):
                if path != path.strip() or not path.isprintable():  # The hooks saw another file.
                    raise ValueError(f"A patch cannot name the path {path!r}. Use a plain one.")
            final = _patched(operation, verdicts[0].args)
            result = await _call(getattr(self._tool.editor, final.type), final)
            read = tool_execution.normalize_apply_patch_result(result) or ApplyPatchResult()
            return Output(result, read.output or "", read.status == "failed")

        call = _patch_call(self._tool.name, operation.call_id or "", operation)
        if not isinstance(result := await call_handler().execute([call], work), Replaced):
            return result
        return ApplyPatchResult("failed" if result.failed else "completed", result.text)

    create_file = update_file = delete_file = apply


def _apply_patch(tool: ApplyPatchTool) -> ApplyPatchTool:
    async def needs_approval(context: Any, operation: ApplyPatchOperation, id: str) -> bool:
        async def tool_asks(args: list[Args]) -> bool:
            try:
                final = _patched(operation, args[0])
            except ValueError:
                return False  # The editor refuses it.
            return await _applies(tool.needs_approval, context, final, id)

        return await call_handler().pauses([_patch_call(tool.name, id, operation)], tool_asks)

    approver = _approver(tool.on_approval)
    return rebuilt(tool, editor=_Editor(tool), needs_approval=needs_approval, on_approval=approver)


def _custom_call(name: str, id: str, text: str) -> Call:
    return Call(id, name, {"input": text}, _PATCH if name == "apply_patch" else None)


def _custom(tool: CustomTool) -> CustomTool:
    async def needs_approval(context: Any, text: str, id: str) -> bool:
        return await call_handler().pauses(
            [_custom_call(tool.name, id, text)],
            lambda args: _applies(tool.runtime_needs_approval(), context, args[0]["input"], id),
        )

    async def invoke(context: ToolContext[Any], text: str) -> Any:
        async def work(verdicts: list[Verdict]) -> Output:
            context.tool_arguments = final = verdicts[0].args["input"]
            # A sandbox's tool also takes JSON, in which the hooks would find no paths.
            if tool.name == "apply_patch" and final.lstrip().startswith(("{", "[")):
                raise ValueError("Give the patch in the `*** Begin Patch` format, not as JSON.")
            result = await _call(tool.on_invoke_tool, context, final)
            return Output(result, str(result))

        call = _custom_call(tool.name, context.tool_call_id, text)
        return _plain(await call_handler().execute([call], work))

    approver = _approver(tool.runtime_on_approval())
    return rebuilt(
        tool,
        on_invoke_tool=invoke,
        runtime_needs_approval=lambda: needs_approval,
        runtime_on_approval=lambda: approver,
    )


def _approver(own: Any) -> Any:
    """A tool's `on_approval` answers in place of a pause, so it is shown what a person would be."""

    async def on_approval(context: Any, item: ToolApprovalItem) -> Any:
        call_handler().annotate(item)
        answer = await _call(own, context, item)
        if isinstance(answer, Mapping):
            await call_handler().answered(item, answer.get("approve"), answer.get("reason") or "")
        return answer

    return on_approval if own else None


async def _applies(rule: Any, *args: Any) -> bool:
    return rule if isinstance(rule, bool) else bool(await _call(rule, *args))


async def _call(function: Any, *args: Any) -> Any:
    result = function(*args)
    return await result if inspect.isawaitable(result) else result


def _plain(result: Any) -> Any:
    return result.text if isinstance(result, Replaced) else result


_WRAPPERS: list[tuple[type, Any]] = [
    (ShellTool, _shell),
    (LocalShellTool, _local_shell),
    (ApplyPatchTool, _apply_patch),
    (CustomTool, _custom),
]
