"""Git commands that lose work or rewrite a remote."""

import itertools
import re
from os.path import lexists

from hookstead.shell import UNKNOWN, Command, is_glob

from .._names import names
from .context import RuleContext
from .rule import Rule

# Tells a path from a branch name, which can have dots and slashes but rarely these endings.
_PATH_LIKE = re.compile(
    r"^(?:\.|:/|/)|/$|(?:^|/)(?:Makefile|Dockerfile)$|\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|[ch](?:pp)?"
    r"|cs|php|swift|sh|sql|md|rst|txt|json|ya?ml|toml|ini|cfg|xml|html|s?css|vue|lock)$"
)
_BRANCH_LIKE = re.compile("(?:origin|feat|feature|fix|bugfix|hotfix|chore|dependabot|renovate)/")
_DISCARDING_SUBCOMMANDS = names("apply checkout checkout-index restore submodule switch worktree")


def _discards_changes(command: Command, context: RuleContext) -> bool:
    """Tell a checkout of files from one of a branch, and a reversed diff from a patch file."""
    # Git's own options, such as `-C folder`, come before the subcommand.
    args = itertools.dropwhile(lambda arg: arg not in _DISCARDING_SUBCOMMANDS, command.args)
    command = Command(("git", *args), command.cwd, command.stdin)
    if command.args[0] == "apply":
        return UNKNOWN in command.stdin
    if command.args[0] != "checkout":
        return True

    parsed = command.parse("-b -B --orphan --conflict")
    if "--" in command.args[:-1] or parsed.has("-f --force --pathspec-from-file"):
        return True
    targets = parsed.operands[1:]
    return not parsed.has("-b -B --orphan -t --track") and (
        len(targets) > 1
        or any(
            _PATH_LIKE.search(word) or is_glob(word) or lexists(context.resolve(word, command.cwd))
            for word in targets
            if not _BRANCH_LIKE.match(word)
        )
    )


RULES = (
    Rule(
        "git-reset-hard",
        "deny",
        "It throws away uncommitted changes.",
        "Run `git stash` first, or use `git reset --soft` or `--keep`.",
        commands=["git reset --hard", "git read-tree --reset -u"],
    ),
    Rule(
        "git-discard",
        "ask",
        "It overwrites uncommitted changes.",
        "Set them aside with `git stash push -- PATH`.",
        commands=[
            "git checkout !--ours|--theirs|-p|--patch",
            "git restore !-S|--staged|--ours|--theirs|-p|--patch",
            "git restore -W|--worktree",
            "git switch -f|--force|--discard-changes",
            "git apply -R|--reverse !--check|--cached",
            "git checkout-index -f|--force",
            "git worktree remove -f|--force !/tmp/*",
            "git submodule deinit -f|--force",
        ],
        where=_discards_changes,
    ),
    Rule(
        "git-clean",
        "deny",
        "It deletes untracked files, which git cannot bring back.",
        "List them with `git clean -n`, then remove those that you made, by name.",
        commands=["git clean -f|--force|-d|-x|-X !-n|--dry*|-i|--interactive"],
    ),
    Rule(
        "git-force-push",
        "deny",
        "It overwrites history on the remote.",
        "Pull or rebase and push normally, or push to a new branch.",
        commands=[
            "git push -f|--force|--mirror !-n",
            "git push ... +* !-n",
            "git send-pack -f|--force|--mirror",
            "gh repo sync --force",
        ],
    ),
    Rule(
        "git-rewrite-remote",
        "ask",
        "It rewrites or deletes a branch or a tag on the remote.",
        "Push to a new branch, and leave the old one to the user.",
        commands=["git push --force-w*|-d|--delete|--prune !-n", "git push ... :?* !-n"],
    ),
    Rule(
        "git-drop-work",
        "ask",
        "It drops stashes or commits that may exist nowhere else.",
        "Use `git stash pop` or `git branch -d`, which keep what is not merged.",
        commands=[
            "git stash clear|drop",
            "git branch -D",
            "git branch -d|--delete -f|--force",
            "git update-ref -d",
        ],
    ),
    Rule(
        "git-erase-history",
        "ask",
        "It rewrites all history, or erases the means to recover lost commits.",
        "Do it in a new clone in a temporary folder.",
        commands=[
            "git reflog expire|delete|drop !-n",
            "git gc --prune=now|--prune=all|--prune=0[.\\ ]*",
            "git prune !-n",
            "git filter-branch|filter-repo !--analyze",
            "git-filter-repo|bfg !--analyze",
        ],
    ),
)
