"""Reading the calls in clients' own transcripts, in the form that their hooks would have sent."""

import asyncio
import io
import itertools
import os
import sys
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from pathlib import Path

from attrs import define, frozen

from .._authoring.client_history import History
from .._authoring.clients import ClientAdapter
from .._values.calls import ToolCall
from .._values.data import MAX_TEXT, parse_json
from .._values.errors import InvalidError, describe
from .._values.ids import digest
from .._values.requests import HookRequest, Payload
from .handler import read

_SUFFIXES = (".jsonl", ".jsonl.zst")
_MAX_LINE = 2 * MAX_TEXT
"""Bytes. A longer line is never held in memory."""


@frozen
class HistoryFile:
    """One file of a client's history."""

    client: ClientAdapter
    history: History
    path: Path
    size: int
    modified: float


@frozen
class PastCall:
    """One call, and where it was found."""

    transcript: HistoryFile
    line: int
    start_folder: str
    """The folder in which its session started."""
    requests: tuple[HookRequest, ...]
    """Usually one. A client may send a call that was let through again, in another form."""


@define
class Skipped:
    """How many things of one kind were left out, and the first of them with its cause."""

    count: int = 0
    first: str = ""

    def add(self, what: object, cause: str) -> None:
        self.count += 1
        self.first = self.first or f"{what}: {cause}"


class HistoryReader:
    """Finds the clients' transcripts, and yields each of their calls once.

    Args:
        on_progress: Is called with the bytes read so far, and those of all the files.
    """

    def __init__(
        self, clients: Iterable[ClientAdapter], on_progress: Callable[[int, int], None]
    ) -> None:
        self.damaged, self.unreadable = Skipped(), Skipped()
        self.folders: list[Path] = []
        self.transcripts: list[HistoryFile] = []
        for client in clients:
            if client.history:
                self.transcripts += self._find(client, client.history)
        # The oldest first, so that a call is credited to the session that made it, not to a copy.
        self.transcripts.sort(key=lambda each: (each.modified, each.path))
        self._on_progress, self._seen = on_progress, _SeenCalls()
        self._done, self._total = 0, sum(each.size for each in self.transcripts)

    def _find(self, client: ClientAdapter, history: History) -> Iterator[HistoryFile]:
        for folder in history._paths(os.environ):
            self.folders.append(folder)
            for path in _files_under(folder, self._skip_file):
                try:
                    status = path.stat()
                    if path.is_file():
                        yield HistoryFile(client, history, path, status.st_size, status.st_mtime)
                except OSError as error:
                    self._skip_file(error)

    def _skip_file(self, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            self.unreadable.add(error.filename, error.strerror or describe(error))

    async def calls(self) -> AsyncGenerator[PastCall, None]:
        for transcript in self.transcripts:
            try:
                for calls in self._calls_by_line(transcript):
                    await asyncio.sleep(0)  # Ctrl-C takes effect only where the task waits.
                    for call in calls:
                        yield call
            except Exception as error:  # Also a decompressor's error, or an adapter's.
                cause = error.strerror if isinstance(error, OSError) else None
                self.unreadable.add(transcript.path, cause or describe(error))
            self._done += transcript.size

    def _calls_by_line(self, transcript: HistoryFile) -> Iterator[list[PastCall]]:
        client, reader = transcript.client, transcript.history.reader()
        first: HookRequest | None = None  # The session's first. A file can hold several sessions.
        for number, (line, position) in enumerate(_lines(transcript.path), 1):
            self._on_progress(self._done + min(position, transcript.size), self._total)
            requests: list[HookRequest] = []
            try:
                if not line.isspace():
                    for payload in reader(_record(line)):
                        requests.append(read(client, payload))
            except Exception as error:
                self.damaged.add(f"{transcript.path}:{number}", describe(error))
            if requests and not (first and first.session[:1] == requests[0].session[:1]):
                first = requests[0]
            start_folder = first.cwd if first else ""
            yield [PastCall(transcript, number, start_folder, each) for each in self._new(requests)]

    def _new(self, requests: list[HookRequest]) -> Iterator[tuple[HookRequest, ...]]:
        """Group a line's requests by call. Leave out what a resumed or forked session repeats."""
        calls = [(each.call, each) for each in requests if each.moment == "call" and each.call]
        for _, group in itertools.groupby(calls, lambda pair: pair[0].id):
            forms, requests_of_call = zip(*group, strict=True)
            if self._seen.add(forms[0]):
                yield requests_of_call


class _SeenCalls:
    """A set of calls at 8 bytes each. A `set` of their digests would take over ten times that."""

    def __init__(self) -> None:
        self._buckets = [bytearray() for _ in range(1024)]

    def add(self, call: ToolCall) -> bool:
        """Return whether the call is new."""
        # Not the id alone: some model servers number their calls from zero in each session.
        key = bytes.fromhex(digest(call.id, call.name, sorted(call.args.items())))
        bucket = self._buckets[int.from_bytes(key) % len(self._buckets)]
        if key in bucket:
            return False
        bucket += key
        return True


def _files_under(top: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Follow links, since a folder of sessions may have been moved, but enter no folder twice."""
    entered: set[str] = set()
    for folder, inner, names in os.walk(top, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(folder)) in entered:
            inner.clear()
            continue
        entered.add(real)
        yield from (Path(folder, name) for name in names if name.endswith(_SUFFIXES))


def _lines(path: Path) -> Iterator[tuple[bytes, int]]:
    """Yield each line, cut at `_MAX_LINE`, and how many of the file's bytes have been read."""
    with path.open("rb") as raw, _decompressed(raw, path) as file:
        size = os.fstat(raw.fileno()).st_size
        # Leave out what a running session adds, which could go on for ever.
        while (file is not raw or raw.tell() < size) and (line := file.readline(_MAX_LINE)):
            rest = line
            while len(rest) == _MAX_LINE and not rest.endswith(b"\n"):
                rest = file.readline(_MAX_LINE)
            yield line, raw.tell()


def _decompressed(raw: io.BufferedReader, path: Path) -> io.BufferedIOBase:
    if path.suffix != ".zst":
        return raw
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.open(raw)


def _record(line: bytes) -> Payload:
    if len(line) == _MAX_LINE:
        raise InvalidError(f"The line is over the limit of {_MAX_LINE:,} bytes.")
    if not isinstance(record := parse_json(line), dict):
        raise InvalidError("The line is not a JSON object.")
    return record
