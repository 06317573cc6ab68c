"""Reading variables. They may be secrets, so no message quotes a file or a command's output."""

import io
import json
import re
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import field, frozen

from hookstead.process import StartError, run

_MAX_BYTES = 100_000  # Linux starts no program with a variable much longer than this.


@frozen(kw_only=True)
class LoadedEnv:
    """The variables from one file or command, and any problem in reading them."""

    variables: Mapping[str, str] = field(factory=dict, repr=False)
    problem: str | None = None


def is_variable(name: str, value: object) -> bool:
    is_name = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) is not None
    return is_name and isinstance(value, str) and "\0" not in value


def from_file(root: Path, name: str) -> LoadedEnv:
    try:
        path = root / Path(name).expanduser()
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_BYTES:
            raise ValueError(f"it is not a regular file of up to {_MAX_BYTES:,} bytes")
        return _from_lines(path.read_text("utf-8-sig"), str(path))
    except UnicodeError:
        cause = "it is not UTF-8 text"
    except (OSError, ValueError, RuntimeError) as error:
        cause = str(error.strerror if isinstance(error, OSError) else error)
    return LoadedEnv(problem=f"Cannot load {name!r}: {cause}. Fix it, or take it out of dotenv.")


async def from_command(
    command: str | Sequence[str], root: Path, environ: Mapping[str, str], seconds: float
) -> LoadedEnv:
    advice = "Try it in a terminal, or change command in [plugins.env]."
    try:
        finished = await run(
            command,
            cwd=root,
            env=environ,
            timeout=seconds,
            merge_stderr=False,
            max_bytes=_MAX_BYTES,
        )
    except StartError as error:
        return LoadedEnv(problem=f"{error} {advice}")

    if finished.timed_out:
        cause = f"took over {seconds:g} s"
    elif not finished.ok:
        cause = f"failed with exit status {finished.status}"
    elif finished.truncated:
        cause = f"printed over {_MAX_BYTES:,} bytes"
    elif finished.stdout.lstrip().startswith("{"):
        return _from_json(finished.stdout)
    else:
        return _from_lines(finished.stdout, "the command's output")
    return LoadedEnv(problem=f"The command {cause}. {advice}")


def _from_json(text: str) -> LoadedEnv:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return LoadedEnv(problem="The command printed broken JSON. Print one object of strings.")
    variables = {name: value for name, value in data.items() if is_variable(name, value)}
    # direnv gives null for a variable to unset, which this hook cannot do.
    if any(value is not None for name, value in data.items() if name not in variables):
        problem = "Some of the command's JSON was skipped. Give each plain name a string."
        return LoadedEnv(variables=variables, problem=problem)
    return LoadedEnv(variables=variables)


def _from_lines(text: str, source: str) -> LoadedEnv:
    # Not `dotenv_values`: it logs bad lines itself, and expands ${NAME} from the host's
    # environment, which holds API keys.
    from dotenv.parser import parse_stream

    variables, bad = {}, []
    for name, value, original, error in parse_stream(io.StringIO(text)):
        if name and value is not None and is_variable(name, value):
            variables[name] = value
        elif name or error:
            blank = original.string.removesuffix(original.string.lstrip())
            bad.append(original.line + blank.count("\n"))
    if not bad:
        return LoadedEnv(variables=variables)
    lines = ", ".join(map(str, bad[:10]))
    return LoadedEnv(
        variables=variables, problem=f"Skipped line {lines} of {source}. Use NAME=value."
    )
