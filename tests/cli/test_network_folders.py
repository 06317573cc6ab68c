"""`doctor` warns of a home or a journal on a network folder."""

import io
import os
from pathlib import Path

import pytest

from hookstead._cli.commands.doctor import Report, _check_folders
from hookstead._cli.console import Console
from hookstead._cli.mounts import list_mounts, network_file_system
from support.daemon import command

LINUX = """\
/dev/vda on / type ext4 (rw,relatime)
auto.home on /users/ann type autofs (rw,relatime,fd=6)
files:/export/ann on /users/ann type nfs4 (rw,relatime,vers=4.2)
/dev/vdb on /users/ann/local type xfs (rw)
//files/our share on /shares/our (old) type share type cifs (rw,relatime,vers=3.1.1)
ann@files: on /shares/ssh type fuse.sshfs (rw,nosuid,nodev)
C:\\ on /shares/c type 9p (rw,noatime,aname=drvfs;path=C:\\)
gocryptfs on /shares/safe type fuse.gocryptfs (rw,nosuid,nodev)
"""
MACOS = """\
/dev/disk3s1s1 on / (apfs, sealed, local, read-only, journaled)
/dev/disk3s5 on /System/Volumes/Data (apfs, local, journaled, nobrowse, protect, root data)
files:/export/ann on /System/Volumes/Data/Users/ann (nfs, nodev, nosuid, automounted, nobrowse)
//ann@files/share on /Volumes/Our Share (1) (smbfs, nodev, nosuid, mounted by ann)
ann@files: on /Volumes/ssh (macfuse, nodev, nosuid, synchronous, mounted by ann)
/dev/disk4s1 on /Volumes/Stick (exfat, local, nodev, nosuid, noowners)
"""


@pytest.mark.parametrize(
    ("listing", "folder", "kind"),
    [
        (LINUX, "/users/ann", "nfs4"),
        (LINUX, "/users/anna", None),
        (LINUX, "/users/ann/local", None),
        (LINUX, "/shares/our (old) type share", "cifs"),
        (LINUX, "/shares/ssh", "fuse.sshfs"),
        (LINUX, "/shares/c", "9p"),
        (LINUX, "/shares/safe", None),
        (MACOS, "/Users/ann", "nfs"),
        (MACOS, "/Users/bob", None),
        (MACOS, "/Volumes/Our Share (1)", "smbfs"),
        (MACOS, "/Volumes/ssh", "macfuse"),
        (MACOS, "/Volumes/Stick", None),
    ],
    ids=lambda value: {LINUX: "linux", MACOS: "macos"}.get(value),
)
def test_the_nearest_mount_decides(listing, folder, kind):
    assert network_file_system(Path(folder, ".hookstead"), listing) == kind


def test_this_machines_mounts_are_listed():
    assert " on / " in list_mounts()


@pytest.fixture
def share(tmp_path, monkeypatch):
    """A folder that `mount` lists as NFS, since a test may mount nothing."""
    folder, mount = tmp_path / "share", tmp_path / "bin" / "mount"
    folder.mkdir()
    mount.parent.mkdir()
    mount.write_text(f"#!/bin/sh\necho 'files:/export on {folder} type nfs (rw)'\n")
    mount.chmod(0o755)
    monkeypatch.setenv("PATH", str(mount.parent), prepend=os.pathsep)
    return folder


def warnings():
    output = io.StringIO()
    _check_folders(report := Report(Console(output, output)))
    assert not report.failures
    return output.getvalue().splitlines()


def test_a_home_that_links_to_a_share_gets_one_warning(share, home):
    home.symlink_to(share)

    (warning,) = warnings()

    assert "is on a network folder (nfs)" in warning
    assert "set HOOKSTEAD_HOME" in warning


def test_the_warning_comes_before_the_damage_that_it_explains(share, home):
    home.symlink_to(share)
    (share / "journal.db").write_text("This is no database." * 100)

    said = command("doctor").stdout

    assert said.index("is on a network folder") < said.index("is damaged")


def test_a_journal_on_a_share_gets_its_own(share, monkeypatch):
    monkeypatch.setenv("HOOKSTEAD_STORE", str(share / "journal.db"))

    (warning,) = warnings()

    assert warning.startswith(f"warn  the journal {share / 'journal.db'} is on a network folder")
    assert "Set `store`" in warning


@pytest.mark.parametrize("store", ["", ":memory:"])
def test_a_working_folder_on_a_share_gets_none(share, monkeypatch, store):
    monkeypatch.setenv("HOOKSTEAD_STORE", store)
    monkeypatch.chdir(share)

    assert warnings() == []


def test_doctor_goes_on_where_there_is_no_mount_program(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    assert warnings() == []
