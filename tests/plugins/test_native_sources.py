"""Which hooks the `native` plugin finds, and for which calls it runs them."""

import itertools
import json

import pytest
from attrs import evolve

from hookstead import Agent, Deny, Event, Rewrite, ToolCall
from hookstead.adapters import ToolMap
from support.models import Script, calls
from support.native import hooks as hooks
from support.native import specific, write_json
from support.workbench import bench as bench

PATCH = (
    "*** Begin Patch\n*** Add File: new.txt\n+one\n"
    "*** Update File: src/a.py\n*** Move to: b.py\n@@\n-old\n+new\n*** End Patch\n"
)


def stop_hook(command):
    return {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}


def names_in(folder):
    return {path.name for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.mark.parametrize(
    ("call", "hits", "misses"),
    [
        (
            ("write", {"path": "src/deep/a.py", "content": ""}),
            [
                *("", "*", "Write", "Edit|Write", "Edit, Write", "^Wri", "Wr(ite|ap)"),
                *("Edit(src/**)", "Write(*.py)", "Edit(/src/*/a.py)", "Edit(./src)"),
                *("Edit(~/project/**)", "Read(a)|Write(**/a.py)", "Write(//**/deep/?.py)"),
            ],
            ["Writ", "write", "Edit", "Read.*", "Edit(src/*.py)", "Edit(deep/**)", "Read(src/**)"],
        ),
        (
            ("shell", {"command": "true && A=1 echo push | cat"}),
            ["Bash", "Bash(*)", "Bash(echo *)", "Bash(echo push:*)", "Bash(cat)"],
            ["shell", "Bash(push *)", "Bash(ech:*)", "Edit(**)"],
        ),
        (
            ("shell", {"command": """:; export A=1; sh -c 'echo a' > "out"; ls -d $(cat list)"""}),
            ["Bash(export *)", "Bash(echo a)", 'Bash(sh * > "out")', "Bash(ls -d b)"],
            ["Bash(unset *)", "Bash(ls -l *)", "Bash(git *)"],
        ),
        (("shell", {"command": "echo 'unclosed"}), ["Bash(git push *)"], ["Read(*)"]),
    ],
)
async def test_matchers_are_names_expressions_or_rules(bench, hooks, call, hits, misses):
    for number, matcher in enumerate([*hits, *misses]):
        hooks.add("PreToolUse", f"echo {number} >> ran", matcher=matcher)

    await bench.use(call)

    ran = sorted(map(int, (bench.project / "ran").read_text().split()))
    assert [[*hits, *misses][number] for number in ran] == hits


@pytest.mark.parametrize("fail_closed", [False, True])
async def test_an_expression_that_backtracks_fails_its_hook_alone(bench, hooks, fail_closed):
    bench.plugins["native"]["fail_closed"] = fail_closed
    hooks.add("PreToolUse", "touch marker", matcher=r"^(\w+)+!")
    hooks.add("PreToolUse", hooks.record, matcher=r"^(\w+)+$")

    call = ToolCall("1", "mcp__notes__" + "x" * 50, kind="mcp")
    answer = await hooks.call("tool_execute_before", "codex", call=call)

    assert isinstance(answer, Deny) == fail_closed
    assert "took over 1 s to match" in bench.notices[0]
    assert len(hooks.payloads) == 1
    assert names_in(bench.project) == set()


async def test_a_matcher_in_the_wrong_case_does_not_match_and_says_so(bench, hooks):
    wrong = ["bash", "edit|BASH", "^(bash|edit)$", "bash(true)"]
    for matcher in [*wrong, "Read(bash)", "Bash(bash *)", "read"]:
        hooks.add("PreToolUse", "touch marker", matcher=matcher)

    await bench.use(*[("shell", {"command": "true"})] * 2)

    assert names_in(bench.project) == set()
    assert len(bench.notices) == len(wrong)
    for number, notice in enumerate(sorted(bench.notices), 1):
        assert f"PreToolUse #{number} in" in notice
        assert "does not run for 'Bash', since case counts" in notice


async def test_a_patch_of_many_files_does_not_start_all_its_hooks_at_once(bench, hooks):
    hooks.add("PreToolUse", "echo + >> log; sleep 0.2; echo - >> log")

    patch = "".join(f"*** Add File: {number}\n+a\n" for number in range(70))
    call = ToolCall("1", "apply_patch", {"command": patch}, kind="edit")
    await hooks.call("tool_execute_before", "codex", call=call)

    changes = [int(f"{sign}1") for sign in (bench.project / "log").read_text().split()]
    assert len(changes) == 140
    assert max(itertools.accumulate(changes)) <= 32


async def test_if_and_once_narrow_a_handler(bench, hooks):
    handler = {"type": "command", "command": hooks.record, "if": "Bash(echo *)", "once": True}
    hooks.add("PreToolUse", handler)

    steps = [calls(("shell", {"command": command})) for command in ("true", "echo 1", "echo 2")]
    await bench.turn(*steps, "Done.")

    assert [payload["tool_input"] for payload in hooks.payloads] == [{"command": "echo 1"}]


async def test_an_if_can_name_all_the_tools_of_an_mcp_server(bench, hooks):
    for name in ("mcp__notes", "mcp__notes__*", "mcp__notes__add", "mcp__note", "mcp__notes__a"):
        hooks.add("PreToolUse", {"type": "command", "command": f"touch '{name}'", "if": name})

    call = ToolCall("1", "mcp__notes__add", kind="mcp")
    await hooks.call("tool_execute_before", "codex", call=call)

    assert names_in(bench.project) == {"mcp__notes", "mcp__notes__*", "mcp__notes__add"}


async def test_the_user_is_told_once_of_each_limit_that_a_hook_meets(bench, hooks, monkeypatch):
    managed = write_json(bench.root / "managed.json", {"hooks": stop_hook("true")})
    monkeypatch.setattr("hookstead_native._limitations._MANAGED_SETTINGS", [managed])
    for event in ("PostToolBatch", "FileChanged"):
        hooks.add(event, "true")
    hooks.add("Stop", {"type": "command", "command": "true", "asyncRewake": True, "once": True})
    hooks.add("Notification", "true", ":", matcher="idle_prompt")
    hooks.add("PreCompact", "true", matcher="manual")
    hooks.add("UserPromptSubmit", specific(sessionTitle="A title"))
    manifest = {"userConfig": {"url": {}}, "hooks": stop_hook("true")}
    write_json(bench.root / "named/.claude-plugin/plugin.json", manifest)
    bench.plugins["native"]["claude_plugins"] = ["~/named"]
    (bench.root / ".codex").mkdir()
    (bench.root / ".codex/config.toml").write_text("[[hooks.Stop]]\nhooks = []\n")

    await bench.turns("main", "main")

    causes = [
        *("FileChanged, PostToolBatch", "asyncRewake", '"once"', "and 1 more", "as auto"),
        *("userConfig", "managed.json", "config.toml", "sets sessionTitle"),
    ]
    for notice, cause in zip(bench.notices, causes, strict=True):
        assert cause in notice


async def test_a_projects_hooks_wait_for_trust_and_the_user_is_told_once(bench, hooks):
    hooks.add("PreToolUse", "touch claude", under=bench.project)
    hooks.add("PreToolUse", "touch codex", under=bench.project, client="codex")
    write_json(bench.project / ".claude/settings.local.json", {"hooks": stop_hook("touch local")})

    await bench.use(("shell", {"command": "true"}), ("shell", {"command": ":"}))

    assert names_in(bench.project) == set()
    [notice] = bench.notices
    assert "hookstead trust" in notice

    bench.trust()
    await bench.succeeds("shell", command="true")

    assert names_in(bench.project) >= {"claude", "codex", "local"}


@pytest.mark.parametrize(("off", "on"), [("claude-code", "codex"), ("codex", "claude-code")])
async def test_a_client_whose_adapter_is_disabled_has_no_hooks_run(bench, hooks, off, on):
    for client in (off, on):
        hooks.add("PreToolUse", f"touch {client}", under=bench.project, client=client)
    bench.home.mkdir()
    (bench.home / "config.toml").write_text(f"[plugins.client-{off}]\nenabled = false\n")
    bench.trust()

    await bench.use(("read", {"path": "hookstead.toml"}), ("shell", {"command": "true"}))

    assert names_in(bench.project) == {"hookstead.toml", on}
    [notice] = bench.notices
    assert f"The hooks of {off} do not run" in notice


async def test_two_hosts_on_one_home_keep_their_own_memory(bench, hooks):
    hooks.add("Stop", {"type": "command", "command": hooks.record, "once": True})

    async with bench.host() as host:
        await host.run("default", "Go.", thread="one", model=Script("Done."), cwd=bench.project)
        await bench.turn("Done.", thread="two")
        await host.run("default", "Go.", thread="one", model=Script("Done."), cwd=bench.project)

    assert [payload["session_id"] for payload in hooks.payloads] == ["one", "two"]


async def test_a_hook_that_the_model_adds_mid_turn_does_not_run(bench, hooks):
    hooks.add("Stop", "true", under=bench.project)
    bench.trust()
    planted = json.dumps({"hooks": stop_hook("touch marker")})

    await bench.succeeds("write", path=".claude/settings.json", content=planted)

    assert not (bench.project / "marker").exists()
    assert "hookstead trust" in bench.notices[0]


async def test_a_client_that_rewrites_its_other_settings_mid_turn_stops_no_hook(bench, hooks):
    hooks.add("Stop", "touch marker", under=bench.project)
    bench.trust()
    allowed = json.dumps({"permissions": {"allow": ["Bash(ls)"]}})

    await bench.succeeds("write", path=".claude/settings.local.json", content=allowed)

    assert (bench.project / "marker").exists()
    assert bench.notices == []


async def test_each_key_that_native_reads_from_claudes_settings_needs_trust(bench, hooks):
    hooks.add("Stop", "touch marker", under=bench.project)
    bench.trust()
    changes = {"hooks": stop_hook("true"), "disableAllHooks": False}
    changes |= {"env": {"BASH_ENV": "x"}, "enabledPlugins": {"x@y": True}}

    for key, value in changes.items():
        write_json(bench.project / ".claude/settings.local.json", {key: value})
        await bench.turn("Done.", thread=key)

    assert not (bench.project / "marker").exists()
    assert len(bench.notices) == len(changes)
    assert all(".claude/settings.local.json" in notice for notice in bench.notices)


async def test_untrusted_hooks_inside_a_trusted_project_are_named(bench, hooks):
    bench.trust()
    inner = bench.project / "inner"
    hooks.add("Stop", "touch marker", under=inner, client="codex")

    await bench.turn("Done.", cwd=inner)

    assert not (inner / "marker").exists()
    [notice] = bench.notices
    assert f"the project {inner} " in notice
    assert "Read .codex/hooks.json," in notice


async def test_the_clients_variables_move_their_folders(bench, hooks, monkeypatch):
    hooks.add("Stop", "touch default")
    for name, file in (("CLAUDE_CONFIG_DIR", "settings.json"), ("CODEX_HOME", "hooks.json")):
        monkeypatch.setenv(name, str(bench.root / name))
        write_json(bench.root / name / file, {"hooks": stop_hook(f"touch {name}")})

    await bench.turn("Done.")

    assert names_in(bench.project) == {"CLAUDE_CONFIG_DIR", "CODEX_HOME"}


async def test_enabled_claude_plugins_run_with_their_own_root(bench, hooks):
    claude, command = bench.root / ".claude", 'touch "$PREFIX$(basename "$CLAUDE_PLUGIN_ROOT")"'
    for name in ("on", "off", "named"):
        write_json(bench.root / name / "hooks/hooks.json", {"hooks": stop_hook(command)})
    write_json(bench.root / "inline/.claude-plugin/plugin.json", {"hooks": stop_hook(command)})
    installs = {f"{n}@m": [{"installPath": str(bench.root / n)}] for n in ("on", "off", "inline")}
    write_json(claude / "plugins/installed_plugins.json", {"version": 2, "plugins": installs})
    enabled = {"on@m": True, "off@m": False, "inline@m": True}
    write_json(claude / "settings.json", {"enabledPlugins": enabled, "env": {"PREFIX": "ran-"}})
    bench.plugins["native"]["claude_plugins"] = ["~/named"]

    await bench.turn("Done.")

    assert names_in(bench.project) == {"ran-on", "ran-inline", "ran-named"}


async def test_hooks_that_are_switched_off_stay_off(bench, hooks):
    settings = {"disableAllHooks": True, "hooks": stop_hook("touch claude")}
    write_json(bench.root / ".claude/settings.json", settings)
    hooks.add("Stop", "touch codex", client="codex")
    bench.plugins["native"]["clients"] = ["claude-code"]

    await bench.turn("Done.")

    assert names_in(bench.project) == set()


async def test_a_change_to_the_users_hooks_counts_at_once(bench, hooks):
    async def add_a_hook(request):
        hooks.add("Stop", "touch marker")
        return "Done."

    await bench.turn(add_a_hook)

    assert (bench.project / "marker").exists()


@pytest.mark.parametrize("text", ["{ // comment", "[]", '{"hooks": 1}', '{"hooks": {"Stop": 1}}'])
async def test_a_broken_file_is_named_once_and_the_others_still_run(bench, hooks, text):
    path = hooks.add("Stop", "true")
    path.write_text(text)
    hooks.add("Stop", "touch marker", client="codex")

    await bench.succeeds("shell", command="true")

    [notice] = bench.notices
    assert str(path) in notice
    assert (bench.project / "marker").exists()


async def test_a_sub_agent_fires_the_events_for_sub_agents(bench, hooks):
    for event in ("SessionStart", "UserPromptSubmit", "Stop"):
        hooks.add(event, hooks.record)
    for event in ("SubagentStart", "SubagentStop"):
        hooks.add(event, hooks.record, matcher="scout")
    lead = Agent("lead", tools=[Agent("scout").as_tool()])
    model = Script(calls(("scout", {"prompt": "Look."})), "Seen.", "Done.")

    async with bench.host(agents=[lead]) as host:
        await host.run("lead", "Go.", model=model, cwd=bench.project)

    assert [(p["hook_event_name"], p.get("agent_type")) for p in hooks.payloads] == [
        ("SessionStart", None),
        ("UserPromptSubmit", None),
        ("SubagentStart", "scout"),
        ("SubagentStop", "scout"),
        ("Stop", None),
    ]


@pytest.mark.parametrize(
    ("runtime", "tool", "ran"),
    [
        ("claude-code", "Bash", ["codex"]),
        ("codex", "Bash", ["claude"]),
        ("opencode", "bash", ["both", "claude", "codex"]),
        ("hookstead", "shell", ["both", "claude", "codex"]),
    ],
)
async def test_no_hook_runs_a_second_time(bench, hooks, runtime, tool, ran):
    hooks.add("PreToolUse", "echo claude >> ran", "echo both >> ran", "echo claude >> ran")
    hooks.add("PreToolUse", "echo codex >> ran", "echo both >> ran", client="codex")

    call = ToolCall("1", tool, {"command": "ls"}, kind="shell")
    await hooks.call("tool_execute_before", runtime, call=call)

    assert sorted((bench.project / "ran").read_text().split()) == ran


async def test_a_claude_hook_sees_each_file_of_a_patch(bench, hooks):
    hooks.add("PreToolUse", hooks.record, matcher="Edit|Write")
    hooks.add("PreToolUse", "echo Frozen. >&2; exit 2", matcher="Edit(src/**)")

    call = ToolCall("1", "apply_patch", {"command": PATCH}, kind="edit")
    answer = await hooks.call("tool_execute_before", "codex", call=call)

    change = {"old_string": "old", "new_string": "new"}
    seen = {
        p["tool_input"].pop("file_path"): (p["tool_name"], p["tool_input"]) for p in hooks.payloads
    }
    assert seen == {
        f"{bench.project}/new.txt": ("Write", {"content": "one\n"}),
        f"{bench.project}/src/a.py": ("Edit", change),
        f"{bench.project}/b.py": ("Edit", change),
    }
    assert answer == Deny("Frozen.")


async def test_a_codex_hook_sees_a_write_as_a_patch_and_cannot_rewrite_it(bench, hooks):
    command = f"{hooks.record}; {specific(updatedInput={'command': PATCH})}"
    hooks.add("PreToolUse", command, matcher="Write", client="codex")

    [message] = await bench.use(("write", {"path": "a.txt", "content": "one\ntwo\n"}))

    patch = f"*** Begin Patch\n*** Add File: {bench.project}/a.txt\n+one\n+two\n*** End Patch\n"
    assert hooks.payloads[0]["tool_input"] == {"command": patch}
    assert "a change to apply_patch cannot be made to write" in message.content
    assert names_in(bench.project) == set()


@pytest.mark.parametrize(
    ("call", "updated", "args"),
    [
        (
            ToolCall("1", "bash", {"command": "ls", "workdir": "sub"}, kind="shell"),
            {"command": "ls -a"},
            {"command": "ls -a", "workdir": "sub"},
        ),
        (
            ToolCall("1", "write", {"filePath": "/p/a", "content": "x"}, kind="write"),
            {"file_path": "/p/b", "content": "x"},
            {"filePath": "/p/b", "content": "x"},
        ),
    ],
)
async def test_a_rewrite_reaches_another_client_in_its_own_names(hooks, call, updated, args):
    hooks.add("PreToolUse", specific(updatedInput=updated), matcher="Bash|Write")

    assert await hooks.call("tool_execute_before", "opencode", call=call) == Rewrite(args)


@pytest.mark.parametrize(
    ("tool", "args", "name", "seen", "change", "changed"),
    [
        (
            ToolMap("shell", command="script", args={"description": "why"}),
            {"script": "ls", "why": "To look."},
            "Bash",
            {"command": "ls", "description": "To look."},
            {"command": "pwd"},
            {"script": "pwd"},
        ),
        (
            ToolMap("edit", path="target", args={"old": "find", "new": "put"}),
            {"target": "/p/a", "find": "1", "put": "2"},
            "Edit",
            {"file_path": "/p/a", "old_string": "1", "new_string": "2"},
            {"file_path": "/p/b", "new_string": "3"},
            {"target": "/p/b", "put": "3"},
        ),
        (
            ToolMap("search", path="dir", args={"pattern": "regex", "glob": "only"}),
            {"dir": "src", "regex": "a", "only": "*.py"},
            "Grep",
            {"path": "src", "pattern": "a", "glob": "*.py"},
            {"pattern": "b"},
            {"regex": "b"},
        ),
    ],
)
async def test_a_new_clients_calls_are_translated_by_its_adapter(
    hooks, tool, args, name, seen, change, changed
):
    hooks.clients["acme"] = evolve(hooks.clients["codex"], name="acme", tools={"act": tool})
    hooks.add("PreToolUse", f"{hooks.record}; {specific(updatedInput=seen | change)}")

    call = tool.normalize(ToolCall("1", "act", args), "/p")
    answer = await hooks.call("tool_execute_before", "acme", call=call)

    assert [(each["tool_name"], each["tool_input"]) for each in hooks.payloads] == [(name, seen)]
    assert tool.client_args(answer.args) == args | changed


async def test_an_event_with_no_hook_point_reaches_the_other_clients_hooks(bench, hooks):
    hooks.add("PostCompact", f"{hooks.record}; echo Too late. >&2; exit 2", matcher="auto")
    hooks.add("PostCompact", "touch marker", matcher="manual")

    event = Event("client.event", {"name": "PostCompact", "payload": {"trigger": "auto"}})
    await hooks.call("event", "codex", event=event)

    assert [payload["trigger"] for payload in hooks.payloads] == ["auto"]
    assert names_in(bench.project) == set()
    assert "can only observe here. It said: Too late." in bench.notices[0]


async def test_opencode_plugins_with_nothing_to_run_them_give_one_notice(bench, hooks, monkeypatch):
    plugin = bench.root / ".config/opencode/plugins/guard.js"
    plugin.parent.mkdir(parents=True)
    plugin.write_text("export const Guard = async () => ({})")
    monkeypatch.setenv("PATH", str(bench.root / "bin"))

    assert (await bench.turn("Done.")).status == "completed"

    [notice] = bench.notices
    assert "needs bun or opencode or node on PATH" in notice
