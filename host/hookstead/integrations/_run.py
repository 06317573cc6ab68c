"""One run of a framework's agent, as one turn of a session."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from attrs import evolve, frozen

from hookstead import (
    Additions,
    ExternalSession,
    HooksteadError,
    Permit,
    Review,
    StoreError,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
)
from hookstead.adapters import Feature, ToolMap

from ._calls import Call, as_hooks_see, misleading_args, tool_args
from ._framework import UNSUPPORTED
from ._governor import Governor
from ._images import readable_images, without_images

CHANGED = "The call or its question changed while it waited for a person. Make the call again."


class UserAnswer(NamedTuple):
    """What a person has said, in the framework's own way, about a call that paused."""

    approved: bool
    reason: str = ""


@frozen
class Verdict:
    """Whether a call may run, and with which arguments."""

    decision: Literal["run", "deny", "ask"]
    reason: str
    """The model reads it after a denial, and the person at a question."""
    args: dict[str, Any]
    """The final arguments, under the tool's own names."""
    is_rewritten: bool
    permit: Permit


class Change(NamedTuple):
    """What the model is to read in place of a result."""

    text: str
    is_addition: bool
    """The plugins have only added context, so the result's images and other media may stay."""


class Run:
    """Call `begin` for a prompt, and `close` at the end. A run that resumes needs no `begin`.

    No method for a call raises: a failure denies the call, or withholds its result. The others
    raise only `HooksteadError`, if the host cannot open or cannot take the text.

    Args:
        session: The framework's id for the conversation, if it has one.
        parent: The run whose tool has started this one.
    """

    def __init__(
        self,
        governor: Governor,
        session: str | None,
        agent: str | None,
        parent: "Run | None" = None,
    ) -> None:
        self._governor, self._framework, self._parent = governor, governor.framework, parent
        self._id, self._agent = session, agent or "default"
        self._cwd = str(Path(governor.cwd or "").absolute())
        self._session: ExternalSession | None = None
        self._opening = asyncio.Lock()
        self._additions: Additions | None = None
        self._plugin_tools: dict[str, ToolSpec] = {}
        self._notified: set[str] = set()

    async def _open(self) -> ExternalSession:
        if self._session is None:
            async with self._opening:
                if self._session is None:
                    parent = (await self._parent._open()).id if self._parent else None
                    session = (await self._governor.host()).session(
                        self._framework.name,
                        id=self._id,
                        cwd=self._cwd,
                        agent=self._agent,
                        parent=parent,
                    )
                    self._session = await session.__aenter__()
        return self._session

    async def close(self, error: BaseException | None = None) -> None:
        """End the turn, as failed if there is an `error`. One whose call waits stays open."""
        session, self._session = self._session, None
        if session:
            self._id = self._id or session.id
            try:
                await asyncio.shield(session.__aexit__(None, error))  # The run may be cancelled.
            except StoreError as failure:  # The app must get its answer all the same.
                logging.getLogger("hookstead").warning("The run was not recorded. %s", failure)

    async def keep_turn(self) -> None:
        """Have `close` leave the turn open: the framework or a sub-agent has paused the run."""
        await (await self._open()).keep_turn()

    async def begin(self, prompt: str) -> Review:
        """Submit the prompt. If that is denied, the model must never read it."""
        self._additions = None
        return await (await self._open()).before_turn(prompt)

    async def resume(self, prompt: str) -> Review:
        """Begin again if the turn has ended, since the turn's patches have ended with it.

        This is for a framework that can take a run up after a failure, or replay part of one.
        """
        is_open = await (await self._open()).has_turn()
        return Review(text=prompt) if is_open else await self.begin(prompt)

    async def plugin_tools(self, taken: Iterable[str] = ()) -> tuple[ToolSpec, ...]:
        """Return the tools to add to the agent's own, whose names are `taken`.

        Hook their calls like any other, and let `run_plugin_tool` do the work.
        """
        offered, own = (await self._turn_additions()).tools, {*taken}
        for name in own & {tool.name for tool in offered}:
            await self.notify(f"A plugin's tool {name!r} is left out: the agent has one so named.")
        self._plugin_tools = {tool.name: tool for tool in offered if tool.name not in own}
        return tuple(self._plugin_tools.values())

    def is_plugin_tool(self, name: str) -> bool:
        """Say whether `plugin_tools` has returned this one."""
        return name in self._plugin_tools

    async def before_step(self) -> Review:
        """Announce a model call. The `instructions` are all that the plugins add to it."""
        added, review = await self._turn_additions(), await (await self._open()).before_step()
        return evolve(review, instructions=added.instructions + review.instructions)

    async def after_step(
        self,
        text: str,
        calls: Iterable[Call] = (),
        *,
        is_final: bool | None = None,
        usage: Usage | None = None,
        model: str | None = None,
    ) -> Review:
        """Submit a model's reply, which `is_final` by default if it has no calls.

        On `deny`, end the run with the reason. On `retry`, send the model back with it; if the
        reply has calls, they are denied with it. Otherwise `text` is what the reply is to say.
        """
        session, proposed = await self._open(), [*map(self._for_step_hooks, calls)]
        review = await session.after_step(text, proposed, usage=usage, model=model or "")
        if review.allowed and (not proposed if is_final is None else is_final):
            return await session.after_turn(review.text)
        return review

    async def question(self, call: Call) -> tuple[str, dict[str, Any]] | None:
        """Return the reason and the arguments that a call has paused with, if it is waiting."""
        try:
            asked = await (await self._open()).question(call.id)
        except HooksteadError:
            return None
        return (asked.prompt, tool_args(asked.call, self._tool_map(call))) if asked else None

    async def before_tool(
        self, call: Call, *, answer: UserAnswer | None = None, can_pause: bool = True
    ) -> Verdict:
        """Have a call judged, once. After an `ask`, come back with the same call and the `answer`.

        An answer counts only for the form of the call that the person was shown.
        """
        tool = self._tool_map(call)
        try:
            seen = as_hooks_see(call, tool, self._cwd)
            permit = await self._permit(seen, answer)
            if permit.decision == "ask" and not can_pause:
                permit = await self._deny_without_pause(permit)
            if permit.allowed and permit.env and not self.is_plugin_tool(call.name):
                await self.warn_unsupported(Feature.ENV, UNSUPPORTED[Feature.ENV])
        except HooksteadError as error:
            permit = Permit(ToolCall(call.id, call.name), "deny", undecided(error))
            return Verdict("deny", permit.reason, {}, False, permit)

        is_rewritten = permit.call.args != seen.args or bool(misleading_args(call, tool))
        args = tool_args(permit.call, tool) if is_rewritten else dict(call.args)
        decision: Literal["run", "deny", "ask"] = (
            "run" if permit.allowed else "ask" if permit.decision == "ask" else "deny"
        )
        return Verdict(decision, permit.reason, args, is_rewritten, permit)

    async def refuse(self, call_id: str, reason: str = "") -> None:
        """Record a person's refusal, where the framework then calls no hook for the call."""
        session = await self._open()
        if question := await session.question(call_id):
            await session.deny(Permit(question.call), reason)

    async def run_plugin_tool(self, verdict: Verdict) -> ToolResult:
        """Run a call to one of `plugin_tools`. Pass its result to `after_tool`, as any other."""
        try:
            result = await (await self._open()).run_tool(verdict.permit)
        except HooksteadError as error:
            return ToolResult("error", error=str(error))
        return result.with_text(without_images(result.text)) if result.images else result

    async def review_result(
        self, verdict: Verdict, text: str, media: Iterable[object] = (), *, failed: bool = False
    ) -> Change | None:
        """Submit all of a result's text, and its `media`: each as bytes, base64 or a URL."""
        images = readable_images(media)
        result = ToolResult("error", error=text) if failed else ToolResult("success", text)
        try:
            session = await self._open()
            reviewed = await session.after_tool(verdict.permit.call, evolve(result, images=images))
        except HooksteadError as error:
            return Change(f"The result was withheld. {undecided(error)}", is_addition=False)
        has_images = {*images} <= {*reviewed.images}
        if has_images and reviewed.text == text:
            return None
        # If the text was replaced, drop all media: it may show what a hook removed.
        return Change(reviewed.text, has_images and reviewed.text.startswith(text))

    async def after_tool(
        self, verdict: Verdict, text: str, media: Sequence[object] = (), *, failed: bool = False
    ) -> str | None:
        """As `review_result`, for a framework that can replace a result only with plain text."""
        if (change := await self.review_result(verdict, text, media, failed=failed)) is None:
            return None
        return without_images(change.text) if media and change.is_addition else change.text

    async def notify(self, text: str) -> None:
        """Tell the person, once."""
        if text not in self._notified:
            self._notified.add(text)
            await (await self._open()).notify(text)

    async def warn_ungoverned(self, what: str) -> None:
        """Tell the person of something that no hook sees, such as `the hosted tool web_search`."""
        await self.notify(f"No plugin judges {what}: {self._framework.name} gives no hook for it.")

    async def warn_unsupported(self, feature: Feature, instead: str) -> None:
        """Tell the person that this run cannot obey a plugin's answer, and what happens instead."""
        name, label = self._framework.name, feature.value[0]
        await self.notify(f"{name} cannot {label[0].lower()}{label[1:]}: {instead}.")

    async def _turn_additions(self) -> Additions:
        self._additions = self._additions or await (await self._open()).additions()
        return self._additions

    def _tool_map(self, call: Call) -> ToolMap:
        if self.is_plugin_tool(call.name):
            return ToolMap("other")  # The host knows its kind.
        return self._governor.tool(call.name, call.tool)

    def _for_step_hooks(self, call: Call) -> ToolCall:
        """A call that cannot be read is passed on without arguments. `before_tool` denies it."""
        try:
            return as_hooks_see(call, self._tool_map(call), self._cwd)
        except HooksteadError:
            return ToolCall(call.id, call.name)

    async def _permit(self, call: ToolCall, answer: UserAnswer | None) -> Permit:
        session = await self._open()
        judge = (
            session.before_plugin_tool if self.is_plugin_tool(call.name) else session.before_tool
        )
        if answer is None or await session.question(call.id) is None:
            return await judge(call)

        await session.answer(call.id, *answer)
        if (permit := await judge(call)).decision != "ask":
            return permit
        # A framework has one answer for each call, so it cannot ask again.
        return await self._deny_question(permit, CHANGED)

    async def _deny_without_pause(self, permit: Permit) -> Permit:
        how = f"This app cannot pause for a person. {self._framework.how_to_pause}"
        await self.notify(f"A call that needs a person's approval was denied. {how}")
        return await self._deny_question(permit, f"{permit.reason} {how}")

    async def _deny_question(self, permit: Permit, reason: str) -> Permit:
        """Close a question that nobody is going to see."""
        denied = await (await self._open()).deny(permit, reason)
        return evolve(denied, decision="deny", reason=reason)


def undecided(error: HooksteadError) -> str:
    return f"hookstead could not decide: {error}"
