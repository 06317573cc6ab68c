"""Activity, threads, timelines and plugins."""

import re

from playwright.sync_api import expect

from support.browser import Session, rows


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
    expect(page.get_by_role("main")).to_contain_text("This cannot be shown")


def test_activity_joins_the_past_to_the_present_and_can_be_narrowed(page, daemon):
    Session(daemon, "claude-code").shell("ls src")
    page.reload()
    expect(rows(page)).to_have_text(["ls src"])
    Session(daemon, "codex", cwd="/home/u/shop").shell("deny this")
    Session(daemon, "opencode").shell("pip list")
    expect(rows(page)).to_have_text(["uv pip list", "deny this", "ls src"])
    expect(page.locator(".row .runtime")).to_have_text(["OpenCode", "Codex", "Claude Code"])

    page.get_by_label("Decision").select_option("Denied")
    expect(rows(page)).to_have_text(["deny this"])
    expect(page.locator(".row")).to_contain_text("rules: Refused: this")
    page.get_by_label("Runtime").focus()
    page.get_by_label("Runtime").select_option("OpenCode")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_label("Decision").select_option("Any decision")
    expect(rows(page)).to_have_text(["uv pip list"])
    page.get_by_label("Runtime").select_option("All runtimes")
    page.get_by_label("Project").select_option("/home/u/shop")
    expect(rows(page)).to_have_text(["deny this"])

    daemon.http.delete("/threads/codex").raise_for_status()
    expect(page.get_by_text("Nothing matches")).to_be_visible()

    page.goto("/#/activity?since=soon")
    expect(page.get_by_role("main")).to_contain_text("'soon' is not a time.")


def test_an_opened_row_stays_in_place_while_calls_arrive(page, daemon):
    session = Session(daemon, "codex")
    session.shell("first")
    (row := page.locator(".row summary")).click()
    place = row.bounding_box()
    for number in range(101):
        session.shell(f"later {number}")

    expect(follow := page.get_by_role("button", name="Follow (50+ new)")).to_be_visible()
    assert row.bounding_box() == place
    follow.click()
    expect(rows(page).first).to_have_text("later 100")

    page.get_by_role("button", name="Hold").click()
    session.shell("last")
    page.get_by_role("button", name="Follow (1 new)").click()
    expect(rows(page).first).to_have_text("last")


def test_a_row_names_its_own_project_its_whole_tool_and_its_time_of_day(page, daemon):
    page.clock.install()
    page.reload()
    session, tool = Session(daemon, "claude-code"), f"mcp__notion__{'search_' * 12}pages"
    session.shell("ls")
    session.cwd = "/home/u/shop"
    session.call(tool, {"query": "plans"}, "x" * 9000 + "The end.")
    expect(page.locator(".row-project")).to_have_text(["shop", "proj"])

    row = page.locator(".row").first
    row.locator("summary").click()
    expect(row).to_contain_text("Called in /home/u/shop")
    expect(label := row.locator(".row-label")).to_have_text(tool)
    assert label.evaluate("label => label.scrollWidth <= label.clientWidth")
    row.get_by_role("button", name="Show 5,008 more characters").click()
    expect(row).to_contain_text("The end.")

    page.clock.fast_forward(48 * 3600 * 1000)
    expect(row.locator("time")).to_have_text(re.compile(r"\w{3} \d+, \d\d:\d\d"))


def test_a_call_with_no_result_stops_running_and_a_late_result_fills_its_row(page, daemon):
    page.clock.install()
    page.reload()
    session, marks = Session(daemon, "claude-code"), page.locator(".row-marks")
    late = {"tool_name": "Bash", "tool_use_id": "late", "tool_input": {"command": "make"}}
    session.prompt("Build")
    session.hook("PreToolUse", **late)
    expect(marks).to_have_text(["running"])
    session.stop("It goes on in the background.")
    expect(marks).to_have_text(["no result"])

    session.prompt("Something else")
    session.hook("PostToolUse", **late, tool_response="It is built.")
    expect(marks).to_have_text([re.compile(r"^[\d.]+ m?s$")])

    session.hook("PreToolUse", **late | {"tool_use_id": "its session dies"})
    expect(marks.first).to_have_text("running")
    page.clock.fast_forward("11:00")
    expect(marks.first).to_have_text("no result")

    page.goto("/#/threads/claude-code")
    expect(page.locator(".row[data-kind=call] .row-text")).to_have_text(["make", "make"])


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
    expect(page.get_by_role("main")).not_to_contain_text("Set up the project")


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
