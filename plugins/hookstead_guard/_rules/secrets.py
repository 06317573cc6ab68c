"""Exposing secrets."""

import itertools

from .._operations import ENVIRONMENT, Access, Command, Sign, Verb, names
from .._paths import is_glob
from .._shell.accesses import is_understood
from .context import Scene
from .rule import Rule

# These take a key's name without showing or sending what is in it.
_DISCREET = names("""
    ls ll tree stat file test du wc touch mkdir echo printf realpath readlink dirname basename find
    fd ssh sftp ssh-add ssh-keygen ssh-copy-id keychain sha1sum sha256sum md5sum shasum rmdir
    sudo doas env timeout xargs nohup command
""")
_UPLOADERS = names("aws gsutil gcloud rclone gh docker kubectl")


def _reads_secret(access: Access, scene: Scene) -> bool:
    if access.verb is not Verb.READ:
        return False
    sweeps = access.recursive and not (scene.has_project and access.path == scene.cwd)
    return scene.is_secret(access.path) or (
        sweeps and any(map(scene.credentials.is_under, scene.forms(access.path)))
    )


def _is_handed_a_secret(command: Command, scene: Scene) -> bool:
    """A program that the guard does not know is trusted with a key only through an option."""
    if command.program in _DISCREET or is_understood(command.program):
        return False
    uploads = command.program in _UPLOADERS and not names("cp copy gist upload").isdisjoint(
        command.args
    )
    is_secret = scene.is_secret if uploads else scene.credentials.holds
    return any(
        is_secret(scene.at_home(scene.resolve(word, command.cwd)))
        for before, word in itertools.pairwise(command.argv)
        if ("/" in word or uploads) and not is_glob(word) and not word.endswith((".pub", "/config"))
        if not before.startswith("-") and not word.startswith("-")
    )


def _sends_environment(command: Command, scene: Scene) -> bool:
    return any(ENVIRONMENT in text for text in (command.stdin, *command.args))


RULES = (
    Rule(
        "read-secret",
        "deny",
        "It reads a file that holds secrets.",
        "Read a template such as .env.example, or ask the user for the names that you need.",
        files=_reads_secret,
        where=_is_handed_a_secret,
    ),
    Rule(
        "print-secret",
        "ask",
        "It prints a token or a password.",
        'Pass the value straight to the program that needs it, or test it with `[ -n "$NAME" ]`.',
        sign=Sign.PRINTS_SECRET,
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
