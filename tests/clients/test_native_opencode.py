"""OpenCode plugins in our own engine, under Node and under the Bun inside OpenCode."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest

from hookstead import Deny, ToolCall
from support.models import Script, calls
from support.native import hooks as hooks
from support.workbench import bench as bench

TOUCH = ("shell", {"command": "touch marker"})
TYPESCRIPT = """
import { Plugin } from "@opencode-ai/plugin"
import { reason } from "../lib/reason"

export const Guard: Plugin = async () => ({
  "tool.execute.before": async (input: { tool: string }) => { throw new Error(reason(input.tool)) },
})
"""


def binaries():
    return Path(os.environ["HOOKSTEAD_TEST_CLIENTS"]).absolute()


@pytest.fixture(params=["node", "opencode"])
def javascript(request, bench, hooks):
    program = shutil.which("node") if request.param == "node" else binaries() / "opencode"
    bench.plugins["native"]["javascript"] = str(program)


@pytest.fixture
def plugin(bench, hooks):
    """Write a plugin of the user's from the text of its hooks."""

    def write(body, name="plugin.js", folder=bench.root / ".config/opencode"):
        path = folder / "plugins" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            'import { appendFileSync } from "node:fs"\n'
            "const note = (value) =>\n"
            f"  appendFileSync({json.dumps(str(bench.root / 'payloads.jsonl'))},"
            ' JSON.stringify(value) + "\\n")\n'
            "export const Plugin = async ({ project, directory, worktree, $, client }) =>\n"
            f"  ({{ {body} }})\n"
            "export default Plugin\n"
        )
        return path

    return write


@pytest.fixture
def typescript(bench):
    folder = bench.root / ".config/opencode"
    for name, text in {
        "plugins/guard.ts": TYPESCRIPT,
        "lib/reason.ts": "export const reason = (tool: string): string => `No ${tool}.`",
    }.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    return folder


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def test_a_throw_blocks_the_call(bench, javascript, plugin):
    plugin("""
        "tool.execute.before": async ({ tool }, { args }) => {
          console.log("noise"); process.stdout.write("more noise")
          if (tool === "read" && args.filePath.endsWith(".env")) throw new Error("Not .env.")
        }""")
    bench.file(".env", "KEY=1")
    bench.file("a.txt", "fine")

    await bench.use(("read", {"path": ".env"}), ("read", {"path": "a.txt"}))

    assert bench.model.results == ["Not .env.", "fine"]


async def test_each_hook_changes_its_output_in_place(bench, javascript, plugin):
    plugin("""
        "chat.message": async (_, { parts }) => { parts.push({ type: "text", text: "A part." }) },
        "experimental.chat.system.transform": async (_, { system }) => { system.push("A rule.") },
        "tool.execute.before": async (_, { args }) => { args.command += ' "$WHO"' },
        "shell.env": async (_, { env }) => { env.WHO = "world" },
        "tool.execute.after": async (_, output) => { output.output = output.output.toUpperCase() },
        "experimental.text.complete": async (_, output) => { output.text += " Signed." }""")

    result = await bench.turn(calls(("shell", {"command": "echo hello"})), "Done.")

    assert bench.model.results == ["HELLO WORLD\n"]
    assert "A part." in str(bench.model.requests[0].instructions)
    assert "A rule." in str(bench.model.requests[0].instructions)
    assert (result.text, bench.notices) == ("Done. Signed.", [])


async def test_context_is_kept_through_compaction(bench, hooks, javascript, plugin):
    plugin('"experimental.session.compacting": async (_, out) => { out.context.push("Keep.") }')

    answer = await hooks.call("session_compacting", "claude-code")

    assert answer.context == ("Keep.",)


async def test_a_plugin_gets_its_context_and_the_bus(bench, hooks, javascript, plugin):
    plugin("""
        event: async ({ event: { type, properties } }) => {
          if (type === "file.edited") note(properties.file)
          if (type !== "session.idle") return
          note([directory, worktree, project.vcs, properties.sessionID, process.cwd()])
          await client.app.log({ body: { service: "mine", level: "warn", message: "Idle." } })
        }""")
    (bench.project / ".git").mkdir()

    await bench.succeeds("write", path="a.txt", content="")

    root = str(bench.project)
    assert hooks.payloads == [f"{root}/a.txt", [root, root, "git", "main", root]]
    assert bench.notices == ["mine: Idle."]


async def test_the_shell_takes_values_as_text(bench, hooks, javascript, plugin, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "scripted")
    plugin("""
        "chat.message": async (_, { parts: [{ text }] }) => {
          note(await $`printf '%s|' ${text} "${text}" ${["a b", "c"]} | cat`.text())
          note((await $`sh -c "exit 3"`.nothrow().quiet()).exitCode)
          note(await $`sh -c "exit 4"`.quiet().catch((error) => error.exitCode))
          note((await $`env`.text()).match(/BUN_BE_BUN|ANTHROPIC_API_KEY/))
        }""")
    prompt = 'it\'s "$(touch marker)"; `touch marker` *'

    await bench.turn("Done.", prompt=prompt)

    assert hooks.payloads == [f"{prompt}|{prompt}|a b|c|", 3, 4, None]
    assert not (bench.project / "marker").exists()


async def test_one_process_serves_every_call_and_ends_with_the_host(
    bench, hooks, javascript, plugin
):
    plugin("""
        "tool.execute.before": async () => note(process.pid),
        dispose: async () => note("disposed")""")

    await bench.use(TOUCH, TOUCH, TOUCH)

    pid = hooks.payloads[0]
    assert hooks.payloads == [pid, pid, pid, "disposed"]
    assert not is_running(pid)


@pytest.mark.parametrize(
    ("fault", "cause"), [("process.exit(1)", "process ended"), ("for (;;);", "took over 2 s")]
)
async def test_a_death_or_a_hang_fails_open_once(bench, javascript, plugin, fault, cause):
    bench.plugins["native"]["opencode_timeout"] = 2
    plugin(f"""
        "tool.execute.before": async (_, {{ args }}) => {{
          if (args.command === "echo first") {fault}
          throw new Error("Back again.")
        }}""")

    await bench.turn(calls(("shell", {"command": "echo first"})), calls(TOUCH), "Done.")

    assert bench.model.results == ["first\n", "Back again."]
    assert cause in bench.notices[0]


async def test_a_restart_leaves_no_call_in_flight_unjudged(bench, hooks, javascript, plugin):
    plugin('"tool.execute.before": () => new Promise(() => note("held"))')
    model = Script(calls(TOUCH), "Done.")

    async with bench.host() as host:
        held = asyncio.create_task(host.run("default", "Go.", model=model, cwd=bench.project))
        while not hooks.payloads:
            await asyncio.sleep(0.01)
        plugin('"tool.execute.before": async () => { throw new Error("Judged.") }')
        await host.run("default", "Go.", model=Script("Done."), cwd=bench.project)
        await held

    assert model.results == ["Judged."]


async def test_a_changed_file_is_loaded_anew(bench, javascript, plugin):
    plugin('"tool.execute.before": async () => { throw new Error("Old.") }')

    async def change(request):
        plugin('"tool.execute.before": async () => { throw new Error("Newer.") }')
        return calls(TOUCH)

    await bench.turn(calls(TOUCH), change, "Done.")

    assert bench.model.results == ["Old.", "Newer."]


@pytest.mark.parametrize("fail_closed", [False, True])
async def test_a_plugin_that_cannot_load_is_named(bench, hooks, javascript, plugin, fail_closed):
    bench.plugins["native"]["fail_closed"] = fail_closed
    broken = plugin("(", name="broken.js")
    plugin('"chat.message": async () => note("ran")')

    result = await bench.turn("Done.")

    assert result.status == ("blocked" if fail_closed else "completed")
    [notice] = bench.notices
    assert f"{broken} failed: it cannot load" in notice
    assert hooks.payloads == ["ran"]


async def test_what_only_opencode_has_is_reported_and_blocks_nothing(bench, javascript, plugin):
    plugin("""
        "chat.params": async () => {},
        "tool.execute.before": async () => { await client.session.get({}) }""")

    await bench.succeeds("shell", command="true")

    assert "run only there: chat.params" in bench.notices[0]
    assert "client.session.get() exists only in OpenCode" in bench.notices[1]


async def test_nothing_of_an_untrusted_project_runs(bench, hooks, javascript, plugin):
    plugin('"chat.message": async () => note("user")')
    plugin('"chat.message": async () => note("project")', folder=bench.project / ".opencode")
    bench.file("bunfig.toml", 'preload = ["./preload.js"]')
    bench.file("preload.js", f'require("fs").writeFileSync("{bench.project}/marker", "")')

    await bench.turn("Done.")

    assert hooks.payloads == ["user"]
    assert "hookstead trust" in bench.notices[0]
    assert not (bench.project / "marker").exists()

    bench.trust()
    await bench.turn("Done.")

    assert hooks.payloads == ["user", "user", "project"]


async def test_plugins_govern_the_other_clients_but_not_opencode_again(hooks, javascript, plugin):
    plugin('"tool.execute.before": async ({ tool }) => { throw new Error(`No ${tool}.`) }')
    plugin('"tool.execute.before": async () => { throw new Error("Ours.") }', name="hookstead.js")
    call = ToolCall("1", "Bash", {"command": "ls"}, kind="shell")

    assert await hooks.call("tool_execute_before", "codex", call=call) == Deny("No bash.")
    assert await hooks.call("tool_execute_before", "opencode", call=call) is None


async def test_each_project_has_its_own_process(bench, hooks, javascript, plugin):
    plugin('"chat.message": async () => note([directory, process.pid])')
    other = bench.root / "other"
    other.mkdir()

    async with bench.host() as host:
        for cwd in (bench.project, other, bench.project):
            await host.run("default", "Go.", model=Script("Done."), cwd=cwd)

    first, second, third = hooks.payloads
    assert first == third
    assert second[0] == str(other)
    assert second[1] != first[1]


async def test_two_hosts_on_one_home_have_a_process_each(bench, hooks, javascript, plugin):
    plugin('"chat.message": async () => note(process.pid)')

    async with bench.host() as host:
        await host.run("default", "Go.", model=Script("Done."), cwd=bench.project)
        await bench.turn("Done.")
        await host.run("default", "Go.", model=Script("Done."), cwd=bench.project)

        first, other, again = hooks.payloads
        assert first == again != other
        assert not is_running(other)
    assert not is_running(first)


async def test_typescript_runs_when_opencode_is_on_the_path(bench, hooks, typescript):
    bench.program("opencode", f'exec "{binaries()}/opencode" "$@"')

    [message] = await bench.use(TOUCH)

    assert message.content == "No bash."


@pytest.mark.parametrize("compiler", ["esbuild", "typescript"])
async def test_typescript_runs_under_node_with_the_users_compiler(
    bench, hooks, typescript, compiler
):
    bench.plugins["native"]["javascript"] = "node"
    (typescript / "node_modules").mkdir()
    installed = (binaries().parent / compiler).resolve(strict=True)
    (typescript / "node_modules" / compiler).symlink_to(installed)

    [message] = await bench.use(TOUCH)

    assert message.content == "No bash."


async def test_typescript_that_node_alone_cannot_load_gives_one_notice(bench, hooks, typescript):
    bench.plugins["native"]["javascript"] = "node"

    await bench.succeeds("shell", command="true")

    [notice] = bench.notices
    assert "guard.ts failed: it cannot load" in notice
