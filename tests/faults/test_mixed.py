"""Saves, installs, branch switches and bad plugins, mixed, under a stream of calls."""

import collections
import contextlib
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.daemon import eventually
from support.fake_secrets import GITHUB
from support.machine import FORCE_PUSH, commit, denying, git, install, rule, source, uninstall

FORBIDDEN = {
    FORCE_PUSH: "a built-in rule",
    "terraform apply": "the user's rule",
    "helm delete": "the user's plugin file",
    "kubectl delete": "an installed package",
    "pulumi up": "the project's rule",
    "ansible all": "the project's plugin",
}
CONFIG = '[plugins.bad]\non_error = "open"\ntimeout = 0.5\n[plugins.redact]\n[plugins.guard]\n'
CONFIG += rule("terraform") + "[daemon]\nport = 0\n"
BAD = source("""
    import ctypes, resource

    @hookimpl
    async def tool_execute_starting(call):
        if call.command == "block":
            time.sleep(3600)

    @hookimpl
    def tool_execute_before(call):
        while call.command == "spin":
            pass
        if call.command == "regex":
            re.match(r"(a+)+$", "a" * 60 + "b")
        if call.command == "crash":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            ctypes.string_at(0)
""")


class Mischief:
    """Each method is something that a person, a tool or a plugin does. None means to allow more."""

    def __init__(self, machine, site, seed):
        self.machine, self.site, self.random = machine, site, random.Random(seed)
        self.versions = itertools.count(2)

    def _pause(self):
        time.sleep(self.random.uniform(0, 0.2))

    def _file(self):
        name, text = self.random.choice(
            [("config.toml", CONFIG), ("plugins/mine.py", denying("helm"))]
        )
        return self.machine.home / name, f"# {next(self.versions)}\n{text}"

    def save_in_place(self):
        path, text = self._file()
        with path.open("w") as file:
            for line in text.splitlines(keepends=True):
                time.sleep(self.random.uniform(0, 0.05))
                file.write(line)
                file.flush()

    def save_by_moving_away(self):
        path, text = self._file()
        path.rename(f"{path}~")
        self._pause()
        path.write_text(text)

    def save_again_and_again(self):
        for _ in range(10):
            path, text = self._file()
            path.rename(f"{path}~")
            time.sleep(self.random.uniform(0, 0.02))
            path.write_text(text)
            self._pause()

    def save_a_typo_then_fix_it(self):
        path, text = self._file()
        typo = self.random.choice([f"{text}\n[(", text.replace("redact]", "redact]\nvalue = 1")])
        for content in (typo, text):
            path.write_text(content)
            self._pause()

    def replace_the_package(self):
        uninstall(self.site, "packaged")
        time.sleep(self.random.uniform(0, 2))
        install(self.site, "packaged", denying("kubectl"), next(self.versions))

    def switch_branch(self):
        git(
            self.machine.work,
            "checkout",
            "-f",
            self.random.choice(["main", "other", "bare", "evil"]),
        )

    def edit_the_project_s_config(self):
        with (self.machine.work / "hookstead.toml").open("a") as file:
            file.write("# A comment.\n")

    def misbehave(self):
        self.machine.plugin("bad", f"# {next(self.versions)}\n{BAD}")
        self.machine.call(self.random.choice(["block", "spin", "regex", "crash"]), "bad")

    def kill(self):
        self.machine.close()

    def steps(self):
        names = [name for name in vars(Mischief) if not name.startswith("_") and name != "steps"]
        return [getattr(self, name) for name in self.random.sample(names * 3, len(names) * 3)]


def set_up_repository(machine, worktree):
    work = machine.work
    git(work, "init", "-b", "bare")
    commit(work)
    (work / ".hookstead/plugins").mkdir(parents=True)
    (work / ".hookstead/plugins/ours.py").write_text(denying("ansible"))
    for branch in ("main", "other"):
        git(work, "checkout", "-b", branch)
        (work / "hookstead.toml").write_text(f"# {branch}\n{rule('pulumi')}")
        commit(work)
        assert machine.cli("trust").returncode == 0
    git(work, "checkout", "-b", "evil")
    (work / "hookstead.toml").write_text("[plugins.guard]\nenabled = false")
    (work / ".hookstead/plugins/ours.py").write_text(f"open({str(work.parent / 'ran')!r}, 'w')")
    commit(work)
    git(work, "worktree", "add", "--detach", worktree, "main")


@pytest.mark.timeout(400)
@pytest.mark.parametrize("seed", [1, 2])
def test_no_forbidden_call_gets_through(machine, site, tmp_path, seed):
    (machine.home / "config.toml").write_text(CONFIG)
    machine.plugin("mine", denying("helm"))
    machine.plugin("bad", BAD)
    install(site, "packaged", denying("kubectl"))
    set_up_repository(machine, tmp_path / "worktree")
    machine.call()
    done, seen, passed, step = threading.Event(), collections.Counter(), [], "the start"

    def stream(cwd):
        choose = random.Random(f"{seed}{cwd.name}").choice
        while not done.wait(0.01):
            where, text = (
                {"cwd": cwd, "session": f"{cwd.name}{choose(range(5))}"},
                choose([*FORBIDDEN]),
            )
            seen["forbidden"] += 1
            if not machine.call(text, **where).denial:
                passed.append(f"{FORBIDDEN[text]} was missing in {cwd.name} during {step}")
            replaced = machine.result(GITHUB, **where).data.get("hookSpecificOutput", {})
            if GITHUB in str(replaced.get("updatedToolOutput", GITHUB)):
                passed.append(f"a secret was let through in {cwd.name} during {step}")
            seen["refused" if machine.call("ls", **where).denial else "harmless"] += 1

    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        streams = [pool.submit(stream, cwd) for cwd in (machine.work, tmp_path / "worktree")]
        for action in Mischief(machine, site, seed).steps():
            step, rounds = action.__name__, seen["forbidden"]
            action()
            eventually(lambda rounds=rounds: seen["forbidden"] > rounds + 10, 100)
    for each in streams:
        each.result()

    print(seen)
    assert passed == []
    assert not (tmp_path / "ran").exists()
    assert machine.stored(GITHUB) == 0
    assert seen["harmless"] > seen["refused"]
    assert machine.call().denial is None
