"""A text file's encoding, BOM and line endings, which a change must keep."""

import codecs
import contextlib
import io
import stat
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from hookstead import ToolError

_SAMPLE = 65_536
_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_NOT_FILES = {
    stat.S_IFDIR: "a folder",
    stat.S_IFIFO: "a named pipe (FIFO)",
    stat.S_IFSOCK: "a socket",
}


class BinaryFileError(ToolError):
    """The file is not text."""


@frozen
class TextFormat:
    """How a file's text is stored."""

    bom: bytes = b""
    encoding: str = "utf-8"
    crlf: bool = False

    @property
    def errors(self) -> str:
        """The error handler that carries bytes which are not text through a change."""
        return "surrogateescape" if self.encoding == "utf-8" else "surrogatepass"

    def with_line_endings(self, text: str) -> str:
        return text.replace("\r\n", "\n").replace("\n", "\r\n") if self.crlf else text

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.encoding, self.errors)


def detect_format(path: Path) -> TextFormat:
    """Read the format from the start of a file. Refuse a FIFO or device first: it could block."""
    kind = stat.S_IFMT(path.stat().st_mode)
    if kind != stat.S_IFREG:
        raise ToolError(f"{path} is {_NOT_FILES.get(kind, 'a device')}, not a text file.")
    with path.open("rb") as file:
        start = file.read(_SAMPLE)
    bom = next((bom for bom in _BOMS if start.startswith(bom)), b"")
    encoding = _BOMS.get(bom, "utf-8")
    sample = start.decode(encoding, "replace")
    if "\0" in sample:
        raise BinaryFileError(
            f"{path} is a binary file. Use a shell command that knows its format."
        )
    return TextFormat(bom, encoding, crlf=sample.count("\r\n") * 2 > sample.count("\n"))


@contextlib.contextmanager
def open_text(path: Path, text_format: TextFormat, errors: str) -> Iterator[io.TextIOWrapper]:
    """Open a file after its BOM, with its line endings as they are."""
    with path.open("rb") as file:
        file.read(len(text_format.bom))
        with io.TextIOWrapper(file, text_format.encoding, errors, newline="\n") as text:
            yield text
