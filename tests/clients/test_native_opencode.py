"""OpenCode plugins in our own engine, under Node and under the Bun inside OpenCode."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import Call, OpenCode, only

from hookstead import Deny, ToolCall
from support.models import Script, calls
from support.native import hooks as hooks
from support.native import write_json
from support.workbench import bench as bench

TOUCH = ("shell", {"command": "touch marker"})
TYPESCRIPT = """
import { Plugin } from "@opencode-ai/plugin"
import { reason } from "../lib/reason"

export const Guard: Plugin = async () => ({
  "tool.execute.before": async (input: { tool: string }) => { throw new Error(reason(input.tool)) },
})
"""


PACKAGE = """
import { z } from "zod"

const server = async (_, { greeting }) => {
  process.env.GREETING = greeting
  return {
    tool: {
      greet: {
        description: "Greets.",
        args: { who: z.string().describe("A name."), times: z.number().optional() },
        execute: async ({ who }) => `${greeting}, ${who}`,
      },
    },
    "experimental.chat.messages.transform": async (_, { messages }) => {
      for (const part of messages.flatMap((message) => message.parts)) {
        if (part.type === "text") part.text = part.text.replace("Go.", "Went.")
        if (part.type === "tool") part.state.output = `<${part.tool}: ${part.state.output.trim()}>`
      }
    },
  }
}
export const helper = () => { throw new Error("This is no plugin.") }
export default { id: "greeter", server }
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


def install_zod(folder):
    (folder / "node_modules").mkdir(parents=True, exist_ok=True)
    (folder / "node_modules/zod").symlink_to((binaries().parent / "zod").resolve(strict=True))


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
        dispose: async () => {
          note(`disposed in ${process.pid}`)
          await null
          process.stdin.emit("end") // A second end of the input must not dispose again.
        }""")

    await bench.use(TOUCH, TOUCH, TOUCH)

    pid = hooks.payloads[0]
    assert hooks.payloads == [pid, pid, pid, f"disposed in {pid}"]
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


@only(OpenCode)
async def test_a_listed_package_does_here_what_it_does_in_opencode(
    bench, hooks, client, model, monkeypatch
):
    installed = client.home / ".cache/opencode/packages/@acme/greeter@latest"
    package = installed / "node_modules/@acme/greeter"
    manifest = {"name": "@acme/greeter", "type": "module", "exports": {"./server": "./s.js"}}
    write_json(package / "package.json", manifest)
    (package / "s.js").write_text(PACKAGE)
    install_zod(installed)
    client.write(
        ".config/opencode/opencode.jsonc",
        '{"plugin": [["@acme/greeter", {"greeting": "{env:WORD}"}], /* no more */]}',
    )
    client.env["WORD"] = "Hello"
    for name in ("HOME", "WORD"):
        monkeypatch.setenv(name, client.env[name])
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    bench.plugins["native"]["javascript"] = str(client.binary)
    greet, echo = ("greet", {"who": "Ada"}), "echo $GREETING"
    model.play([Call(*greet), client.shell(echo)])

    client.run()
    await bench.use(greet, ("shell", {"command": echo}))

    for words in ("Went.", "<greet: Hello, Ada>", "<bash: Hello>"):
        assert model.saw(words)
        assert words in bench.seen
    offered = (each["function"] for each in model.requests[-1].body["tools"])
    [theirs] = (each for each in offered if each["name"] == "greet")
    [ours] = (each for each in bench.model.requests[0].tools if each.name == "greet")
    theirs["parameters"].pop("$schema", None)
    assert (ours.description, ours.parameters) == (theirs["description"], theirs["parameters"])
    assert bench.notices == []


async def test_listed_plugins_load_in_opencodes_order_and_the_missing_are_named(
    bench, hooks, plugin
):
    bench.plugins["native"]["javascript"] = "node"
    user = bench.root / ".config/opencode"

    def noting(word, name, folder=bench.root):
        return plugin(f'"chat.message": async () => note("{word}")', name, folder)

    replaced, by_url = noting("replaced", "replaced.mjs"), noting("url", "a b.mjs")
    noting("folder", "index.mjs", user / "mine")
    script = noting("script", "script.js", user)
    noting("project", "p.mjs", bench.project)
    write_json(user / "opencode.json", {"plugin": [str(replaced)]})
    entries = [str(script), by_url.as_uri(), "./mine/plugins", "absent@1.2", "./gone.js"]
    write_json(user / "opencode.jsonc", {"plugin": entries})
    write_json(bench.project / "opencode.json", {"plugin": ["./plugins/p.mjs"]})
    write_json(bench.project / "opencode.jsonc", {"plugin": [5]})
    bench.trust()

    await bench.turn("Done.")

    assert hooks.payloads == ["url", "folder", "project", "script"]
    shape, absent, gone = bench.notices
    assert "is neither a name nor [name, options]" in shape
    assert "'absent@1.2' of" in absent
    assert "Start OpenCode once" in absent
    assert "'./gone.js' of" in gone


@pytest.mark.parametrize("name", ["opencode.json", ".opencode/opencode.jsonc"])
async def test_a_projects_list_counts_only_as_it_was_trusted(bench, hooks, plugin, name):
    bench.plugins["native"]["javascript"] = "node"
    first, second = (
        json.dumps(str(plugin(f'"chat.message": async () => note({n})', f"{n}.mjs", bench.root)))
        for n in (1, 2)
    )

    async def turn_with(config):
        bench.file(name, config)
        await bench.turn("Done.")

    await turn_with(f'{{"plugin": [{first}]}}')
    assert hooks.payloads == []
    assert "hookstead trust" in bench.notices[0]

    bench.trust()
    await turn_with(f'{{"model": "other", // No bearing on plugins.\n"plugin": [{first}]}}')
    assert hooks.payloads == [1]

    await turn_with(f'{{"plugin": [{first}, {second}]}}')
    assert hooks.payloads == [1]


async def test_a_tool_checks_its_arguments_and_its_result_is_bounded(bench, javascript, plugin):
    install_zod(bench.root / ".config/opencode")
    path = plugin("""
        tool: {
          repeat: { args: { n: z.number() }, execute: async ({ n }) => "x".repeat(n) },
          draw: {
            args: { title: { type: "string" } },
            execute: async ({ title }, { sessionID, ask }) => {
              await ask({})
              const urls = ["data:image/gif;base64,R0lGODlh", "file:///a.pdf"]
              return { output: `${title} ${sessionID}`, attachments: urls.map((url) => ({ url })) }
            },
          },
          fail: { args: {}, execute: async () => { throw new Error("No luck.") } },
          shell: { args: {}, execute: async () => "Not ours." },
          "no good": { args: {} },
          untyped: { args: { n: "number" } },
          dated: { args: { day: z.date() } },
        }""")
    path.write_text(f'import {{ z }} from "zod"\n{path.read_text()}')

    long, wrong, drawn, failed, shell = await bench.use(
        ("repeat", {"n": 60_000}),
        ("repeat", {"n": "2"}),
        ("draw", {"title": "Chart"}),
        ("fail", {}),
        ("shell", {"command": "echo ours"}),
    )

    assert "[10,000 bytes left out]" in long.content
    assert "expected number" in wrong.content
    assert drawn.content.startswith("Chart main\n[attachment, not shown")
    assert [image.media_type for image in drawn.images] == ["image/gif"]
    assert (failed.status, failed.content, shell.content) == ("error", "No luck.", "ours\n")
    left_out = [notice.split("'")[1] for notice in bench.notices]
    assert left_out == ["no good", "untyped", "dated", "shell"]


async def test_a_tool_waits_for_a_person_and_is_not_run_again_after_a_crash(
    bench, hooks, javascript, plugin
):
    plugin('tool: { crash: { args: {}, execute() { note("ran"); process.exit(1) } } }')
    model = Script(calls(("crash", {})), "Done.")

    async with bench.host() as host:
        waiting = await host.run("default", "Go.", model=model, cwd=bench.project)
        assert hooks.payloads == []
        await host.approve(waiting.approvals[0].id)
        await host.resume(waiting.thread, model=model)

    assert hooks.payloads == ["ran"]
    assert "may have taken effect" in model.results[0]


async def test_a_cancel_aborts_a_tool(bench, hooks, javascript, plugin):
    plugin("""
        tool: { wait: { args: {}, execute: (_, { abort }) => new Promise(() => {
          abort.onabort = () => note("aborted")
          note("started")
        }) } }""")

    async with bench.host() as host:
        model = Script(calls(("wait", {})))
        options = {"thread": "t", "model": model, "cwd": bench.project, "confirm": False}
        turn = asyncio.create_task(host.run("default", "Go.", **options))
        while not hooks.payloads:
            await asyncio.sleep(0.01)
        await host.cancel("t")
        assert (await turn).status == "stopped"
        while hooks.payloads != ["started", "aborted"]:
            await asyncio.sleep(0.01)


async def test_a_transform_changes_what_the_model_gets_and_not_what_is_stored(bench, hooks, plugin):
    bench.plugins["native"]["javascript"] = "node"
    plugin("""
        "experimental.chat.messages.transform": async (_, { messages }) => {
          if (messages.length === 1) return
          const [, dropped, masked, cleared] = messages[1].parts
          messages[1].parts = messages[1].parts.filter((part) => part !== dropped)
          masked.state.input.filePath = "hidden"
          cleared.state.time.compacted = 1
          messages.push({ info: { role: "user" }, parts: [{ type: "text", text: "Mind this." }] })
        }""")
    bench.file("a.txt", "Text.")
    reads = (("read", {"path": name}) for name in ("a.txt", "secret", "a.txt"))

    await bench.turn(calls(*reads, text="Reading."), "Done.")

    prompt, reply, failed, cleared, added = bench.model.requests[-1].messages
    assert (prompt.content, reply.content, added.content) == ("Go.", "Reading.", "Mind this.")
    assert [call.args for call in reply.tool_calls] == [{"path": "hidden"}, {"path": "a.txt"}]
    assert (failed.status, cleared.content) == ("error", "[Old tool result content cleared]")
    async with bench.host() as host:
        stored = (await (await host.thread("main")).get_messages()).messages
    assert [message.content for message in stored].count("Text.") == 2


@pytest.mark.parametrize(
    ("body", "status", "notice"),
    [
        ('throw new Error("Not this history.")', "blocked", "Not this history."),
        ("output.messages.push(5)", "completed", "in a wrong shape"),
    ],
)
async def test_a_transform_that_throws_blocks_and_one_in_a_wrong_shape_is_told(
    bench, hooks, plugin, body, status, notice
):
    bench.plugins["native"]["javascript"] = "node"
    plugin(f'"experimental.chat.messages.transform": async (_, output) => {{ {body} }}')

    result = await bench.turn("Done.")

    assert result.status == status
    assert notice in bench.notices[0]


async def test_only_what_plugins_change_in_their_environment_reaches_the_shell(
    bench, hooks, javascript, plugin, monkeypatch
):
    monkeypatch.setenv("DROPPED", "secret")
    plugin("""
        "shell.env": async (_, { env }) => {
          Object.assign(process.env, { SET: "1", BOTH: "process" })
          delete process.env.DROPPED
          env.BOTH = "hook"
        }""")

    variables = await hooks.call("shell_env", "codex", cwd=str(bench.project))

    assert variables == {"SET": "1", "BOTH": "hook", "DROPPED": ""}


async def test_plugins_still_judge_when_the_sessions_folder_is_gone(bench, hooks, plugin):
    bench.plugins["native"]["javascript"] = "node"
    plugin('"tool.execute.before": async () => { throw new Error("Judged.") }')
    model, gone = Script(calls(TOUCH), "Done."), bench.root / "gone"
    gone.mkdir()

    async with bench.host() as host:
        thread = await host.create_thread("default", cwd=gone)
        gone.rmdir()
        await host.run("default", "Go.", thread=thread.id, model=model, confirm=False)

    assert model.results == ["Judged."]
