"""Finding the terminal in which a client runs. A hook need not have one: Codex's has none."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

_COLUMNS = ("pid", "ppid", "uid", "stat", "tty", "comm")


class _Process(NamedTuple):
    parent: int
    program: str
    terminal: str | None
    is_in_foreground: bool


def client_terminals(client: str, pid: int) -> list[str]:
    """Return the devices to write to. `pid` is the process that ran the hook command."""
    processes = _own_processes()
    while (ancestor := processes.get(pid)) and not ancestor.terminal:
        # A client with no terminal may be a server that several windows share. Its ancestors lead
        # only to the window that started it.
        if ancestor.program == client and (found := _running_here(client, processes)):
            return found
        pid = ancestor.parent
    return [ancestor.terminal] if ancestor and ancestor.terminal else []


def _running_here(program: str, processes: dict[int, _Process]) -> list[str]:
    terminals = {
        each.terminal
        for pid, each in processes.items()
        if each.program == program and each.is_in_foreground and _may_share_folder(pid)
    }
    return sorted(filter(None, terminals))


def _may_share_folder(pid: int) -> bool:
    if not Path("/proc/self").exists():
        return True
    try:
        return Path(f"/proc/{pid}/cwd").samefile(".")
    except OSError:
        return False


def _own_processes() -> dict[int, _Process]:
    command = ["ps", "-A", *(f"-o{column}=" for column in _COLUMNS)]
    try:
        listing = subprocess.check_output(command, stdin=subprocess.DEVNULL, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return {}
    processes = {}
    for row in (line.split(maxsplit=5) for line in os.fsdecode(listing).split("\n")):
        if len(row) == len(_COLUMNS) and row[2] == str(os.getuid()):
            pid, parent, _, state, tty, program = row
            terminal = None if tty.startswith("?") else f"/dev/{tty}"
            processes[int(pid)] = _Process(int(parent), Path(program).name, terminal, "+" in state)
    return processes
