"""Programs that run other programs, and what each would run."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterator

from attrs import evolve, frozen

from . import find, git, xargs
from .operations import DOTENV, DOTENV_LINE, Command, names, parse
from .place import Place

SHELLS = names("sh bash zsh dash ash ksh mksh fish csh tcsh")


@frozen
class ShellScript:
    """Shell source that a new shell runs, with the working folder and input of `command`."""

    source: str
    command: Command
    arguments: tuple[str, ...] = ()


InnerCommands = Iterator[Command | ShellScript]


@frozen
class _Prefix:
    """A program whose own options and operands come first, and then a command."""

    with_value: str = ""
    skip: int = 0
    """How many operands come before the command."""
    script: str = ""
    """Its options whose value is shell source."""
    chdir: str = ""
    """Its options whose value is the folder to run in."""
    after: str = ""
    """The words after which the command starts, whatever comes before."""
    joins: bool = False
    """Whether it hands its operands to a shell as one string."""
    each: bool = False
    """Whether each operand is shell source of its own."""


_SUDO = _Prefix("-u -g -h -p -C -R -T -U --user --group --host --prompt", chdir="-D --chdir")
_UV = "--with --from --python -p --project --extra --group --package --env-file --spec"
_PREFIXES = {
    **dict.fromkeys(
        names("command builtin nohup setsid busybox toybox unbuffer chronic caffeinate noglob")
        | names("cross-env entr wsl fakeroot proxychains proxychains4 firejail bunx pnpx torsocks")
        | names("eatmydata valgrind prlimit dbus-run-session catchsegv tsp gamemoderun arch"),
        _Prefix(),
    ),
    **dict.fromkeys(("sudo", "doas", "pkexec", "run0"), _SUDO),
    **dict.fromkeys(("uv run", "uvx", "pipx run"), _Prefix(_UV, chdir="--directory")),
    **dict.fromkeys(
        [
            f"{tool} run"
            for tool in names("poetry pipenv pdm hatch rye pixi doppler op dotenvx devbox")
        ]
        + [f"{tool} exec" for tool in names("bundle pnpm yarn asdf pyenv rbenv")]
        + ["pnpm dlx", "yarn dlx", "bun x"],
        _Prefix(),
    ),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _Prefix("-n --name -p --prefix")),
    **dict.fromkeys(("chroot", "taskset", "chrt", "gosu", "setarch"), _Prefix(skip=1)),
    **dict.fromkeys(("direnv exec", "aws-vault exec", "lxc exec"), _Prefix(skip=1)),
    **dict.fromkeys(("strace", "ltrace"), _Prefix("-o -e -p -s")),
    **dict.fromkeys(("timeout", "gtimeout"), _Prefix("-s -k --signal --kill-after", skip=1)),
    **dict.fromkeys(("su", "runuser"), _Prefix("-u -s -g", script="-c --command")),
    **dict.fromkeys(("nix develop", "nix shell"), _Prefix(after="-c --command")),
    **dict.fromkeys(("perf stat", "perf record"), _Prefix("-e -o -r -F")),
    **dict.fromkeys(("pdsh", "pssh", "parallel-ssh"), _Prefix("-w -h -H -l -p -t", joins=True)),
    **dict.fromkeys(("heroku run", "railway run"), _Prefix("-a --app -s --service -e")),
    **dict.fromkeys(("fly ssh", "flyctl ssh"), _Prefix(script="-C --command")),
    **dict.fromkeys(("chamber exec", "infisical run", "mosh"), _Prefix(after="--")),
    **dict.fromkeys(("mise exec", "mise x"), _Prefix(after="--")),
    **dict.fromkeys(("faketime", "runcon", "setuidgid", "su-exec"), _Prefix(skip=1)),
    "systemd-run": _Prefix(
        "-u --unit -p --property -E --setenv -M --machine -H --host --description --slice --uid "
        "--gid --nice --service-type --on-active --on-boot --on-startup --on-calendar "
        "--on-unit-active --on-unit-inactive --timer-property",
        chdir="--working-directory",
    ),
    "systemd-inhibit": _Prefix("--what --who --why --mode"),
    "systemd-cat": _Prefix("-t --identifier -p --priority"),
    "unshare": _Prefix("-S -G --setuid --setgid --propagation", chdir="-w --wd"),
    "setpriv": _Prefix("--reuid --regid --groups --inh-caps --bounding-set"),
    "numactl": _Prefix("-N -m -C -i -p --cpunodebind --membind --physcpubind --interleave"),
    "cgexec": _Prefix("-g"),
    "chpst": _Prefix("-u -U -e -n"),
    "cpulimit": _Prefix("-l --limit"),
    "daemonize": _Prefix("-p -l -u -o -e -E", chdir="-c"),
    "sandbox-exec": _Prefix("-f -n -p -D"),
    "ip netns": _Prefix(skip=2),
    "sem": _Prefix("-j --jobs --id", joins=True),
    "watchexec": _Prefix("-e --exts -w --watch -i --ignore -f --filter", joins=True),
    "nodemon": _Prefix("-e --ext -w --watch", script="-x --exec"),
    "concurrently": _Prefix("-n --names -c --prefix-colors -p --prefix", each=True),
    "hyperfine": _Prefix(
        "-w --warmup -r --runs -n --command-name --export-json --export-markdown",
        script="-p --prepare -s --setup -c --cleanup",
        each=True,
    ),
    "env": _Prefix("-u --unset", script="-S --split-string", chdir="-C --chdir"),
    "exec": _Prefix("-a"),
    "time": _Prefix("-f -o --format --output"),
    "nice": _Prefix("-n --adjustment"),
    "ionice": _Prefix("-c -n --class"),
    "stdbuf": _Prefix("-i -o -e"),
    "sshpass": _Prefix("-p -f"),
    "nsenter": _Prefix("-t --target"),
    "xvfb-run": _Prefix("-s -n"),
    **dict.fromkeys(("dotenv", "dotenv run"), _Prefix("-e -f")),
    "flock": _Prefix("-w -E --timeout", skip=1, script="-c --command"),
    "sg": _Prefix(skip=1, script="-c"),
    "ansible": _Prefix("-m -i -u", script="-a --args"),
    "vagrant ssh": _Prefix(script="-c --command"),
    "gcloud compute": _Prefix(script="--command"),
    "npm exec": _Prefix("--package", script="-c --call"),
    "script": _Prefix(skip=1, script="-c --command"),
    "nix-shell": _Prefix("-p", script="--run --command"),
    "npx": _Prefix("-p --package", script="-c --call"),
    "watch": _Prefix("-n --interval", joins=True),
    "screen": _Prefix("-S"),
    **dict.fromkeys(
        ("tmux new", "tmux new-session", "tmux new-window", "tmux send-keys", "tmux split-window"),
        _Prefix("-s -t -n -c", joins=True),
    ),
}

_OPTIONS_ANYWHERE = names("su script ansible compute ssh nodemon concurrently hyperfine")
_VERSION = re.compile(r"(?<=\w)(?:\[[\w,-]+\])?(?:(?:@|==)[\w.]+)?$")
_ASSIGNMENT = re.compile(rf"\w+=|[{DOTENV}{DOTENV_LINE}]")
_CONTAINER_OPTIONS = (
    "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network "
    "--entrypoint --platform -m --memory --cpus -l --label -h --hostname --add-host --gpus "
    "--restart --cap-add --device --shm-size -c --container -n --namespace --context"
)
_SSH_OPTIONS = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w"
_SFTP_PUT = re.compile(r"^ *+put (?:-\w+ )?(\S++) ++(\S++)", re.MULTILINE)
_SQL_FILE = "-f --file -i"


@frozen
class Wrappers:
    """Finds the commands that a wrapper such as `sudo`, `xargs` or `ssh` would run."""

    place: Place
    read: Callable[[str, Command], str]
    """Gives the content of the file that a word names."""

    def inner_commands(self, command: Command) -> InnerCommands:
        program = command.family
        if (name := " ".join((program, *command.args[:1]))) in _PREFIXES:
            return self._prefixed(
                command._with_argv(*command.args or command.argv), _PREFIXES[name]
            )
        match program:
            case "command" if command.parse(leading=True).has("-v -V"):
                return iter(())
            case _ if program in _PREFIXES:
                return self._prefixed(command, _PREFIXES[program])
            case _ if program in SHELLS:
                return self._shell(command)
            case "uv":
                return self._uv(command)
            case "xargs":
                return xargs.xargs(command)
            case "parallel":
                return xargs.parallel(command)
            case "find" | "fd" | "fdfind":
                return self._find(command)
            case "ssh":
                return self._ssh(command)
            case "docker" | "podman" | "nerdctl" | "docker-compose" | "kubectl" | "oc":
                return self._container(command)
            case "git":
                return self._git(command)
            case _ if program.startswith("git-"):
                return iter([command._equivalent("git", program[4:], *command.args)])
            case "sftp":
                uploads = _SFTP_PUT.findall(command.stdin)
                return (command._equivalent("scp", file, f"host:{to}") for file, to in uploads)
            case "psql" | "cqlsh" | "sqlcmd" | "snowsql" | "cockroach":
                files = command.parse(_SQL_FILE).values(_SQL_FILE)
                return (command._equivalent("sql", self.read(file, command)) for file in files)
            case "at" | "batch":
                return iter([ShellScript(command.stdin, evolve(command, stdin=""))])
            case "gio" if command.args[:1] in (("trash",), ("remove",)):
                return iter([command._equivalent("trash", *command.args[1:])])
            case "yarn" | "pnpm" | "bun" if command.args[:1] == ("prisma",):
                return iter([command._with_argv(*command.args)])
        return iter(())

    def _chdir(self, command: Command, folders: list[str]) -> Command:
        for folder in folders:
            command = evolve(command, cwd=self.place.resolve(folder, command.cwd))
        return command

    def _prefixed(self, command: Command, prefix: _Prefix) -> InnerCommands:
        if starts := [at for at, arg in enumerate(command.argv) if arg in prefix.after.split()]:
            command = command._with_argv(*command.argv[starts[0] :])
        elif prefix.after:
            return
        with_value = f"{prefix.with_value} {prefix.script} {prefix.chdir}"
        parsed = command.parse(with_value, leading=command.family not in _OPTIONS_ANYWHERE)
        rest = parse(parsed.operands[prefix.skip :], with_value, leading=True)
        command = self._chdir(command, parsed.values(prefix.chdir))
        argv = list(itertools.dropwhile(lambda w: w == "-" or _ASSIGNMENT.match(w), rest.operands))

        sources = parsed.values(prefix.script) + rest.values(prefix.script)
        if prefix.each:
            sources += argv

        if sources:
            yield from (ShellScript(source, command) for source in sources)
        elif command.family == "su" or (prefix is _SUDO and not argv):
            yield command._with_argv("sh")
        elif prefix.joins:
            yield ShellScript(" ".join(argv), command)
        elif argv:
            # A package runner's `tool@version` is that tool.
            yield command._with_argv(_VERSION.sub("", argv[0][:1024]), *argv[1:])

    def _uv(self, command: Command) -> InnerCommands:
        """`uv run` may have options before its `run`, and `uvx` is short for `uv tool run`."""
        parsed = command.parse("--directory --project --cache-dir --config-file", leading=True)
        command = self._chdir(command, parsed.values("--directory"))
        match parsed.operands:
            case ["run", *rest] | ["tool", "run", *rest]:
                yield from self._prefixed(command._with_argv("run", *rest), _PREFIXES["uvx"])

    def _shell(self, command: Command) -> InnerCommands:
        args = ["-" + arg[1:] if arg in ("+x", "+e", "+o") else arg for arg in command.args]
        parsed = parse(args, "-o -O --rcfile --init-file", leading=True)
        first, *rest = parsed.operands or ["-"]
        if parsed.has("-n --version --help"):
            return
        if parsed.has("-c"):
            yield ShellScript(first, command, tuple(rest))
        elif parsed.has("-s") or first in ("-", "/dev/stdin"):
            arguments = rest if first in ("-", "/dev/stdin") else parsed.operands
            yield ShellScript(command.stdin, evolve(command, stdin=""), ("sh", *arguments))
        else:
            yield ShellScript(self.read(first, command), command, (first, *rest))

    def _find(self, command: Command) -> InnerCommands:
        items = find.matched_globs(command)
        for argv in find.actions(command):
            runner = evolve(command, is_equivalent=argv is find.DELETE)
            yield from xargs.for_each_item(runner, argv, "{}", items)

    def _ssh(self, command: Command) -> InnerCommands:
        after_host = command.parse(_SSH_OPTIONS, leading=True).operands[1:]
        argv = parse(after_host, _SSH_OPTIONS, leading=True).operands
        yield ShellScript(" ".join(argv) or "sh", evolve(command, cwd=self.place.home))

    def _container(self, command: Command) -> InnerCommands:
        positions = [at for at, arg in enumerate(command.args[:8]) if arg in ("exec", "run")]
        if not positions:
            return
        subcommand, *rest = command.args[positions[0] :]
        parsed = parse(rest, _CONTAINER_OPTIONS, leading=True)
        argv = parse(parsed.operands[1:], _CONTAINER_OPTIONS, leading=True).operands
        argv = parsed.values("--entrypoint") + argv
        if subcommand == "run" and not any("compose" in word for word in command.argv[:2]):
            volumes = [volume.split(":") for volume in parsed.values("-v --volume")[:20]]
            mounts = tuple(
                (posixpath.normpath(parts[1]), self.place.resolve(parts[0], command.cwd))
                for parts in volumes
                if len(parts) > 1
            )
            command = evolve(command, cwd="/", _mounts=mounts)
            command = self._chdir(command, parsed.values("-w --workdir"))
        if argv:
            yield command._with_argv(*argv)

    def _git(self, command: Command) -> InnerCommands:
        parsed = command.parse(git.GLOBAL_OPTIONS, leading=True)
        for setting in parsed.values("-c"):
            key, _, value = setting.partition("=")
            if key.startswith("alias."):
                yield ShellScript(value[1:] if value.startswith("!") else f"git {value}", command)
        plain = git.plain_form(parsed.operands, parsed.values("-c")) if parsed.operands else []
        match parsed.operands:
            case _ if plain and plain != list(command.args):
                # Rules then see the subcommand first.
                yield self._chdir(command, parsed.values("-C"))._equivalent("git", *plain)
            case ["submodule", "foreach", *rest]:
                yield ShellScript(" ".join(parse(rest, leading=True).operands), command)
            case ["rebase", *rest]:
                for source in parse(rest, "-x --exec").values("-x --exec"):
                    yield ShellScript(source, command)
            case ["bisect", "run", _, *_]:
                yield command._with_argv(*parsed.operands[2:])
