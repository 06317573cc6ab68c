"""Whether a path is on a network folder, by what `mount` lists."""

import os
import re
import subprocess
from pathlib import Path

_LINUX = re.compile(r".*? on (?P<point>/.*) type (?P<kind>\S+) \(.*\)")
_MACOS = re.compile(r".*? on (?P<point>/.*) \((?P<kind>[^,()]+)(?P<flags>[^()]*)\)")
_MACOS_DATA = "/System/Volumes/Data"
"""macOS shows what is in this folder at the root too."""

_NETWORK = re.compile(
    r"(fuse\.)?(nfs4?|cifs|smb3|smbfs|sshfs|afs|ceph(-fuse)?|glusterfs|lustre|gpfs|beegfs|davfs"
    r"|rclone|s3fs|gcsfuse|juicefs|gvfsd-fuse"
    # A virtual machine's shared folders have the same faults.
    r"|9p|drvfs|virtiofs|vboxsf|vmhgfs-fuse|prl_fs|grpcfuse)"
)


def list_mounts() -> str:
    """Return what `mount` prints, or nothing in an image that is too small to have it."""
    try:
        return os.fsdecode(subprocess.run(["mount"], capture_output=True).stdout)
    except OSError:
        return ""


def network_file_system(path: Path, listing: str) -> str | None:
    """Return the type of the file system that holds a path, if it is not this machine's own."""
    path = _from_root(str(path.resolve()))
    kinds: dict[Path, str | None] = {}  # Of two mounts in one place, the later hides the earlier.
    for line in listing.splitlines():
        if mount := _LINUX.fullmatch(line):
            is_local = not _NETWORK.fullmatch(mount["kind"])
        elif mount := _MACOS.fullmatch(line):
            is_local = "local" in mount["flags"].split(", ")
        else:
            continue
        kinds[_from_root(mount["point"])] = None if is_local else mount["kind"]
    return next((kinds[point] for point in (path, *path.parents) if point in kinds), None)


def _from_root(path: str) -> Path:
    return Path("/", path.removeprefix(_MACOS_DATA))
