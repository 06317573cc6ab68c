"""Each of pluggy's silent failures, as the author of a plugin meets it here."""

import asyncio
import functools

import pytest

from hookstead import Allow, Deny, Patch, hookimpl
from support.hooks import answering, play, plugin


async def load_error(module):
    """A plugin that config names, and that cannot load, gives its cause to every call."""
    played = await play(plugins={"mine": module}, tables={"mine": {}})
    assert played.ran == []
    assert "Plugin 'mine' could not load" in played.told
    return played.told


async def test_a_misspelt_hook_is_an_error_that_names_the_right_one():
    error = await load_error(plugin(tool_exeucte_before=lambda: None))
    assert "no hook named 'tool_exeucte_before'. Did you mean 'tool_execute_before'?" in error


async def test_a_hook_without_its_decorator_is_an_error():
    class Guard:
        def tool_execute_before(self):
            return Deny("no")

    assert "Put @hookimpl above it" in await load_error(Guard())


async def test_a_plugin_that_fails_to_register_leaves_none_of_its_hooks():
    seen = []
    await load_error(plugin(step_before=lambda: seen.append(1), turn_after=lambda txet: None))
    assert seen == []


@pytest.mark.parametrize("hook", [lambda cal: None, lambda cal=None: None, lambda *, cal: None])
async def test_a_misspelt_argument_is_an_error_that_names_the_right_one(hook):
    error = await load_error(plugin(tool_execute_before=hook))
    assert "no argument 'cal'. Did you mean 'call'?" in error


async def test_a_positional_only_argument_is_an_error():
    assert "Remove the `/`" in await load_error(plugin(tool_execute_before=lambda call, /: None))


@pytest.mark.parametrize(
    "hook",
    [
        lambda call=None: Deny(call.command),
        lambda *, call: Deny(call.command),
        lambda *, call=None, limit=2: Deny(call.command[:limit]),
    ],
    ids=["default", "keyword-only", "its own default"],
)
async def test_any_named_parameter_gets_its_value(hook):
    assert (await play(plugins={"mine": plugin(tool_execute_before=hook)})).told == "ls"


async def test_an_early_allow_does_not_hide_a_later_denial():
    played = await play(plugins=answering("tool_execute_before", a=Allow(), b=Deny("no")))
    assert (played.ran, played.told) == ([], "no")


async def test_an_exception_does_not_skip_the_remaining_hooks():
    plugins = {"a": plugin(tool_execute_before=lambda: 1 / 0)}
    played = await play(plugins=plugins | answering("tool_execute_before", b=Deny("no")))
    answers = played.answers("tool.execute.before")
    assert [(a["plugin"], a["answer"]) for a in answers] == [("a", "failure"), ("b", "deny")]


@pytest.mark.parametrize("style", ["wrapper", "hookwrapper"])
async def test_a_wrapper_is_refused_since_it_could_swallow_a_denial(style):
    def wrap():
        yield

    error = await load_error(plugin(tool_execute_before=hookimpl(**{style: True})(wrap)))
    assert "is a wrapper" in error


async def test_a_generator_is_refused():
    def hook():
        yield Deny("no")

    assert "do not yield" in await load_error(plugin(tool_execute_before=hook))


async def refuse(call):
    await asyncio.sleep(0)
    return Deny(f"not {call.command}")


@functools.wraps(refuse)
def decorated(**arguments):
    return refuse(**arguments)


@pytest.mark.parametrize("hook", [refuse, decorated, lambda call: refuse(call)])
async def test_an_async_hook_is_awaited_however_it_is_wrapped(hook):
    played = await play(plugins={"mine": plugin(tool_execute_before=hookimpl(hook))})
    assert played.told == "not ls"


async def test_a_marked_callable_that_is_no_function_is_not_skipped_in_silence():
    class Rule:
        def __call__(self, call):
            return Deny("no")

    assert (await play(plugins={"mine": plugin(tool_execute_before=hookimpl(Rule()))})).ran == []


async def test_an_async_registration_hook_is_refused():
    async def register():
        return []

    assert "plain def" in await load_error(plugin(register_capabilities=register))


async def test_specname_lets_a_plugin_have_two_hooks_at_one_point():
    mark = hookimpl(specname="turn_before")
    module = plugin(
        first=mark(lambda: Patch(instructions="one")),
        second=mark(lambda: Patch(instructions="two")),
    )
    played = await play("done", plugins={"mine": module})
    assert played.model.requests[0].instructions == ("one", "two")


async def test_an_optional_hook_of_a_later_version_is_passed_over():
    module = plugin(
        future_point=hookimpl(optionalhook=True)(lambda thing: None),
        tool_execute_before=lambda: Deny("loaded"),
    )
    assert (await play(plugins={"mine": module})).told == "loaded"


async def test_a_class_is_a_plugin_too():
    class Guard:
        reason = "from a method"

        @hookimpl
        def tool_execute_before(self, call):
            return Deny(self.reason)

    assert (await play(plugins={"mine": Guard})).told == "from a method"


@pytest.mark.parametrize(
    ("hook", "returned", "advice"),
    [
        ("register_capabilities", ["refunds"], "a list of Capability"),
        ("register_agents", 3, "a list of Agent"),
        ("register_effects", [print], "a list of Tool"),
        ("register_models", {"mine": "gpt"}, "a dict from provider names to functions"),
    ],
)
async def test_a_registration_of_the_wrong_type_says_what_to_return(hook, returned, advice):
    assert advice in await load_error(answering(hook, mine=returned)["mine"])


async def test_a_hook_timeout_that_is_no_number_is_an_error():
    module = plugin(HOOK_TIMEOUT="30", tool_execute_before=lambda: None)
    assert "HOOK_TIMEOUT" in await load_error(module)


async def test_loading_a_plugin_reads_none_of_its_properties():
    class Guard:
        @property
        def connection(self):
            raise RuntimeError("Not connected yet.")

        @hookimpl
        def tool_execute_before(self):
            return Deny("It has loaded.")

    assert (await play(plugins={"mine": Guard()})).told == "It has loaded."
