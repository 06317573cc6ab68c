import json
import os
import sys

from support.payloads import CLIENTS


def test_doctor_proves_each_link_and_finds_the_broken_ones(user):
    user.env["PATH"] = os.defpath
    user.adopt_house_rules()
    for client in CLIENTS:
        user.run("install", client)

    report = user.run("doctor", status=1)

    for client in CLIENTS:
        assert f"ok    {client}: a call went through" in report
    assert "note  plugin house_rules: codex cannot set shell variables" in report
    assert "note  plugin house_rules: opencode cannot ask a person" in report
    assert [line for line in report.splitlines() if line.startswith("FAIL")] == [
        "FAIL  codex: it skips the hook until you trust it. Start it, and run /hooks."
    ]
    assert user.listing("threads") == []

    settings = user.project.parent / ".claude/settings.json"
    moved = json.loads(settings.read_text().replace(sys.executable, "/gone/python"))
    settings.write_text(json.dumps({**moved, "disableAllHooks": True}))
    (user.project.parent / ".codex/hooks.json").write_text("{")
    (user.home / "plugins/broken.py").write_text("import nothing_of_the_kind")

    report = user.run("doctor", status=1)

    assert "sets disableAllHooks" in report
    assert "/gone/python" in report
    assert "hooks.json is not valid JSON" in report
    assert "FAIL  plugin broken" in report
