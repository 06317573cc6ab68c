"""Exposing secrets."""

import itertools

from hookstead.shell import (
    Access,
    Command,
    Finding,
    Verb,
    has_environment_dump,
    has_known_accesses,
    is_glob,
)

from .._names import names
from .context import RuleContext
from .rule import Rule

# Programs that take a secret file's path without printing or sending its content.
_NON_READERS = names("""
    ls ll tree stat file test du wc mkdir echo printf realpath readlink dirname basename find
    fd ssh sftp ssh-add ssh-keygen ssh-copy-id keychain sha1sum sha256sum md5sum shasum rmdir
    sudo doas env timeout nohup command
""")
_UPLOADERS = names("aws gsutil gcloud rclone gh docker kubectl")
_UPLOADS = names("cp copy gist upload")


def _reads_secret(access: Access, context: RuleContext) -> bool:
    if access.verb is not Verb.READ:
        return False
    if not access.exposes_content:  # Unless the name is a link to some other kind of secret.
        return context.is_credential(access.path)
    reads_tree = access.recursive and not (context.has_project and access.path == context.cwd)
    return context.is_secret(access.path) or (
        reads_tree and any(map(context.credentials.has_member_under, context.aliases(access.path)))
    )


def _receives_secret(command: Command, context: RuleContext) -> bool:
    """Whether an unknown program gets a secret file as an operand. An option's value is fine."""
    if command.family in _NON_READERS or has_known_accesses(command):
        return False
    uploads = command.family in _UPLOADERS and not _UPLOADS.isdisjoint(command.args)
    is_secret = context.is_secret if uploads else context.is_credential
    return any(
        is_secret(context.resolve(word, command.cwd))
        for before, word in itertools.pairwise(command.argv)
        if ("/" in word or uploads) and not is_glob(word) and not word.endswith((".pub", "/config"))
        if not before.startswith("-") and not word.startswith("-")
    )


def _sends_environment(command: Command, context: RuleContext) -> bool:
    return any(map(has_environment_dump, (command.stdin, *command.args)))


RULES = (
    Rule(
        "read-secret",
        "deny",
        "It shows or copies a file that holds secrets.",
        "Read a template such as .env.example, or list only the names: `cut -d= -f1 .env`.",
        files=_reads_secret,
        where=_receives_secret,
    ),
    Rule(
        "print-secret",
        "ask",
        "It prints a token or a password.",
        'Pass the value straight to the program that needs it, or test it with `[ -n "$NAME" ]`.',
        finding=Finding.PRINTS_SECRET,
    ),
    Rule(
        "send-environment",
        "deny",
        "It sends every environment variable over the network.",
        "Send only the values that are needed.",
        commands=["curl|wget|http|xh|nc|ncat|netcat|socat|ssh|mail"],
        where=_sends_environment,
    ),
)
