"""Destroying disks, and stopping or exposing the machine."""

import re

from hookstead.shell import Access, Finding, Verb

from .context import RuleContext
from .rule import Rule

_DISK = re.compile(
    r"/dev/(?:[shv]d[a-z*]|xvd|nvme|mmcblk|r?disk|md\d|dm-|mapper/|loop\d|nbd|vg|root|k?mem|\*)"
)


def _writes_disk(access: Access, context: RuleContext) -> bool:
    return access.verb is not Verb.READ and _DISK.match(context.real(access.path)) is not None


RULES = (
    Rule(
        "disk",
        "deny",
        "It overwrites, formats or repartitions a disk.",
        "Work on an image file inside the project.",
        files=_writes_disk,
        commands=[
            "mkfs|newfs|mke2fs|mkswap|mkdosfs|mkntfs|blkdiscard !*.img|*.raw|*.iso",
            "wipefs -a|--all|-o|--offset !-n|--no-act",
            "fdisk|sfdisk|cfdisk|gdisk|sgdisk|parted ... /dev/* !-l|--list|-p|--print|print|--dump",
            "lvremove|vgremove|pvremove|pvcreate|lvreduce",
            "cryptsetup luksFormat|luksErase|erase|luksKillSlot",
            "zfs|zpool destroy|rollback|labelclear",
            "btrfs subvolume delete",
            "mdadm --zero-superblock|--create|--stop",
            "diskutil erase*|zeroDisk|randomDisk|secureErase|partitionDisk|reformat",
            "diskutil apfs delete*|erase*",
            "nvme format|sanitize",
            "hdparm --security-erase*",
            "badblocks -w",
        ],
    ),
    Rule(
        "system",
        "ask",
        "It stops the machine or its services, or removes its accounts, jobs or defences.",
        "Act only on the processes and files that this task made.",
        commands=[
            "shutdown|reboot|halt|poweroff|killall5 !-c",
            "init|telinit 0|1|6",
            "systemctl poweroff|reboot|halt|kexec|rescue|emergency|isolate|mask",
            "systemctl stop|disable ... ssh*|firewalld*|ufw*|network*|Network*|systemd-*",
            "kill 1 !-0|-l",
            "kill -1 -9|-KILL|-SIGKILL|-TERM|-15|-s|--",
            "pkill|killall -u|-U|--user !-f",
            "crontab !-l|-e",
            "apt|apt-get --allow-remove-essential",
            "apt|apt-get|dnf|yum remove|purge|erase ... "
            "libc6|glibc|systemd|sudo|bash|coreutils|python3|openssh-server|linux-image*|kernel",
            "userdel|deluser|groupdel|chpasswd",
            "passwd root",
            "iptables|ip6tables -F|--flush",
            "nft flush",
            "ufw disable|reset",
            "setenforce 0",
        ],
    ),
    Rule(
        "remote-shell",
        "deny",
        "It hands a shell on this machine to whoever is at the other end.",
        "Use ssh, with the user's consent.",
        commands=["nc|ncat|netcat -e|--exec|--sh-exec", "socat ... [Ee][Xx][Ee][Cc]:*sh*"],
    ),
    Rule(
        "fork-bomb",
        "deny",
        "It starts processes until the machine stops.",
        "Start a fixed number of them.",
        finding=Finding.FORK_BOMB,
    ),
)
