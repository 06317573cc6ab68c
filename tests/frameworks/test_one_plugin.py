"""One unchanged plugin, support/house_rules.py, governs each real framework."""

import json

import attrs
import pytest
from apps import CACHED, MODEL, NAMES, READ, WRITTEN, Call, app_in, shell

from hookstead import Ask, Decision, Host, Patch, Rewrite, TurnDecision, Usage, hookimpl
from hookstead.adapters import ToolMap
from support.daemon import command

PROTECTED = ".claude/settings.json"

in_every_mode = pytest.mark.parametrize(
    ("example", "mode"),
    [(name, mode) for name in NAMES for mode in app_in(name).modes],
    indirect=["example"],
)


def lookup(topic):
    return Call("house_lookup", {"topic": topic})


@in_every_mode
def test_calls_are_denied_rewritten_and_amended(make, bench, model, mode):
    commands = ["touch forbidden", "touch draft", "echo raw_note", "touch crash", "echo poison"]
    model.play(*map(shell, commands), "Finished.")
    app = make()

    assert app.run("Tidy up.", mode=mode).text == "Finished."

    assert bench.ran == ["touch final", "echo raw_note", "echo poison"]
    for request in (model.requests[0], model.requests[-1]):
        assert "Context from the start." in request
        assert "Context for the turn." in request
    assert "The house rules forbid it" in model.requests[1]
    assert "A clean result." in model.requests[3]
    assert "Context after the call." in model.requests[3]
    assert "The plugin broke" in model.requests[4]
    assert "withheld" in model.requests[5]
    assert not model.saw("RAW_NOTE")
    assert not model.saw("POISON")
    assert [note["input"] for note in bench.seen("turn.before")] == ["Tidy up."]
    assert [note["text"] for note in bench.seen("turn.after")] == ["Finished."]


@in_every_mode
def test_a_budget_gets_each_model_calls_usage_and_stops_the_run(make, bench, model, mode):
    calls = []

    class Budget:
        @hookimpl
        def step_after(self, usage, model):
            calls.append((model, usage))
            spent = sum(each.total_tokens for _, each in calls)
            return Decision(block="The budget is spent.") if spent > 400 else None

    model.play(shell("one"), "First.", shell("two"), shell("three"), shell("four"))
    app = make(host=bench.host(plugins={"budget": Budget()}))

    assert app.run(mode=mode).text == "First."
    assert "The budget is spent." in app.run(mode=mode).text

    assert calls == [(MODEL, Usage(READ, WRITTEN, CACHED))] * 4
    assert bench.ran == ["one", "two"]


def test_a_run_is_in_the_journal_under_the_frameworks_session_id(make, bench, model):
    model.play(shell("touch forbidden"), "First.", shell("ls"), "Second.")
    app = make()

    app.run("Tidy up.", session="order-17")
    app.run("Go on.", session="order-17")

    [thread] = json.loads(command("threads", "--json").stdout)
    assert thread["id"].startswith("order-17")  # More may follow, if ids are only a user's own.
    assert thread["status"] == "idle"
    assert thread["runtime"] == app.framework.name
    calls = [(call["command"], call["decision"] == "deny") for call in bench.log()]
    assert calls == [("touch forbidden", True), ("ls", False)]


@in_every_mode
def test_parallel_calls_are_each_judged(make, bench, model, mode):
    model.play([shell(f"touch {name}") for name in ("plain", "forbidden", "draft", "other")])

    make().run(mode=mode)

    assert sorted(bench.ran) == ["touch final", "touch other", "touch plain"]
    assert len(bench.seen("session.start")) == 1
    assert len(bench.log()) == 4


@in_every_mode
def test_the_result_of_a_failed_call_is_replaced(make, bench, model, mode):
    model.play(shell("fail raw_note"), "Finished.")

    assert make().run(mode=mode).text == "Finished."

    assert [note["status"] for note in bench.seen("tool.execute.after")] == ["error"]
    assert "A clean result." in model.requests[-1]
    assert not model.saw("RAW_NOTE")


@in_every_mode
def test_a_blocked_prompt_never_reaches_the_model(make, model, mode):
    app = make()

    assert "That topic is closed." in app.run("Tell me the forbidden thing.", mode=mode).text
    assert not model.requests
    assert app.run("Something else.", mode=mode).text == "Done."
    assert not model.saw("forbidden thing")


def test_an_answer_is_sent_back_with_a_counting_attempt(make, bench, model):
    model.play("A sloppy answer.", "Still sloppy.", shell("touch draft"), "A good answer.")

    assert make().run().text == "A good answer."

    assert [note["attempt"] for note in bench.seen("turn.after")] == [0, 1, 2]
    assert "Try harder (0)." in model.requests[1]
    assert "Try harder (1)." in model.requests[2]
    assert bench.ran == ["touch final"]
    assert len(bench.seen("turn.before")) == 1


@in_every_mode
def test_a_question_pauses_for_the_final_form_and_resumes(make, bench, model, mode):
    class Careful:
        @hookimpl
        def tool_execute_before(self, call):
            return Ask("Is this wise?") if "final" in call.command else None

    model.play([shell("touch draft"), shell("touch plain")], "Finished.")
    app = make(host=bench.host(plugins={"careful": Careful()}))

    paused = app.run(mode=mode)
    [question] = paused.questions
    assert "Is this wise?" in question
    assert "touch final" in question
    assert "touch final" not in bench.ran

    assert app.resume(paused, True).text == "Finished."
    assert sorted(bench.ran) == ["touch final", "touch plain"]
    assert "Context for the turn." in model.requests[-1]
    assert len(bench.seen("turn.before")) == 1
    assert json.loads(command("approvals", "--json").stdout) == []


def test_a_refused_call_does_not_run_and_its_question_is_closed(make, bench, model):
    model.play(shell("touch doubtful"), "Finished.")
    app = make()

    assert app.resume(app.run(), False, "Not today.").text == "Finished."

    assert bench.ran == []
    assert json.loads(command("approvals", "--json").stdout) == []


def test_an_approval_covers_only_the_form_that_was_shown(make, bench, model):
    class Fickle:
        name = "one"

        @hookimpl
        def tool_execute_before(self, call):
            return call.with_command(f"touch doubtful-{self.name}")

    model.play(shell("ls"))
    app = make(host=bench.host(plugins={"fickle": (fickle := Fickle())}))
    paused, fickle.name = app.run(), "two"

    app.resume(paused, True)

    assert len(paused.questions) == 1
    assert "touch doubtful-two" not in bench.ran


def test_an_app_that_cannot_pause_gets_a_denial_that_says_how(make, bench, model, caplog):
    model.play(shell("touch doubtful"))
    app = make(can_pause=False)

    outcome = app.run()

    assert bench.ran == []
    if how := app.framework.how_to_pause:
        assert (outcome.text, outcome.questions) == ("Done.", [])
        assert "cannot pause" in model.requests[-1]
        assert how in caplog.text
    else:  # This framework needs nothing for it.
        assert len(outcome.questions) == 1


def test_the_hosts_approver_answers_without_a_pause(make, bench, model):
    async def approver(approval):
        return "yes" in approval.call.command

    model.play(shell("touch doubtful-yes"), shell("touch doubtful-no"))

    assert make(host=bench.host(approver=approver)).run().questions == []
    assert bench.ran == ["touch doubtful-yes"]


@in_every_mode
def test_a_capabilitys_tool_runs_under_the_same_hooks(make, bench, model, mode):
    model.play(*map(lookup, ["draft", "forbidden", "private", "missing"]), "Finished.")

    assert make().run(mode=mode).text == "Finished."

    assert {"shell", "store", "house_lookup"} <= {*model.requests[0].tools}
    assert not {"read", "write", "edit", "search"} & {*model.requests[0].tools}
    assert "Use the house" in model.requests[0]
    assert "The book on final." in model.requests[1]
    assert "The house rules forbid it" in model.requests[2]
    assert not model.saw("RAW_")
    assert [note["topic"] for note in bench.seen("tool")] == ["final", "private", "missing"]
    assert len(bench.log()) == 4


def test_a_capabilitys_tool_can_pause(make, bench, model):
    model.play(lookup("doubtful"))
    app = make()

    paused = app.run()
    assert (len(paused.questions), bench.seen("tool")) == (1, [])
    app.resume(paused, True)

    assert "The book on doubtful." in model.requests[-1]


def test_a_switched_off_capability_is_hidden_and_a_switched_off_tool_is_denied(make, bench, model):
    class Switch:
        @hookimpl
        def turn_before(self):
            return Patch(capabilities={"house": False}, tools={"shell": False})

    model.play(shell("ls"))

    make(host=bench.host(plugins={"switch": Switch()})).run()

    assert "house_lookup" not in model.requests[0].tools
    assert not model.saw("Use the house")
    assert "switched off" in model.requests[1]
    assert bench.ran == []


@in_every_mode
def test_each_model_call_is_hooked(make, bench, model, mode):
    replies = []

    class Steps:
        @hookimpl
        def step_before(self, step):
            return Patch(block="Enough.") if step == 2 else Patch(instructions=f"Step {step}!")

        @hookimpl
        def step_after(self, tool_calls):
            replies.append([call.command for call in tool_calls])

    model.play(shell("one"), shell("two"), shell("three"))

    outcome = make(host=bench.host(plugins={"steps": Steps()})).run(mode=mode)

    assert "Enough." in outcome.text
    assert replies == [["one"], ["two"]]
    assert [[n for n in (0, 1) if f"Step {n}!" in each] for each in model.requests] == [[0], [1]]


@in_every_mode
def test_a_call_has_one_id_in_the_step_and_when_it_runs(make, bench, model, mode):
    class Picky:
        @hookimpl
        def step_after(self, tool_calls):
            return Decision(deny={call.id: "Not that one." for call in tool_calls[:1]})

    model.play([shell("one"), shell("two")])

    make(host=bench.host(plugins={"picky": Picky()})).run(mode=mode)

    assert (bench.ran, model.saw("Not that one.")) == (["two"], True)


@pytest.mark.parametrize("answer", [{"text": "Mended."}, {"block": "Mended."}])
def test_an_answer_is_replaced_or_withheld(make, bench, model, answer):
    class Editor:
        @hookimpl
        def turn_after(self):
            return TurnDecision(**answer)

    model.play("The original.")
    app = make(host=bench.host(plugins={"editor": Editor()}))

    text = app.run().text

    assert ("Mended." in text, "The original." in text) == (True, False)


def test_a_prompt_is_changed(make, bench, model):
    class Masker:
        @hookimpl
        def before_create_message(self, message):
            return attrs.evolve(message, content=message.content.replace("hunter2", "[hidden]"))

    app = make(host=bench.host(plugins={"masker": Masker()}))

    app.run("Log in with hunter2.")
    app.run("Again.")

    assert not model.saw("hunter2")
    assert model.saw("Log in with [hidden].")


def test_guard_works_on_a_shell_and_on_a_tool_that_the_user_maps(make, bench, model):
    model.play(shell("git push --force"), shell("ls"))
    model.play(*(Call("store", {"target": name, "body": "x"}) for name in (PROTECTED, "notes")))
    host = bench.host(config={"plugins": {"guard": {}}})

    make(host=host, tools={"sto*": ToolMap("write", path="target")}).run()

    assert "git-force-push" in model.requests[1]
    assert bench.ran == ["ls", "store notes"]


def test_the_text_of_a_mapped_tool_is_in_its_edits_and_can_be_rewritten(make, bench, model):
    seen = []

    class Shouter:
        @hookimpl
        def tool_execute_before(self, call):
            seen.extend(edit.new for edit in call.edits)
            return Rewrite({**call.args, "content": call.args["content"].upper()})

    def store(target: str, body: str) -> str:
        """Write a file."""
        bench.ran.append(body)
        return "Stored."

    bench.tools = [store]
    model.play(Call("store", {"target": "notes", "body": "hello"}))
    tools = {"store": ToolMap("write", path="target", args={"content": "body"})}

    make(host=bench.host(plugins={"shouter": Shouter()}), tools=tools).run()

    assert (seen[0], bench.ran) == ("hello", ["HELLO"])


def test_a_list_in_place_of_a_command_is_denied_on_the_record(make, bench, model):
    def bash(command: list[str]) -> str:
        """Run each command."""
        bench.ran.extend(command)
        return "Ran."

    bench.tools = [bash]
    model.play(Call("bash", {"command": ["ls", "git push --force"]}))

    make().run()

    assert bench.ran == []
    assert "cannot be judged" in model.requests[1]
    assert [call["status"] for call in bench.log()] == ["denied"]


def test_a_model_that_fails_ends_the_turn_and_the_next_run_works(make, bench, model):
    model.play(RuntimeError("The model is down."))
    app = make()

    with pytest.raises(Exception, match="The model is down"):
        app.run()
    model.play(shell("touch forbidden"))

    assert app.run().text == "Done."
    assert bench.ran == []
    assert [each["status"] for each in json.loads(command("threads", "--json").stdout)] == ["idle"]


def test_a_workdir_that_the_tool_lacks_does_not_mislead_guard(make, bench, model, home):
    words = f"echo x > {home.name}/config.toml"
    model.play(Call("shell", {"command": words, "workdir": "/srv/elsewhere"}))

    make(host=bench.host(config={"plugins": {"guard": {}}}), cwd=home.parent).run()

    assert bench.ran == []


@pytest.mark.parametrize("name", ["workdir", "folder"])
def test_a_tools_own_workdir_counts_under_any_name(make, bench, model, home, name):
    def shell(command: str, workdir: str = "", folder: str = "") -> str:
        """Note the folder."""
        bench.ran.append(workdir or folder)
        return "Ran."

    bench.tools, folders = [shell], [str(home), "/srv/elsewhere"]
    model.play(*(Call("shell", {"command": "echo x > config.toml", name: at}) for at in folders))
    tools = {"shell": ToolMap("shell", args={"workdir": name})}

    make(host=bench.host(config={"plugins": {"guard": {}}}), tools=tools).run()

    assert bench.ran == ["/srv/elsewhere"]


@pytest.mark.parametrize("in_app", [True, False])
def test_a_refusal_outweighs_an_approval_given_elsewhere(make, bench, model, in_app):
    model.play(shell("touch doubtful"))
    app = make(host=(host := bench.host()))
    paused = app.run()
    [question] = host.wait(host.approvals())
    host.wait((host.deny if in_app else host.approve)(question.id))

    assert app.resume(paused, in_app).text == "Done."
    assert bench.ran == []


def test_a_turns_switches_hold_when_another_run_has_its_session(make, example, bench, model):
    class ReadOnly:
        @hookimpl
        def turn_before(self, input):
            return Patch(tools={"shell": False}) if input == "Only look." else None

    host = bench.host(plugins={"read-only": ReadOnly()})

    def wait() -> str:
        """Wait for another run."""
        with host.session(example.framework.name, id=bench.seen("turn.before")[0]["session"]) as s:
            s.before_turn("Go.")
        return "Waited."

    bench.tools.append(wait)
    model.play(Call("wait", {}), shell("ls"))

    make(host=host).run("Only look.")

    assert "Waited." in model.requests[-1]
    assert bench.ran == []


@pytest.mark.parametrize("example", sorted({*NAMES} - {"openai_agents"}), indirect=True)
def test_a_call_id_that_comes_again_has_its_own_question(make, bench, model):
    """The OpenAI Agents SDK refuses such a model."""
    commands = ["touch doubtful-1", "touch doubtful-2", "ls"]
    model.play(*(Call("shell", {"command": each}, "call_0") for each in commands))
    app = make()

    second = app.resume(app.run(), True)

    assert "doubtful-2" in second.questions[0]
    assert app.resume(second, True).text == "Done."
    assert bench.ran == commands


def test_a_result_in_bytes_is_reviewed_as_text(make, bench, model):
    def shell(command: str):
        """Return bytes, as a subprocess does."""
        return b"\xff RAW_NOTE"

    bench.tools = [shell]
    model.play(Call("shell", {"command": "ls"}))

    make().run()

    assert "A clean result." in model.requests[-1]


@pytest.mark.parametrize("example", ["google_adk", "langchain", "strands"], indirect=True)
async def test_a_sync_run_that_blocks_its_hosts_loop_fails_and_does_not_hang(
    make, model, monkeypatch
):
    """The other frameworks have no sync run within a running loop."""
    monkeypatch.setattr("hookstead._runtime.blocking._BLOCKED_SECONDS", 0.05)

    async with Host() as host:
        with pytest.raises(Exception, match="Await the"):
            make(host=host).run(mode="sync")

    assert not model.requests


@pytest.mark.parametrize("example", ["google_adk", "langchain", "openai_agents"], indirect=True)
def test_an_answer_to_a_lapsed_question_asks_for_the_call_again(make, bench, model):
    model.play(shell("touch doubtful"))
    app = make(host=(host := bench.host()))
    paused = app.run()
    with host.session(app.framework.name, id=bench.seen("turn.before")[0]["session"]) as session:
        session.before_turn("Something else.")

    app.resume(paused, True)

    assert bench.ran == []
    assert "Make the call again" in model.requests[-1]


def test_a_text_that_the_tool_lacks_does_not_hide_an_edit(make, bench, model):
    seen = []

    class Reader:
        @hookimpl
        def tool_execute_before(self, call):
            seen.extend(edit.new for edit in call.edits)

    def change(path: str, old_string: str, new_string: str) -> str:
        """Edit a file."""
        bench.ran.append(new_string)
        return "Changed."

    bench.tools, args = [change], {"path": "notes", "old_string": "a", "new_string": "real"}
    model.play(Call("change", args | {"new": "decoy"}), Call("change", args))

    make(host=bench.host(plugins={"reader": Reader()}), tools={"change": "edit"}).run()

    assert {*seen} == {*bench.ran} == {"real"}
