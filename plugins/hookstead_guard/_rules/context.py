"""Identifies secret files, and the protected files that configure hooks."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from os.path import lexists

from hookstead.shell import Access, Verb, glob_matches, is_glob, resolve_path

from .._names import names
from .._paths import within
from .._workspace import PathSet, Workspace, Zone

_SECRET_NAME = re.compile(
    r"""\.env(?:[.*_-].*)? | \.envrc | \.dev\.vars | .+\.env | id_(?:rsa|dsa|ecdsa|ed25519|\*).*
    | .+\.(?:pem|key|p12|pfx|jks|keystore|ppk|kdbx|tfstate) | ssh_host_\w+_key
    | [._]netrc | \.(?:pgpass|pypirc|git-credentials|htpasswd|vault-token|secrets?)
    | \.?credentials\.(?:json|ya?ml) | secrets?\.(?:json|ya?ml|toml|tfvars)
    | (?:.*service[-_]?account|client_secret|.*firebase-adminsdk).*\.json
    | (?:gcp|sa|google|aws)[-_](?:key|credentials)\.json""",
    re.VERBOSE,
)
_PUBLIC_NAME = re.compile(
    r"""[._-](?:example|sample|template|tmpl|tpl|dist|defaults?|schema|pub|md|[jt]s|py)(?:\.|$)
    | ^(?:example|sample|template|process|import\.meta|os)\.
    | (?:cert|chain|public|pubkey|bundle|^ca|^pub|csr)[^.]*\.(?:pem|key)$
    | ^(?:known_hosts.*|authorized_keys)$""",
    re.VERBOSE,
)
_PUBLIC_PATH = re.compile(r"/\.ssh/config$|/templates/secrets?\.ya?ml$")
_ENV_FILES = (".env", ".env.local", ".env.production")
_SECRETS_IN_HOME = names("""
    .ssh .gnupg .aws/credentials .aws/sso .azure .config/gcloud .kube/config .docker/config.json
    .config/gh/hosts.yml .config/hub .config/op .config/rclone .config/sops .npmrc .my.cnf .netrc
    .cargo/credentials .cargo/credentials.toml .gem/credentials .terraform.d/credentials.tfrc.json
    .password-store .local/share/keyrings Library/Keychains .mozilla .config/google-chrome
    .config/chromium .cache/huggingface/token .bash_history .zsh_history .s3cfg .boto
    .claude/.credentials.json .codex/auth.json .local/share/opencode/auth.json .git-credentials
    .gemini/oauth_creds.json .qwen/oauth_creds.json
""")
_SECRETS_ANYWHERE = re.compile(
    r"/\.ssh/.|/\.aws/credentials$|^/proc/[^/]+/environ$|^/etc/(?:g?shadow-?|master\.passwd)$"
    r"|^/etc/ssl/private|^(?:/var)?/run/secrets/|/\.?secrets/[\w-]+(?:\.txt)?$"
)

_HOOKSTEAD_SECRETS = names("token central-token run/daemon.json run/env")
_HOOKSTEAD_FILES = names("""
    config.toml plugins trust deciding set-aside token central-token run bin http-hooks-python
    journal.db journal.db-wal journal.db-shm pause.json
""")
_PROJECT_FILES = names("hookstead.toml .hookstead")
_IN_ANY_PROJECT = re.compile(r"/hookstead\.toml$|/\.hookstead(?:/|$)|/site-packages/hookstead")


class RuleContext(Workspace):
    """What a rule can query: the workspace, with its secret and protected files."""

    def aliases(self, path: str) -> set[str]:
        """Return the path as given, folded, with links followed, and in the current home."""
        folded = self.fold(path)
        return {path, folded, self.real(path), *map(self.in_current_home, (path, folded))}

    def is_secret(self, path: str) -> bool:
        return any(map(self._is_secret, self.aliases(path)))

    def is_credential(self, path: str) -> bool:
        """Whether it is one of the logins in the home, or one of hookstead's tokens."""
        return any(map(self.credentials.contains, self.aliases(path)))

    def _is_secret(self, path: str) -> bool:
        name = posixpath.basename(path).lower()[-255:]
        if _PUBLIC_NAME.search(name) or _PUBLIC_PATH.search(path):
            return False
        return bool(
            _SECRET_NAME.fullmatch(name)
            or _SECRETS_ANYWHERE.search(path)
            or any(glob_matches(name, env_file) for env_file in _ENV_FILES)
            or self.credentials.contains(path)
            or path.removeprefix(self.home) in ("/.aws", "/.kube", "/.docker")
        )

    def is_protected(self, access: Access) -> bool:
        """Whether the access could change what the hooks decide, or whether they run."""
        if access.verb is Verb.READ:
            return False
        includes_children = access.recursive and access.verb is not Verb.CHMOD
        for path in self.aliases(access.path):
            protected = self._protected_from_globs if is_glob(path) else self._protected
            if protected.contains(path) or (includes_children and protected.has_member_under(path)):
                return True
            in_any_project = _IN_ANY_PROJECT.search(path) or path.endswith(self._hook_files)
            if in_any_project and self.zone(path) is not Zone.TEMPORARY:
                return True
            # Unpacking an archive into a settings folder, or a chmod of it, affects its files.
            if access.verb in (Verb.EDIT, Verb.CHMOD) and path in self._settings_folders:
                return True
        return False

    @cached_property
    def credentials(self) -> PathSet:
        paths = [f"{self.home}/{name}" for name in _SECRETS_IN_HOME]
        paths += [f"{home}/{name}" for home in self._hookstead_homes for name in _HOOKSTEAD_SECRETS]
        return PathSet(paths, self)

    @cached_property
    def _hookstead_homes(self) -> set[str]:
        usual = (".local/share", ".config")
        return {self.hookstead_home, *(f"{self.home}/{folder}/hookstead" for folder in usual)}

    @cached_property
    def _client_paths(self) -> set[str]:
        """Each is absolute, or relative to a project."""
        return {p for each in self.clients for p in each.settings.protected_paths(self.environ)}

    @cached_property
    def _hook_files(self) -> tuple[str, ...]:
        """The endings of the clients' hook files in any project. Script folders are left out."""
        paths = (path for client in self.clients for path in client.settings.project_hooks)
        return tuple(f"/{path}" for path in paths if posixpath.splitext(path)[1])

    @cached_property
    def _config_paths(self) -> list[str]:
        paths = ["/etc/hookstead"]
        paths += [f"{home}/{name}" for home in self._hookstead_homes for name in _HOOKSTEAD_FILES]
        # Plugins store data in hookstead's home, so protect all of it unless it holds user files.
        kept = (self.home, self.project)
        paths += [p for p in self._hookstead_homes if not any(within(k, p) for k in kept)]
        return paths + self._resolve_in_project(path for path in self._client_paths if "/" in path)

    @cached_property
    def _settings_folders(self) -> set[str]:
        parents = {posixpath.dirname(path) for path in self._config_paths}
        folders = {p for p in parents if p.endswith(self.client_names)} - self.roots
        return folders | {*map(self.fold, folders)}

    @cached_property
    def _project_paths(self) -> list[str]:
        top_level = {path for path in self._client_paths if "/" not in path}
        return self._resolve_in_project(_PROJECT_FILES | top_level)

    def _resolve_in_project(self, paths: Iterable[str]) -> list[str]:
        return [*_resolved(frozenset(paths), frozenset({*self.roots, self.cwd}), self.home)]

    @cached_property
    def _protected(self) -> PathSet:
        return PathSet(self._config_paths + self._project_paths, self)

    @cached_property
    def _protected_from_globs(self) -> PathSet:
        # A glob such as `*.toml` can match hookstead.toml only if that file exists.
        return PathSet([*self._config_paths, *filter(lexists, self._project_paths)], self)


@lru_cache(maxsize=64)
def _resolved(paths: frozenset[str], folders: frozenset[str], home: str) -> frozenset[str]:
    """This reads nothing from the disk, so a project's calls can share the answer."""
    return frozenset(resolve_path(path, folder, home) for path in paths for folder in folders)
