"""Activity, threads, timelines and plugins."""

import re

from playwright.sync_api import expect

from support.browser import Session


def rows(page):
    return page.locator(".row .row-text > span")


def test_every_empty_view_says_what_to_do(page):
    for view, advice in {
        "Threads": "No threads yet",
        "Approvals": "Nothing is waiting",
        "Plugins": "Not called yet",
        "Activity": "hookstead install claude-code",
    }.items():
        page.get_by_role("link", name=view).click()
        expect(page.get_by_role("main")).to_contain_text(advice)

    page.goto("/#/threads/missing")
    expect(page.get_by_role("main")).to_contain_text("This thread cannot be shown")


def test_activity_joins_the_past_to_the_present_and_can_be_narrowed(page, daemon):
    Session(daemon, "claude-code").shell("ls src", "needle.py")
    page.reload()
    expect(rows(page)).to_have_text(["ls src"])
    Session(daemon, "codex").shell("deny this")
    Session(daemon, "opencode").shell("pip list")
    expect(rows(page)).to_have_text(["uv pip list", "deny this", "ls src"])
    expect(page.locator(".row .runtime")).to_have_text(["OpenCode", "Codex", "Claude Code"])

    page.get_by_label("Show").select_option("Denied")
    expect(rows(page)).to_have_text(["deny this"])
    expect(page.locator(".row")).to_contain_text("rules: Refused: this")
    page.get_by_label("Runtime").select_option("OpenCode")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("Show").select_option("Highlights")
    expect(rows(page)).to_have_text(["uv pip list"])
    page.get_by_label("Runtime").select_option("All runtimes")
    page.get_by_label("Search activity").fill("NEEDLE claude")
    expect(rows(page)).to_have_text(["ls src"])


def test_pausing_holds_new_rows_back(page, daemon):
    session = Session(daemon, "codex")
    session.shell("first")
    expect(rows(page)).to_have_text(["first"])

    page.get_by_role("button", name="Pause").click()
    session.shell("second")
    expect(resume := page.get_by_role("button", name="Resume (1 new)")).to_be_visible()
    expect(rows(page)).to_have_text(["first"])
    resume.click()
    expect(rows(page)).to_have_text(["second", "first"])


def test_a_timeline_shows_each_answer_with_its_reason_time_and_diff(page, daemon):
    Session(daemon, "codex").prompt("Something else")
    session = Session(daemon, "claude-code")
    session.prompt("Set up the project")
    session.shell("pip install attrs\ncd src\npip check")
    session.shell("deny not today")
    session.shell("crash out of cheese")
    session.stop("Done.")

    page.get_by_role("link", name="Threads").click()
    page.get_by_label("Search threads").fill("set up")
    expect(page.locator("a.thread")).to_have_count(1)
    page.locator("a.thread").click()

    expect(page.get_by_role("heading", name="Turn 1")).to_be_visible()
    answers = page.locator(".answer")
    expect(answers.locator(".badge")).to_have_text(["rewrite", "deny", "failure"])
    expect(answers.locator("strong")).to_have_text(["rules"] * 3)
    expect(answers.locator(".took")).to_have_text([re.compile(r"[\d.]+ [µm]?s")] * 3)
    expect(answers.locator(".reason")).to_contain_text(["Refused: not today", "out of cheese"])
    expect(page.locator("del")).to_have_text("pip install attrs")
    expect(page.locator("ins")).to_have_text("uv pip install attrs")
    expect(page.locator("ins mark")).to_have_text("uv")
    expect(page.locator(".diff-same")).to_have_text(["cd src", "pip check"])

    daemon.http.delete("/threads/claude-code").raise_for_status()
    expect(page.get_by_role("main")).to_contain_text("It has been deleted.")


def test_a_call_that_the_client_asks_about_is_not_running_and_keeps_its_row(page, daemon):
    session = Session(daemon, "claude-code")
    declined, allowed = (
        {"tool_name": "Bash", "tool_use_id": id, "tool_input": {"command": f"ask {id}"}}
        for id in ("declined", "allowed")
    )
    session.prompt("Deploy")
    session.hook("PreToolUse", **declined)
    session.hook("PreToolUse", **allowed)
    calls = page.locator(".row[data-kind=call]")
    expect(calls.locator(".row-marks")).to_have_text(["asked in the client"] * 2)

    session.prompt("A new turn starts before the answer")
    session.hook("PostToolUse", **allowed, tool_response="It is deployed.")
    for _ in ("live", "from history"):
        # No duration either: nobody knows when it began.
        expect(calls.locator(".row-marks")).to_have_text(["asked", "asked in the client"])
        calls.first.click()
        expect(calls.first).to_contain_text("The client asked its own user: Sure? allowed")
        expect(calls.first).to_contain_text("It is deployed.")
        page.reload()


def test_plugins_show_latency_failures_and_refused_changes(page, daemon, home):
    (home / "plugins" / "broken.py").write_text("import not_installed\n")
    daemon.kill()
    daemon.start()
    page.get_by_role("link", name="Plugins").click()
    expect(page.get_by_role("article", name="broken")).to_contain_text("not_installed")

    Session(daemon, "codex").shell("ls")
    rules = page.get_by_role("article", name="rules")
    expect(
        rules.get_by_role("img", name=re.compile(r"Latency of the last \d+ calls"))
    ).to_be_visible()
    expect(rules).to_contain_text("tool.execute.before")

    (home / "config.toml").write_text("modle = 'x'\n")
    page.get_by_role("link", name="Threads").click()
    expect(page.locator("#problems")).to_contain_text("modle")


def test_the_page_catches_up_after_a_restart_with_nothing_twice(page, daemon):
    session = Session(daemon, "claude-code")
    session.shell("before")
    expect(rows(page)).to_have_text(["before"])

    daemon.kill()
    expect(page.get_by_text("The daemon is out of reach.")).to_be_visible()
    page.context.set_offline(True)
    daemon.start()
    session.shell("meanwhile")
    page.context.set_offline(False)

    expect(rows(page)).to_have_text(["meanwhile", "before"])
    expect(page.locator("#problems")).to_be_empty()


def test_the_log_is_bounded_by_count_and_by_size(page):
    kept = page.evaluate("""async () => {
        const { Log } = await import("/dashboard/log.js");
        const keptOf = (count, result) => {
            const log = new Log();
            for (let at = 1; at <= count; at++) {
                log.add({ type: "tool.ended", thread: "t", callId: at, name: `${at}`, result });
            }
            return [log.items.length, log.items.at(-1).name];
        };
        return [keptOf(10_000, "ok"), keptOf(100, "x".repeat(1_000_000))];
    }""")
    assert kept == [[3000, "10000"], [7, "100"]]
