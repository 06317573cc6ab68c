"""What a plugin can own: a resource, the moment before a call, and hook specs."""

import asyncio
import contextlib
import sqlite3
import threading
from typing import Literal

import pytest

from hookstead import Ask, Deny, ToolCall, capability, hookimpl, hookspec, tool
from support.daemon import command
from support.hooks import answering, play, plugin, write
from support.models import calls
from support.turns import hosting

CALL = ToolCall("1", "run", {"command": "ls"}, kind="shell")


def owning(manager, **hooks):
    return plugin(plugin_resource=hookimpl(manager), **hooks)


def noting(log, is_async):
    """A resource that notes where it is entered and left."""

    def where():
        return asyncio.current_task() if is_async else threading.current_thread()

    def manage():
        log.append(("enter", where()))
        yield "value"
        log.append(("leave", where()))

    async def manage_async():
        for value in manage():
            yield value

    return (
        contextlib.asynccontextmanager(manage_async)
        if is_async
        else contextlib.contextmanager(manage)
    )


def project_with(folder, config):
    write(folder / "hookstead.toml", config)
    assert command("trust", folder).returncode == 0
    return folder


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_resource_is_entered_once_for_all_projects_and_left_where_it_was_entered(
    tmp_path, is_async
):
    log = []
    owner = owning(noting(log, is_async), tool_execute_before=lambda resource: Deny(resource))
    async with hosting(plugins={"owner": owner}) as host:
        for name in ("a", "b"):
            async with host.session("app", cwd=project_with(tmp_path / name, "")) as session:
                assert (await session.before_tool(CALL)).reason == "value"
        assert len(log) == 1

    assert log == [("enter", log[0][1]), ("leave", log[0][1])]


async def test_two_hosts_on_one_home_have_a_resource_each():
    owner = owning(
        lambda: contextlib.closing(sqlite3.connect(":memory:", check_same_thread=False)),
        tool_execute_before=lambda resource: Deny(str(id(resource))),
    )
    reasons = set()
    async with hosting(plugins={"owner": owner}) as one, hosting(plugins={"owner": owner}) as two:
        for host in (one, two):
            async with host.session("app") as session:
                reasons.add((await session.before_tool(CALL)).reason)

    assert len(reasons) == 2


async def test_tools_and_registration_hooks_take_the_resource():
    @tool
    def look(resource, key: str):
        return resource[key]

    owner = owning(
        lambda: contextlib.nullcontext({"a": "found", "id": "store"}),
        register_capabilities=lambda resource: [capability(resource["id"], tools=[look])],
    )

    played = await play(
        calls(("look", {"key": "a"})), ".", plugins={"owner": owner}, build=lambda a: a.use("store")
    )

    assert played.told == "found"
    assert list(played.model.requests[0].tools[0].parameters["properties"]) == ["key"]


async def test_without_a_resource_the_new_names_stay_the_authors_own():
    @tool
    def describe(resource: Literal["pods", "nodes"]):
        return resource

    def check(call, clients=("mine",), resource="own"):
        return None if (clients, resource) == (("mine",), "own") else Deny("Taken.")

    played = await play(
        calls(("describe", {"resource": "pods"})),
        ".",
        agent={"tools": [describe]},
        plugins={"old": plugin(tool_execute_before=check)},
    )

    assert played.told == "pods"


@contextlib.contextmanager
def unreachable():
    raise ConnectionError("The database is down.")
    yield


def bare():
    yield


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"plugin_resource": hookimpl(unreachable)}, "The database is down."),
        ({"plugin_resource": bare}, "@contextlib.contextmanager"),
        ({"plugin_resource": lambda: 3}, "must return a context manager"),
        ({}, "has no plugin_resource"),
    ],
)
async def test_a_guard_without_its_resource_denies_and_says_why(members, cause):
    guard = plugin(tool_execute_before=lambda resource: None, **members)

    played = await play(plugins={"guard": guard})

    assert (played.ran, cause in played.told) == ([], True)


async def test_a_resource_that_fails_to_close_is_named_and_the_others_are_still_left(caplog):
    @contextlib.contextmanager
    def stuck():
        yield
        raise OSError("Busy.")

    log = []
    await play(plugins={"a": owning(noting(log, False)), "b": owning(stuck)})

    assert [step for step, _ in log] == ["enter", "leave"]
    assert "'b' did not close cleanly: OSError: Busy." in caplog.text


async def test_starting_is_awaited_between_the_verdict_and_the_tool():
    order = []

    async def tool_execute_starting(call):
        await asyncio.sleep(0)
        order.append(call.command)

    rewriter = plugin(
        tool_execute_before=lambda call: call.with_command("ls -l"),
        tool_execute_after=lambda: order.append("after"),
    )

    await play(plugins={"a": plugin(tool_execute_starting=tool_execute_starting), "b": rewriter})

    assert order == ["ls -l", "after"]


@pytest.mark.parametrize("answer", [Deny("No."), Ask("Sure?")])
async def test_starting_is_not_called_for_a_call_that_may_not_run(answer):
    started = []
    plugins = answering("tool_execute_before", rules=answer)

    await play(plugins=plugins | {"spy": plugin(tool_execute_starting=lambda: started.append(1))})

    assert started == []


def test_a_failure_in_starting_denies_the_call(every_kit):
    seen = every_kit.load(plugin(tool_execute_starting=lambda: 1 / 0)).write("a.txt", "")

    assert (seen.decision, "tool.execute.starting" in seen.reason) == ("deny", True)


class Specs:
    @hookspec
    def forbidden_words(self, call): ...


def spec_owner():
    def check(call, hooks):
        words = [word for found in hooks.forbidden_words(call=call) for word in found]
        return Deny(" ".join(sorted(words))) if words else None

    return plugin(register_hookspecs=lambda: [Specs], tool_execute_before=check)


@pytest.mark.parametrize(("table", "told"), [({}, "early late"), ({"mode": "shadow"}, "late")])
async def test_plugins_in_any_order_implement_a_plugins_own_hook(table, told):
    plugins = {
        "a": plugin(forbidden_words=lambda: ["early"]),
        "m": spec_owner(),
        "z": plugin(forbidden_words=lambda call: ["late"]),
        "broken": plugin(forbidden_words=lambda: ["broken"], register_agents=lambda: 1 / 0),
    }

    assert (await play(plugins=plugins, tables={"a": table})).told == told


@pytest.mark.parametrize(
    ("pack", "cause"),
    [
        (plugin(forbiden_words=lambda: None), "Did you mean 'forbidden_words'"),
        (plugin(forbidden_words=lambda cal: []), "cal"),
        (plugin(register_hookspecs=lambda: [Specs]), "already registered"),
    ],
)
async def test_a_mistake_with_a_plugins_own_hook_is_a_load_error(pack, cause):
    played = await play(
        plugins={"owner": spec_owner(), "pack": pack}, tables={"owner": {}, "pack": {}}
    )

    assert "'pack' could not load" in played.told
    assert cause in played.told


async def test_every_implementation_of_a_registration_hook_and_of_unload_counts():
    unloaded = []

    def twice(spec, first, second):
        return {f"{spec}_{n}": hookimpl(f, specname=spec) for n, f in enumerate((first, second))}

    many = plugin(
        **twice(
            "register_capabilities",
            lambda: [capability("a", instructions="A.")],
            lambda: [capability("b", instructions="B.")],
        ),
        **twice(
            "register_masks",
            lambda: [lambda text: text.replace("ran", "*")],
            lambda: [lambda text: text.replace("ls", "*")],
        ),
        **twice("plugin_unload", lambda: unloaded.append(1), lambda: unloaded.append(2)),
    )

    played = await play(plugins={"many": many}, build=lambda agent: agent.use("a", "b"))

    assert played.model.requests[0].instructions == ("A.", "B.")
    assert (played.data("tool.ended")[0]["result"], unloaded) == ("* *", [1, 2])
