"""`check_client` passes a sound adapter, and names the fault of a broken one."""

import json
import runpy
from pathlib import Path

import pytest
from attrs import evolve

import hookstead_launcher
from hookstead import InvalidError
from hookstead._clients.install import fallback_data, hook_command
from hookstead.adapters import Change, CommandHooks, Feature, HookResponse, JsonSettings
from hookstead.files import read_text
from hookstead.testing import check_client
from support.payloads import ADAPTERS, CLIENTS

EXAMPLE = Path(__file__).parents[2] / "docs/examples/hookstead-acme/src/hookstead_acme/__init__.py"
[ACME] = runpy.run_path(str(EXAMPLE))["register_clients"]()
EVENTS = {**ACME.protocol.events, "Prompt": "prompt", "Stop": "stop"}
NO_REFUSAL = "The hook that is installed in the {} scope does not give hookstead's refusal."
CARRIED = {
    *(Feature.DENY, Feature.ASK, Feature.ALLOW, Feature.REWRITE),
    *(Feature.REPLACE, Feature.CONTEXT, Feature.BLOCK, Feature.RETRY),
}
"""The features that the replies of `CommandHooks` carry."""


def faults(folder, **changes):
    """Return the faults that are found in acme's adapter once it has these changes."""
    with pytest.raises(AssertionError) as raised:
        check_client(evolve(ACME, **changes), folder)
    heading, *lines = str(raised.value).splitlines()
    assert heading == "The adapter for acme is at fault:"
    return lines


def test_a_first_party_adapter_passes(client, tmp_path):
    check_client(client, tmp_path)


async def test_the_example_passes_in_an_async_test_and_a_new_folder(tmp_path):
    check_client(ACME, tmp_path / "new")


def test_a_misspelt_moment_is_refused():
    with pytest.raises(InvalidError, match="Did you mean 'result'"):
        CommandHooks({"Before": "call", "After": "results"})


def test_the_stock_protocol_passes_with_all_that_it_carries(tmp_path):
    check_client(evolve(ACME, protocol=CommandHooks(EVENTS), supports=CARRIED), tmp_path)


@pytest.mark.parametrize(
    ("feature", "moment", "loss"),
    [
        (Feature.DENY, "call", {"reason": ""}),
        (Feature.ASK, "call", {"reason": ""}),
        (Feature.REWRITE, "call", {"args": None}),
        (Feature.REPLACE, "result", {"text": None}),
        (Feature.CONTEXT, None, {"context": ()}),
        (Feature.BLOCK, "prompt", {"decision": None}),
        (Feature.RETRY, "stop", {"decision": None}),
        (Feature.ENV, "call", {"env": None}),
    ],
    ids=lambda value: value.name if isinstance(value, Feature) else "",
)
def test_a_declared_feature_that_replies_do_not_carry(tmp_path, feature, moment, loss):
    class Lossy(CommandHooks):
        def reply(self, request, response, payload):
            if payload and moment in (None, request.moment):  # A fallback has no payload.
                response = evolve(response, **loss)
            return super().reply(request, response, payload)

    assert faults(tmp_path, protocol=Lossy(EVENTS), supports={feature}) == [
        f"It declares {feature.name}, but its fake did not get that answer."
    ]


def test_a_declared_feature_with_no_event(tmp_path):
    assert faults(tmp_path, supports={Feature.BLOCK}) == [
        "It declares BLOCK, but its fake did not get that answer."
    ]


def test_a_reply_that_allows_when_no_plugin_has_an_opinion(tmp_path):
    class Eager(CommandHooks):
        def reply(self, request, response, payload):
            response = evolve(response, decision=response.decision or "allow")
            return super().reply(request, response, payload)

    [fault] = faults(tmp_path, protocol=Eager(EVENTS))

    assert "no plugin has an opinion" in fault


def test_a_fallback_that_fails_open(tmp_path):
    class Open(CommandHooks):
        def fallbacks(self, request, response):
            return [self.reply(request, HookResponse(), {})]

    assert faults(tmp_path, protocol=Open(EVENTS), supports=CARRIED) == [
        NO_REFUSAL.format("user"),
        "With no daemon, a call is not denied.",
        "A payload that cannot be read is not denied.",
        "With no daemon, a result is not withheld.",
        "With no daemon, a prompt is not blocked.",
    ]


class LeavesItsFile(JsonSettings):
    def plan(self, installation):
        return [evolve(each, after=each.after or "{}") for each in super().plan(installation)]


class GrowsEachTime(JsonSettings):
    def plan(self, installation):
        [change] = super().plan(installation)
        return [evolve(change, after=change.after + "\n" if installation.command else "")]


class SkipsResults(JsonSettings):
    def group(self, installation, event):
        return super().group(installation, event) if event == "BeforeTool" else None


class LeavesABackup(JsonSettings):
    def plan(self, installation):
        backup = installation.path.with_suffix(".bak")
        return [*super().plan(installation), Change(backup, read_text(backup), "{}")]


class DoesNotQuote(JsonSettings):
    def group(self, installation, event):
        return {"hooks": [{"type": "command", "command": " ".join(installation.command)}]}


class FindsNothing(JsonSettings):
    def find(self, path, event):
        return None


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        (LeavesItsFile, "An uninstall in the {} scope leaves settings.json behind."),
        (GrowsEachTime, "A second install in the {} scope changes a file."),
        (
            FindsNothing,
            "After an install in the {} scope, `find` does not find the hook for each event.",
        ),
        (
            SkipsResults,
            "After an install in the {} scope, `find` does not find the hook for each event.",
        ),
        (LeavesABackup, "An uninstall in the {} scope leaves settings.bak behind."),
        (DoesNotQuote, NO_REFUSAL),
    ],
    ids=["leaves", "grows", "loses", "skips", "backup", "unquoted"],
)
def test_broken_settings_in_each_scope(tmp_path, settings, fault):
    broken = settings(
        user="~/.acme/settings.json",
        project=".acme/settings.json",
        managed="/etc/acme/settings.json",
    )

    assert faults(tmp_path, settings=broken) == [
        fault.format(scope) for scope in ("user", "project", "managed")
    ]


def test_settings_that_would_write_outside_the_folder(tmp_path):
    outside, folder = tmp_path / "outside.json", tmp_path / "inside"

    class Strays(JsonSettings):
        def plan(self, installation):
            return [Change(outside, "", "{}")]

    with pytest.raises(AssertionError, match=r"It would write to .*outside\.json"):
        check_client(evolve(ACME, settings=Strays(user="~/.acme/settings.json")), folder)
    assert not outside.exists()


def test_the_launcher_has_the_fallback_data_of_the_first_party_adapters():
    """Otherwise the installed command would change, and a client could stop trusting it."""
    folder = Path(hookstead_launcher.__file__).with_name("fallbacks")

    packaged = {path.stem: json.loads(path.read_text()) for path in folder.iterdir()}

    assert packaged == {name: fallback_data(ADAPTERS[name]) for name in CLIENTS}
    assert [name for name in CLIENTS if "--fallback" in hook_command(ADAPTERS[name])] == []


def test_any_other_adapters_command_carries_its_fallback_data():
    *_, option, data = hook_command(ACME)

    assert (option, json.loads(data)) == ("--fallback", fallback_data(ACME))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: JsonSettings(user=".acme/settings.json"), "is relative"),
        (lambda: JsonSettings(user=Path("/acme.json")), "are strings"),
        (lambda: evolve(ACME, tools={"run": "shell"}), "takes a ToolMap"),
        (
            lambda: ACME.protocol.read(
                {"hook_event_name": "AfterTool", "tool_name": "run", "tool_output": "secret"}
            ),
            "no `tool_response`",
        ),
    ],
)
def test_a_mistake_that_would_leave_calls_unguarded_is_refused(mistake, cause):
    with pytest.raises(InvalidError, match=cause):
        mistake()


def test_no_later_client_adds_files_to_a_projects_trust():
    """A record that was made without those files would lapse at the upgrade."""
    covering = {name for name, each in ADAPTERS.items() if each.settings.project_hooks}

    assert covering == {"claude-code", "codex", "opencode"}
