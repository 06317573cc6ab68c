"""How answers chain from hook to hook, and merge into one. All of it is pure."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from attrs import evolve, fields_dict, has

from .._values.answers import Allow, Amend, Ask, Compaction, Decision, Deny, Rewrite, TurnDecision
from .._values.calls import ToolCall
from .._values.convert import plain
from .._values.data import MAX_TEXT, freeze, parse_json
from .._values.errors import InvalidError
from .._values.images import check_loaded
from .._values.messages import Message
from .._values.outcomes import (
    ANSWER_NAMES,
    Answer,
    Failure,
    MergedDecision,
    Messages,
    Patches,
    PluginPatch,
    Reason,
    Variables,
)
from .._values.permits import Opinion, Permit, strictest

Args = Mapping[str, Any]


def checked(value: Any, args: Args, typed_output: Callable[[Any], Any]) -> Any:
    """Return a hook's answer in the form that is merged. Refuse one that cannot be obeyed."""
    if has(type(value)) and type(value) not in ANSWER_NAMES:  # A subclass counts as its base.
        bases = (kind for kind in type(value).__mro__ if kind in (*ANSWER_NAMES, Message))
        if base := next(bases, None):
            value = base(**{name: getattr(value, name) for name in fields_dict(base)})
    match value:
        case Mapping():
            for name, text in value.items():
                if not (isinstance(name, str) and isinstance(text, str)):
                    raise InvalidError(f"The variable {name!r:.60} and its value must be strings.")
                if not name or "=" in name or "\0" in name + text:
                    raise InvalidError(f"{name!r} cannot be set as an environment variable.")
            return Variables(dict(value))
        case Message():
            check_loaded(value.images)
            return Messages((value,))
        case list() | tuple():
            if not all(isinstance(item, Message) for item in value):
                raise InvalidError("Return a list of Message, or None.")
            check_loaded(image for message in value for image in message.images)
            return Messages(tuple(value))
        case Decision():
            # A mistyped id would let the call through in silence.
            proposed = {call.id for call in args["tool_calls"]}
            if unknown := {*value.deny, *value.approve} - proposed:
                raise InvalidError(f"No proposed call has the id {min(unknown)!r}. Use call.id.")
        case TurnDecision() if args["output"] is not None:
            return _with_both(value, typed_output)
        case TurnDecision() if value.output is not None:
            raise InvalidError("The agent has no output schema. Replace `text` instead.")
    return value


def _with_both(decision: TurnDecision, typed_output: Callable[[Any], Any]) -> TurnDecision:
    """The text and the output are one answer, so the next hook sees both changed."""
    try:
        if decision.output is not None:
            text = json.dumps(freeze(plain.unstructure(decision.output)), ensure_ascii=False)
            decision = evolve(decision, text=text)
        if decision.text is None:
            return decision
        return evolve(decision, output=typed_output(freeze(parse_json(decision.text))))
    except InvalidError as error:
        raise InvalidError(f"it broke the output schema: {error}") from None


def chain(
    value: Any, args: dict[str, Any], rewritten: Callable[[ToolCall, Args], ToolCall]
) -> None:
    """Change `args` so that the next hook sees what this answer left."""
    match value:
        case Rewrite():
            args["call"] = rewritten(args["call"], value.args)
        case Decision() | TurnDecision():
            if value.text is not None:
                args["text"] = value.text
            if isinstance(value, TurnDecision) and value.output is not None:
                args["output"] = value.output
        case Amend(text=str(text)):
            args["result"] = args["result"].with_text(text)
        case Failure() if "result" in args:
            args["result"] = args["result"].with_text(_withheld(value))
        case Messages((changed,)) if "message" in args:
            args["message"] = evolve(
                args["message"],
                content=changed.content,
                silent=changed.silent,
                metadata=changed.metadata,
                images=changed.images,
            )
        case Messages():
            args["messages"] = value.messages


def _withheld(failure: Failure) -> str:
    # Leave out the failure's cause: it is often an exception that quotes the result.
    return f"The result was withheld: {failure.reason.partition(': ')[0]}."


def _of(kind: Any, answers: Iterable[Answer]) -> list[Answer]:
    return [answer for answer in answers if isinstance(answer.value, kind)]


def _joined(reasons: Iterable[tuple[str, str | None]]) -> Reason | None:
    given = dict.fromkeys((plugin, reason) for plugin, reason in reasons if reason is not None)
    if not given:
        return None
    plugins = tuple(dict.fromkeys(plugin for plugin, _ in given))
    return Reason("\n".join(dict.fromkeys(reason for _, reason in given))[:MAX_TEXT], plugins)


def _block(answers: Sequence[Answer]) -> str | None:
    objection = _joined(
        (a.plugin, a.value.reason if isinstance(a.value, Failure) else a.value.block)
        for a in answers
    )
    return objection.reason if objection else None


def permit(answers: Sequence[Answer], args: Args) -> Permit:
    opinions = [Opinion("deny", a.value.reason, (a.plugin,)) for a in _of(Deny | Failure, answers)]
    opinions += [Opinion("ask", a.value.reason, (a.plugin,)) for a in _of(Ask, answers)]
    # An allow holds only for the form of the call that it was given for.
    if any(type(a.value) is Allow for a in _of(Allow | Rewrite, answers)[-1:]):
        opinions.append(Opinion("allow"))
    return Permit(args["call"], *strictest(opinions))


def failures_only(answers: Sequence[Answer], args: Args) -> None:
    """For a point that has no answers, but whose failure still stops what comes next."""


def patches(answers: Sequence[Answer], args: Args) -> Patches:
    given = (PluginPatch(a.plugin, a.value) for a in answers if not isinstance(a.value, Failure))
    return Patches(tuple(given), _block(answers))


def review(answers: Sequence[Answer], args: Args) -> MergedDecision:
    decisions = _of(Decision | TurnDecision, answers)

    def by_call(field: str) -> dict[str, Reason]:
        named = [(a.plugin, getattr(a.value, field)) for a in _of(Decision, answers)]
        objections = {
            id: _joined((plugin, reasons.get(id)) for plugin, reasons in named)
            for _, ids in named
            for id in ids
        }
        return {id: objection for id, objection in objections.items() if objection}

    has_text = any(a.value.text is not None for a in decisions)
    has_output = any(a.value.output is not None for a in _of(TurnDecision, answers))
    return MergedDecision(
        text=args["text"] if has_text else None,
        output=freeze(plain.unstructure(args["output"])) if has_output else None,
        deny=by_call("deny"),
        approve=by_call("approve"),
        retry=_joined((a.plugin, a.value.retry) for a in decisions),
        block=_block(answers),
    )


def amendment(answers: Sequence[Answer], args: Args) -> Amend:
    if failures := _of(Failure, answers):
        return Amend(text=_withheld(failures[0].value))
    replaced = any(a.value.text is not None for a in answers)
    context = "\n\n".join(a.value.context for a in answers if a.value.context)
    return Amend(text=args["result"].text if replaced else None, context=context[:MAX_TEXT] or None)


def variables(answers: Sequence[Answer], args: Args) -> dict[str, str]:
    return {k: v for a in _of(Variables, answers) for k, v in a.value.values.items()}


def compaction(answers: Sequence[Answer], args: Args) -> Compaction:
    given = [answer.value for answer in _of(Compaction, answers)]
    prompts = [value.prompt for value in given if value.prompt]
    return Compaction(
        context=[line for value in given for line in value.context],
        prompt=prompts[-1] if prompts else None,
        skip=next((value.skip for value in given if value.skip), None),
    )


def message(answers: Sequence[Answer], args: Args) -> Any:
    return args["message"]


def messages(answers: Sequence[Answer], args: Args) -> Any:
    return args["messages"]
