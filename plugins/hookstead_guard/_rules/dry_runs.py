"""The options with which a command only shows what it would do."""

from hookstead.shell import Command, Pattern

from .._names import names

_FOR_ANY_PROGRAM = names(
    "--help -help --dry-run --dryrun --dry-run=client --dry-run=server --dry-run=true"
)
_BY_PROGRAM = tuple(
    Pattern.parse(text)
    for text in (
        "lvremove|vgremove|pvremove|pvcreate|lvreduce -t|--test",
        "zfs destroy -n",
        "mke2fs|pg_resetwal -n",
        "sfdisk -n|--no-act",
        "sgdisk -P|--pretend",
        "shutdown -k",
        "apt|apt-get -s|--simulate|--just-print|--no-act|--recon",
        "dnf|yum --assumeno",
        "make|just|rake -n|--just-print|--recon",
        "task -n|--dry",
        "alembic --sql",
        "pg_restore -l|--list",
        "restic|borg|borgmatic|rustic|rclone|s3cmd -n",
        "gsutil rsync -n",
        "rsnapshot -t",
        "mc|mcli --fake",
        "vercel|netlify|fly|flyctl|railway|wrangler|gh|glab|vault|doppler|restic|borg|mc -h",
    )
)
_PROGRAMS = {program for pattern in _BY_PROGRAM for program in pattern.programs}


def is_dry_run(command: Command) -> bool:
    if command.program.startswith("mkfs.ext"):  # For other file systems, `-n` gives a label.
        command = Command(("mke2fs", *command.args), command.cwd)
    return not _FOR_ANY_PROGRAM.isdisjoint(command.args) or (
        command.family in _PROGRAMS and any(pattern.matches(command) for pattern in _BY_PROGRAM)
    )
