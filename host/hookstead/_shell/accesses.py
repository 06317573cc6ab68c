"""Which files a command would read, write, move or delete."""

import posixpath
import re
from collections.abc import Callable, Iterator

from .operations import OPAQUE, Access, Arguments, Command, Verb, names, parse
from .secret_names import SECRET_WORD

# The paths are as typed. The caller resolves them against the working folder.
Accesses = Iterator[Access]

_READERS = names("""
    cat tac nl head tail less more most bat batcat view vi vim nvim nano emacs ed ex code open
    base64 base32 basenc xxd od hexdump hd strings cut paste sort uniq rev fold fmt pr column join
    comm diff sdiff colordiff cmp expand iconv pv split look zcat zless gzip bzip2 xz zstd gpg age
    source . pbcopy xclip xsel mail mutt sendmail uuencode json.tool pygmentize glow shuf envsubst
""")
_EDITORS = names("vi vim nvim nano emacs ed ex gzip xz")
# To other readers, such as `od`, these two options are flags, and the next word is a file to read.
_DASH_O_IS_OUTPUT = names("sort shuf sdiff gpg age zstd iconv base64 pv less pygmentize")
_DASH_X_IS_EXCLUDE = names("diff colordiff")
_SEARCHERS = names("grep egrep fgrep zgrep rg ag ack ugrep")
_SEARCH_OPTIONS = (
    "-e --regexp -f --file -m -A -B -C -g --glob --iglob -t --type --include --exclude "
    "--exclude-dir --ignore --max-count --context"
)
_COPY_OPTIONS = {
    "scp": "-i -P -o -F -J -l -c -S",
    "rsync": "-e --rsh --exclude --include --exclude-from --filter -f --rsync-path --chmod",
    "install": "-t -m -o -g",
}
_REMOTE = re.compile(r"scp://[^/]{1,255}/|(?:[\w.@\ue000-]|\[[\w:]{1,45}\]){1,255}:")


def accesses(command: Command) -> Accesses:
    return _PROGRAMS[command.family](command) if command.family in _PROGRAMS else iter(())


def has_known_accesses(command: Command) -> bool:
    """Whether the parser knows which of this program's arguments are files, and what it does."""
    return command.family in _PROGRAMS


def prints_no_lines(search: Command, parsed: Arguments) -> bool:
    """Whether `grep` or the like prints only a count, the names of files, or nothing."""
    lists_misses = parsed.has("-L") and search.family != "rg"  # To `rg`, it means to follow links.
    return lists_misses or parsed.has("-q --quiet -c --count -l --files --files-with-matches")


def _each(verb: Verb, words: list[str], recursive: bool = False) -> Accesses:
    return (Access(verb, word, recursive) for word in words if word)


def _read(command: Command) -> Accesses:
    output = "-o --output" if command.family in _DASH_O_IS_OUTPUT else "--output"
    exclude = "-x --exclude" if command.family in _DASH_X_IS_EXCLUDE else "--exclude"
    parsed = command.parse(f"{output} {exclude}")
    yield from _each(Verb.READ, parsed.operands, parsed.has("-r"))
    yield from _each(Verb.WRITE, parsed.values(output))
    if command.family in _EDITORS:
        yield from _each(Verb.EDIT, parsed.operands)


def _search(command: Command) -> Accesses:
    parsed = command.parse(_SEARCH_OPTIONS)
    if prints_no_lines(command, parsed):
        return
    files = parsed.operands if parsed.has("-e --regexp -f --file") else parsed.operands[1:]
    recursive = parsed.has("-r -R --recursive") or "grep" not in command.family
    # A search of the whole home is ordinary, unless it looks for secrets.
    matches_secrets = any(map(SECRET_WORD.search, command.args))
    if recursive and not files and not command.stdin:
        files = ["."]
    yield from _each(Verb.READ, files, recursive and matches_secrets)
    selected = parsed.values("-f --file --include -g --glob --iglob")
    yield from _each(Verb.READ, [word for word in selected if not word.startswith("!")])


def _filter(command: Command) -> Accesses:
    """Handle sed, awk, jq and the like: the first operand is a script unless an option gives it."""
    scripted = "-f --file" if command.family in ("jq", "yq") else "-e -E -f --file --expression"
    if command.family in ("sed", "gsed"):
        scripted = scripted.replace("-E", "")
    parsed = command.parse(f"{scripted} -F -v --arg --argjson")
    # Each of jq's `--arg NAME VALUE` leaves its value among the operands.
    not_files = len(parsed.values("--arg --argjson")) + (not parsed.has(scripted))
    files = [word for word in parsed.operands if word not in ("", "e", "eval")][not_files:]
    in_place = parsed.has("-i --in-place --inplace")
    if command.family in ("perl", "ruby") and not parsed.has("-n -p"):
        return iter(())
    return _each(Verb.EDIT if in_place else Verb.READ, files)


def _delete(command: Command) -> Accesses:
    parsed = command.parse("-n -s --size" if command.family in ("shred", "truncate") else "")
    recursive = parsed.has("-r -R") or any(name.startswith("--r") for name in parsed.options)
    recursive |= command.family in ("rimraf", "trash", "trash-put")
    for word in parsed.operands:
        # With a trailing slash, a symbolic link means the folder that it points to.
        whole = recursive and word.endswith("/")
        yield from _each(Verb.DELETE, [f"{word}*" if whole else word], recursive)


def _copy(command: Command) -> Accesses:
    program = command.family
    parsed = command.parse(_COPY_OPTIONS.get(program, "-t -S") + " --target-directory")
    targets = parsed.values("--target-directory" if program == "rsync" else "-t --target-directory")
    *sources, target = parsed.operands + targets[:1] or [""]
    if not sources or (program == "rsync" and parsed.has("-n --dry-run --list-only")):
        return
    remote = _REMOTE.match(target) if program in ("scp", "rsync") else None
    if remote:
        path = target[remote.end() :]
        target = path if path.startswith("~") else posixpath.join("~", path)
    yield from _each(Verb.WRITE, [target])
    into_folder = target.endswith(("/", "/.")) or "." not in posixpath.basename(target)[1:]
    for source in sources if into_folder and len(target) < 1024 else ():
        name = posixpath.basename(source)
        if name.strip("."):
            yield Access(Verb.WRITE, f"{target}/{name}", recursive=not remote)
        else:  # `folder/.` copies the folder's content into the target.
            yield Access(Verb.EDIT, target)

    # A copy named `.env*` is still a secret file, so making one does not count as a read.
    keeps_name = target.startswith(".env") and not target.endswith(("example", "sample"))
    if not keeps_name:
        yield from _each(Verb.READ, [_REMOTE.sub("", s, 1) for s in sources], recursive=True)
    if sources == ["/dev/null"]:
        yield Access(Verb.DELETE, target)
    if program == "mv":
        yield from _each(Verb.DELETE if target == "/dev/null" else Verb.MOVE, sources, True)
    if any(name.startswith("--del") and "delay" not in name for name in parsed.options):
        yield Access(Verb.DELETE, f"{target}/*", recursive=True)
    if parsed.has("--remove-source-files"):
        yield from _each(Verb.DELETE, sources, recursive=True)


def _archive(command: Command) -> Accesses:
    args = list(command.args)
    if command.family == "zip":
        args = args[: args.index("-x")] if "-x" in args else args
    elif command.family == "tar" and args and not args[0].startswith("-"):
        # The old style, as in `tar cfz FILE`. Put the `f` last, so that it takes the next word.
        args[0] = "-" + args[0].replace("f", "") + ("f" if "f" in args[0] else "")
    parsed = parse(args, "-f --file -C --directory --exclude -X")
    folder = (parsed.values("-C --directory") or ["."])[0][:1024]
    members = [w if w.startswith(("/", "~")) else f"{folder}/{w}" for w in parsed.operands]
    if not parsed.has("-x -t --extract --list"):
        yield from _each(Verb.READ, members, recursive=True)
        yield from _each(Verb.WRITE, parsed.values("-f --file"))
    elif parsed.has("-x --extract"):
        yield from _each(Verb.EDIT, [folder, *members])
    if parsed.has("--remove-files -m" if command.family == "zip" else "--remove-files"):
        yield from _each(Verb.DELETE, members, recursive=True)


def _permissions(command: Command) -> Accesses:
    parsed = command.parse()
    # `chmod -x file` has its mode among the options.
    files = parsed.operands[1:] or parsed.operands
    return _each(Verb.CHMOD, files, parsed.has("-R --recursive"))


def _tee(command: Command) -> Accesses:
    parsed = command.parse()
    return _each(Verb.EDIT if parsed.has("-a --append") else Verb.WRITE, parsed.operands)


def _dd(command: Command) -> Accesses:
    operands = dict(arg.partition("=")[::2] for arg in command.args)
    wipes = operands.get("if") in ("/dev/zero", "/dev/null", "/dev/urandom", "/dev/random")
    yield from _each(Verb.READ, [operands.get("if", "")])
    yield from _each(Verb.WRITE, [operands.get("of", "")])
    if wipes and not operands.get("of", "/dev/").startswith("/dev/"):
        yield Access(Verb.DELETE, operands["of"])


def _transfer(command: Command) -> Accesses:
    saves = "-o --output" if command.family == "curl" else "-O --output-document"
    uploads = "-T --upload-file --post-file --body-file"
    data = "-d --data --data-binary --data-urlencode --data-ascii --json -F --form"
    parsed = command.parse(f"{saves} {uploads} {data} --unix-socket -H -X -u -A")
    urls = [word for word in parsed.operands if "://" in word]
    attached = [re.split("[@<]", v)[-1] for v in parsed.values(data) if "@" in v or "=<" in v]
    yield from _each(Verb.READ, parsed.values(uploads) + [name.split(";")[0] for name in attached])
    yield from _each(Verb.READ, [url[7:] for url in urls if url.startswith("file://")])
    yield from _each(Verb.EDIT, parsed.values("--unix-socket"))

    by_name = parsed.has("-O --remote-name") if command.family == "curl" else not parsed.has(saves)
    remote_names = [posixpath.basename(url.partition("?")[0]) for url in urls] if by_name else []
    saved = [name for name in parsed.values(saves) + remote_names if name != "-"]
    yield from _each(Verb.WRITE, saved)


def _git(command: Command) -> Accesses:
    subcommand, *rest = command.args or ("",)
    parsed = parse(rest, "-e -S -G --grep -m -A -B -C")
    files = [word.rpartition(":")[2] for word in parsed.operands]
    shows_patches = subcommand == "log" and parsed.has("-p")
    if subcommand == "grep":
        yield from _each(Verb.READ, files if parsed.has("-e") else files[1:])
    elif subcommand in ("show", "diff", "blame", "cat-file", "add") or shows_patches:
        yield from _each(Verb.READ, [f for f in files if not f.startswith(("!", "^", "(exclude"))])
    elif subcommand in ("rm", "mv") and not parsed.has("--cached -n"):
        # Unless it is forced, git removes only what it can bring back.
        known = [file for file in files if parsed.has("-f --force") or not OPAQUE.match(file)]
        yield from _each(Verb.DELETE, known, parsed.has("-r"))


def _openssl(command: Command) -> Accesses:
    shows_key = names("x509 req -pubout -out -check").isdisjoint(command.args)
    return _each(Verb.READ, command.parse("-in").values("-in") if shows_key else [])


def _httpie(command: Command) -> Accesses:
    attached = [word.partition("@")[2] for word in command.parse().operands[1:]]
    return _each(Verb.READ, attached)


def _xargs(command: Command) -> Accesses:
    parsed = command.parse("-a --arg-file", leading=True)
    return _each(Verb.READ, parsed.values("-a --arg-file"))


def _touch(command: Command) -> Accesses:
    parsed = command.parse("-r -d -i")
    return _each(Verb.EDIT, parsed.values("-d") if command.family == "unzip" else parsed.operands)


def _database(command: Command) -> Accesses:
    files = command.parse().operands[:1]
    yield from _each(Verb.READ, files)
    if {"-readonly", "--readonly"}.isdisjoint(command.args):
        yield from _each(Verb.EDIT, files)


_PROGRAMS: dict[str, Callable[[Command], Accesses]] = {
    **dict.fromkeys(_READERS, _read),
    **dict.fromkeys(_SEARCHERS, _search),
    **dict.fromkeys(names("sed gsed awk gawk mawk jq yq perl ruby"), _filter),
    **dict.fromkeys(names("rm grm unlink shred srm truncate rimraf trash trash-put"), _delete),
    **dict.fromkeys(names("cp mv ln install scp rsync"), _copy),
    **dict.fromkeys(names("tar zip 7z"), _archive),
    **dict.fromkeys(names("chmod chown chgrp chattr setfacl"), _permissions),
    **dict.fromkeys(names("tee sponge"), _tee),
    **dict.fromkeys(names("curl wget"), _transfer),
    **dict.fromkeys(names("http https xh"), _httpie),
    **dict.fromkeys(names("touch patch unzip"), _touch),
    "xargs": _xargs,
    "dd": _dd,
    "git": _git,
    "openssl": _openssl,
    "sqlite3": _database,
}
