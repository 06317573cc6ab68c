import errno
import os
import stat

import pytest

from support.workbench import bench as bench

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
STORED = {
    "plain": lambda text: text.encode(),
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: ("\ufeff" + text).replace("\n", "\r\n").encode("utf-16-be"),
}


@pytest.mark.parametrize("stored", STORED.values(), ids=STORED)
async def test_a_file_reads_clean_and_keeps_its_form_through_changes(bench, stored):
    edited, written = bench.file("a", stored("one\ntwo\né")), bench.file("b", stored("old\n"))

    read, *_ = await bench.use(
        ("read", {"path": "a"}),
        ("edit", {"path": "a", "old": "one\ntwo", "new": "1\n\\1\n2"}),
        ("write", {"path": "b", "content": "new\nlines\n"}),
    )

    assert read.content == "one\ntwo\né"
    assert edited.read_bytes() == stored("1\n\\1\n2\né")
    assert written.read_bytes() == stored("new\nlines\n")


async def test_an_edit_leaves_every_other_byte_alone(bench):
    file = bench.file("a", b"caf\xe9\r\nold\nend\r")

    await bench.succeeds("edit", path="a", old="old", new="new")

    assert file.read_bytes() == b"caf\xe9\r\nnew\nend\r"


async def test_read_takes_a_range_of_lines(bench):
    bench.file("a", "1\n2\n3\n4\n")

    assert await bench.succeeds("read", path="a", offset=2, limit=2) == "2\n3\n"
    assert "ends at line 4" in await bench.fails("read", path="a", offset=5)


async def test_a_long_file_says_how_to_read_on(bench):
    bench.plugins["tools"] = {"max_output": 100}
    bench.file("a", "short\n" + "x" * 1000 + "\nlast\n")

    first, second, third = await bench.use(
        *[("read", {"path": "a", "offset": offset}) for offset in (1, 2, 3)]
    )

    assert first.content == "short\n[The file goes on. Read it with offset=2.]"
    assert second.content.startswith("x" * 100 + "[The rest of this line is left out.]\n")
    assert third.content == "last\n"


async def test_what_is_not_a_text_file_is_refused_by_name(bench):
    binary = bench.file("binary", b"\x89PNG\0")
    os.mkfifo(bench.project / "fifo")
    causes = {"binary": "a binary file", "fifo": "named pipe", ".": "a folder"}
    tools = {"read": {}, "write": {"content": "x"}, "edit": {"old": "PNG", "new": "x"}}

    results = await bench.use(*[(t, {"path": p, **tools[t]}) for t in tools for p in causes])

    for result, cause in zip(results, [*causes.values()] * 3, strict=True):
        assert (result.status, cause in result.content) == ("error", True)
    assert binary.read_bytes() == b"\x89PNG\0"
    assert "a device" in await bench.fails("read", path=os.devnull)
    assert "No such file" in await bench.fails("read", path="missing")


async def test_an_image_is_read_by_its_content_and_not_its_name(bench):
    bench.file("shot", PNG)
    bench.file("notes.gif", "GIF89a is a format.")

    shot, notes = await bench.use(("read", {"path": "shot"}), ("read", {"path": "notes.gif"}))

    assert [(image.media_type, image.data) for image in shot.images] == [("image/png", PNG)]
    assert (notes.content, notes.images) == ("GIF89a is a format.", ())


async def test_only_an_image_is_refused_as_too_large(bench):
    bench.file("a.png", PNG + bytes(5_000_000))
    bench.file("b.png", bytes(6_000_000))

    image, other = await bench.use(("read", {"path": "a.png"}), ("read", {"path": "b.png"}))

    assert (image.status, image.images) == ("error", ())
    assert "a.png: The image is over 5,000,000 bytes. Scale it down." in image.content
    assert "a binary file" in other.content


async def test_write_makes_missing_folders(bench):
    await bench.succeeds("write", path="new/deep/a.txt", content="hello")

    assert (bench.project / "new/deep/a.txt").read_text() == "hello"


async def test_a_change_keeps_the_mode_and_both_kinds_of_link(bench):
    script, shared = bench.file("script", "old"), bench.file("shared", "old and long")
    script.chmod(0o751)
    os.utime(script, (0, 0))
    (bench.project / "soft").symlink_to("script")
    (bench.project / "hard").hardlink_to(shared)

    await bench.use(
        ("edit", {"path": "soft", "old": "old", "new": "new"}),
        ("write", {"path": "hard", "content": "new"}),
    )

    assert (script.read_text(), shared.read_text()) == ("new", "new")
    assert stat.S_IMODE(script.stat().st_mode) == 0o751
    assert script.stat().st_mtime > 0
    assert {path.name for path in bench.project.iterdir()} == {"script", "shared", "soft", "hard"}


async def test_a_full_disk_leaves_the_old_content_and_no_litter(bench, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    file = bench.file("a", "old")
    monkeypatch.setattr(os, "fsync", full)

    assert "No space left" in await bench.fails("write", path="a", content="new")
    assert file.read_text() == "old"
    assert list(bench.project.iterdir()) == [file]


@pytest.mark.parametrize(
    ("old", "cause"), [("x", "occurs 2 times"), (".", "is not in"), ("", "is empty")]
)
async def test_an_edit_that_is_not_clear_changes_nothing(bench, old, cause):
    file = bench.file("a", "x x")

    assert cause in await bench.fails("edit", path="a", old=old, new="y")
    assert file.read_text() == "x x"


async def test_edits_in_one_step_apply_in_order(bench):
    file = bench.file("a", "x x")

    await bench.use(
        ("edit", {"path": "a", "old": "x", "new": "y", "replace_all": True}),
        ("edit", {"path": "a", "old": "y y", "new": "z"}),
    )

    assert file.read_text() == "z"
