"""hookstead.js, as an app would use it."""

import inspect
import re
from importlib import resources

from hookstead import events
from support.daemon import eventually

SUBSCRIBE = """async (options) => {
    const { subscribe } = await import("/dashboard/hookstead.js");
    window.heard = { statuses: [], created: [], shipped: [], all: [] };
    const onStatus = (status, refusal) => heard.statuses.push(refusal?.status ?? status);
    window.subscription = subscribe({ ...options, onStatus });
    subscription.on("session.created", (event) => heard.created.push(event.thread));
    subscription.onCustom("shipped", (event) => heard.shipped.push(event.data));
    window.stopAll = subscription.on("*", (event) => heard.all.push(event.type));
}"""


def hears(page, name, expected):
    eventually(lambda: page.evaluate(f"heard.{name}") == expected)


def emit(daemon, thread, name, text):
    body = {"name": name, "text": text}
    daemon.http.post(f"/threads/{thread}/endpoints/emit", json=body).raise_for_status()


def test_it_hears_one_thread_by_type_and_misses_nothing_across_a_restart(page, daemon):
    for id in ("mine", "other"):
        daemon.http.post("/threads", json={"id": id})
    page.evaluate(SUBSCRIBE, {"token": daemon.token, "thread": "mine", "cursor": 0})
    emit(daemon, "other", "shipped", "not mine")
    emit(daemon, "mine", "session.created", "not the host's")
    emit(daemon, "mine", "shipped", "one")
    hears(page, "shipped", ["one"])
    hears(page, "all", ["server.connected", "session.created", "event", "event"])
    page.evaluate("stopAll()")

    daemon.kill()
    page.context.set_offline(True)
    daemon.start()
    emit(daemon, "mine", "shipped", "two")
    page.context.set_offline(False)
    hears(page, "shipped", ["one", "two"])

    page.evaluate("subscription.close()")
    heard = page.evaluate("heard")
    assert heard["statuses"] == ["open", "reconnecting", "open", "closed"]
    assert (heard["created"], len(heard["all"])) == (["mine"], 4)


def test_it_gives_up_with_the_reason_when_it_is_refused(page, daemon):
    page.evaluate(SUBSCRIBE, {"token": "wrong>>>???"})
    hears(page, "statuses", [401])
    page.evaluate(SUBSCRIBE, {"token": daemon.token, "thread": "missing"})
    hears(page, "statuses", [404])


def test_its_types_name_every_event_and_field():
    source = (resources.files("hookstead") / "_daemon/http/dashboard/hookstead.d.ts").read_text()
    table = source.partition("interface EventData {")[2].partition("\n}")[0]
    declared = dict(re.findall(r'"?([\w.]+)"?: \{(.*?)\};$', table, re.DOTALL | re.MULTILINE))
    constants = re.findall(r'EventType\[(\w+)\]\("(.+)"\)', inspect.getsource(events))
    shapes = {name: getattr(events, shape) for shape, name in constants}

    assert "tool.ended" in declared
    assert declared.keys() == shapes.keys()
    for name, shape in shapes.items():
        fields = re.findall(r"(\w+):", re.sub(r"\{.*?\}", "", declared[name]))
        assert fields == list(shape.__annotations__), name
