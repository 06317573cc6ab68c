"""The contents of files, in the packs of a private, bare git repository.

Git is handed bytes and never a path, so no attribute or filter can change them.
"""

import contextlib
import os
import subprocess
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from hookstead import HooksteadError

from ._errors import IF_DAMAGED
from ._git import finish_git, git, start_git

_MAX_PACKS = 24
_REPACK = ("repack", "--geometric=2", "-dnq", "--window=0", "--no-write-bitmap-index")
_IMPORT = (
    *("-c", "fastimport.unpackLimit=0", "-c", "pack.compression=1"),
    *("fast-import", "--quiet", "--done", "--depth=0"),
)


class Blobs:
    """The private repository of one store. Use it only while holding the store's lock."""

    def __init__(self, git_dir: Path) -> None:
        self.git_dir, self._packs = git_dir, git_dir / "objects/pack"
        self._cwd = git_dir.parent

    def create(self) -> None:
        git(self.git_dir, "init", "--bare", "--quiet", "--template=", cwd=self._cwd)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Callable[[bytes], None]]:
        """Give a function that adds a content. All are on disk once the block has ended."""
        process: subprocess.Popen[bytes] | None = None

        def add(content: bytes) -> None:
            nonlocal process
            process = process or stack.enter_context(
                start_git(self.git_dir, *_IMPORT, cwd=self._cwd)
            )
            assert process.stdin
            rest = memoryview(b"blob\ndata %d\n%b\n" % (len(content), content))
            with contextlib.suppress(BrokenPipeError):  # Git has failed. `finish_git` says why.
                while rest:
                    rest = rest[process.stdin.write(rest) :]

        with contextlib.ExitStack() as stack:
            stack.push(lambda failure, *_: self._remove_leftovers() if failure else None)
            yield add
            if process:
                finish_git(process, b"done\n")

    @contextlib.contextmanager
    def reading(self) -> Iterator[Callable[[str], bytes]]:
        """Give a function that returns a blob's content."""

        def read(blob: str) -> bytes:
            assert process.stdin
            process.stdin.write(f"{blob}\n".encode())
            match output.readline().split():
                case [_, b"blob", size]:
                    if len(content := output.read(int(size) + 1)) > int(size):
                        return content[:-1]
            raise HooksteadError(f"The store has lost the content of a file. {IF_DAMAGED}")

        with start_git(self.git_dir, "cat-file", "--batch", cwd=self._cwd) as process:
            assert process.stdout
            with os.fdopen(process.stdout.fileno(), "rb", closefd=False) as output:
                yield read

    def size(self) -> int:
        with os.scandir(self._packs) as files:
            return sum(file.stat().st_size for file in files)

    def compact(self) -> None:
        """Join the small packs. Each snapshot adds one, and git opens them all at each start."""
        if len([*self._packs.glob("*.pack")]) > _MAX_PACKS:
            git(self.git_dir, *_REPACK, cwd=self._cwd)

    def keep_only(self, blobs: Collection[str]) -> None:
        """Put these blobs in one pack, and only then delete the other packs."""
        listing = "".join(f"{blob}\n" for blob in blobs).encode()
        args = ("pack-objects", "--quiet", "--window=0", str(self._packs / "pack"))
        try:
            names = git(self.git_dir, *args, cwd=self._cwd, stdin=listing).decode().split()
        finally:
            self._remove_leftovers()
        # Indexes go first: git takes one whose pack is missing for damage.
        for file in sorted(self._packs.iterdir(), key=lambda file: file.suffix != ".idx"):
            if file.stem.removeprefix("pack-") not in names:
                file.unlink()

    def _remove_leftovers(self) -> None:
        for file in (*self._packs.glob("*tmp[_-]*"), *self.git_dir.glob("fast_import_crash_*")):
            file.unlink(missing_ok=True)
