"""Which commands print secrets, and what a filter leaves of `NAME=value` lines."""

import re
from collections.abc import Callable, Iterable

from .accesses import prints_no_lines
from .operations import DOTENV, DOTENV_LINE, ENVIRONMENT, SECRET, UNKNOWN, Command, names
from .patterns import Pattern
from .secret_names import PLAIN_NAME, SECRET_NAME, SECRET_WORD

FILTERS = names("""
    cat tac nl head tail sort uniq paste column tr cut wc grep egrep fgrep rg sed gsed awk gawk mawk
    envsubst perl
""")
"""Programs that do nothing with their input but print a part of it."""

_PRINT_SECRETS = [
    Pattern.parse(text)
    for text in (
        "gh|glab auth token",
        "gh auth status -t|--show-token",
        "gcloud auth ... print-access-token|print-identity-token",
        "gcloud secrets versions access",
        "az account get-access-token",
        "az keyvault secret show",
        "aws secretsmanager get-secret-value",
        "aws ssm get-parameter* --with-decryption",
        "aws configure export-credentials",
        "aws configure get *secret*|*token",
        "kubectl|oc config view --raw",
        "dotenv|dotenvx list|get !--",
        "vault kv get",
        "op read",
        "pass show",
        "security find-*-password -w|-g",
        "security dump-keychain",
        "secret-tool lookup",
        "gpg|gpg2 --export-secret-*",
        "git credential fill",
    )
]
_GET_SECRET = Pattern.parse("kubectl|oc|k get secret|secrets|secrets[/,.]*|secret[/,.]*|*,secret*")
_PROGRAMS = {program for each in (*_PRINT_SECRETS, _GET_SECRET) for program in each.programs}
_METADATA = re.compile(
    r"(?:\.items(?:\[[*\d]*+\])?)?\.(?:metadata\.(?!annotations)[\w.]++|type|kind|apiVersion)"
    r"|range \.items(?:\[\*\])?"
    r"|range \$(\w++), ?\$\w++ ?:= ?\.data ?\}\}\{\{ ?\$\1 ?\}\}(?!.*\$)"
)

_KEYS = re.compile(r"(?:^|\|) *(?:keys(?:_unsorted)?(?:\[\])?|length) *$")

_USUAL_VARIABLES = names("""
    OPENAI_API_KEY ANTHROPIC_API_KEY CLAUDE_API_KEY GEMINI_API_KEY GOOGLE_API_KEY MISTRAL_API_KEY
    GROQ_API_KEY COHERE_API_KEY OPENROUTER_API_KEY DEEPSEEK_API_KEY HF_TOKEN HUGGINGFACE_TOKEN
    AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN
    AZURE_CLIENT_SECRET GCP_SA_KEY DIGITALOCEAN_TOKEN
    CLOUDFLARE_API_TOKEN VERCEL_TOKEN NETLIFY_AUTH_TOKEN HEROKU_API_KEY SUPABASE_SERVICE_ROLE_KEY
    GITHUB_TOKEN GH_TOKEN GITLAB_TOKEN NPM_TOKEN PYPI_TOKEN VAULT_TOKEN DOPPLER_TOKEN
    STRIPE_SECRET_KEY TWILIO_AUTH_TOKEN SENDGRID_API_KEY SLACK_BOT_TOKEN DISCORD_TOKEN
    TELEGRAM_BOT_TOKEN SENTRY_AUTH_TOKEN DATADOG_API_KEY CLERK_SECRET_KEY JWT_SECRET SMTP_PASSWORD
    DATABASE_URL DB_PASSWORD PGPASSWORD POSTGRES_PASSWORD MYSQL_PASSWORD MONGODB_URI REDIS_URL
""")
_GREP_OPTIONS = "-e --regexp -f --file -m -A -B -C"
_GROUP = re.compile(r"([^()|]{0,80}+)\(([^()]{1,500}+)\)([^()|]{0,80}+)")
_SELECTS = re.compile(r"(?:s|\$\d ?~ ?)?/([^/]++)/")
_WORD = re.compile(r"\w{2,}=?")

# A regular expression that cannot match past a line's first `=`.
_CLASS = r"\[\^#?=[^\]]*+\]|\[(?:[\w .-]|\[:(?:al|up|lo|di|sp)\w+:\])++\]|\\[ws]"
_NAME = rf"(?:(?:{_CLASS}|[\w ])[*+]?\??)*+"
_GREP_NAME = re.compile(rf"\^{_NAME}(?:\??==?)?|{_NAME}\??=|\^\.\*\?\??=")
_SED_COMMAND = re.compile(r"\s*(?:/[^/]*+/!?d|s(\W)(.*?)\1(.*?)\1([gpI]*+))\s*(?:;|$)")
_SED_VALUE = re.compile(r"=\\?\)?\.\.?(?:\*|\\?\+)\$?$")
_SED_NAME = re.compile(rf"\^?{_NAME}")
_AWK_ACTION = re.compile(r"""\bprintf?\b[^;}]*+""")
_AWK_TEST = re.compile(r"length\( ?\$\d ?\)|\$\d ?(?:[=!]=|!?~|\?)")


def prints_secret(command: Command) -> bool:
    if command.family not in _PROGRAMS:
        return False
    if not _GET_SECRET.matches(command):
        return any(pattern.matches(command) for pattern in _PRINT_SECRETS)
    shown = "".join(command.parse("-o --output --template -n -l").values("-o --output --template"))
    # A template shows no values if all the fields that it names are metadata.
    rest, fields = _METADATA.subn("", shown[:1000])
    return shown not in ("", "name", "wide") and (not fields or bool(re.search(r"[.@]|\$\W", rest)))


def shows_only_keys(command: Command) -> bool:
    """Whether a query of JSON or YAML ends by taking its keys or its length."""
    query = "".join(command.parse().operands[:1]) if command.family in ("jq", "yq") else ""
    return _KEYS.search(query[-200:]) is not None and "," not in query


def is_filter(command: Command) -> bool:
    """Whether all that a command does with its input shows in its output."""
    if command.family in ("awk", "gawk", "mawk"):
        actions = (action for arg in command.args for action in _AWK_ACTION.findall(arg))
        return not any(">" in a or "|" in a for a in actions) and "system" not in str(command.args)
    if command.family == "perl":
        return _perl_hides_values(command)
    return command.family in FILTERS and not command.is_equivalent


def filtered(command: Command, lines: str, variables: Iterable[str]) -> str:
    """Return what a filter prints of `NAME=value` lines. `variables` are the names that are set."""
    if _HIDES_VALUES.get(command.family, lambda _: False)(command):
        return UNKNOWN
    parsed = command.parse(_GREP_OPTIONS)
    if _HIDES_VALUES.get(command.family) is _grep_hides_values:
        if parsed.has("-v --invert-match"):
            return lines
        patterns = parsed.values("-e --regexp") or parsed.operands[:1]
    elif command.family.endswith("awk") or (command.family.endswith("sed") and parsed.has("-n")):
        patterns = [found[1] for found in map(_SELECTS.match, command.args) if found]
    else:
        return lines

    words = [word for pattern in patterns for word in _words(pattern)]
    if not words:
        return lines
    if ENVIRONMENT not in lines:
        return lines.replace(DOTENV, DOTENV_LINE)
    if parsed.has("-i --ignore-case"):
        words = [word.upper() for word in words]
    secret = [f"{name}=" for name in (*_USUAL_VARIABLES, *filter(SECRET_NAME.search, variables))]
    # Two letters would be part of too many names: `GO` is for Go, not for Google.
    wanted = {f"{word}_" if len(word) == 2 else word for word in words}
    if any(SECRET_WORD.search(word) or any(word in name for name in secret) for word in wanted):
        return lines + SECRET
    is_plain = all(PLAIN_NAME.search(word.upper().rstrip("=")) for word in words)
    return lines.replace(DOTENV, "") if is_plain else lines


def _words(pattern: str) -> list[str]:
    """Return the names that a regular expression looks for, without running it."""
    plain = re.sub(r"\\(?=[()|])|\\\w|\[[^\]]{0,40}\]", "", pattern[:1000])
    spread = _GROUP.sub(lambda g: "|".join(g[1] + each + g[3] for each in g[2].split("|")), plain)
    return _WORD.findall(spread)


def _cut_hides_values(command: Command) -> bool:
    parsed = command.parse("-d --delimiter -f --fields")
    asked = parsed.values("-d --delimiter"), parsed.values("-f --fields")
    return asked == (["="], ["1"]) and not parsed.has("--complement")


def _grep_hides_values(command: Command) -> bool:
    parsed = command.parse(_GREP_OPTIONS)
    patterns = parsed.values("-e --regexp") or parsed.operands[:1]
    plain = (re.sub(r"\\?[()]|\\(?=[+?])|\\K", "", pattern[:200]) for pattern in patterns)
    shows_names = parsed.has("-o --only-matching") and all(map(_GREP_NAME.fullmatch, plain))
    return shows_names or prints_no_lines(command, parsed)


def _sed_hides_values(command: Command) -> bool:
    parsed = command.parse("-e --expression")
    script = ";".join(parsed.values("-e --expression") or parsed.operands[:1])[:300]
    position = 0
    while found := _SED_COMMAND.match(script, position):
        _, pattern, replacement, flags = found.groups("")
        if (value := _SED_VALUE.search(pattern)) and "&" not in replacement:
            name = re.sub(r"\\?[()]|\\(?=[+?])", "", pattern[: value.start()])
            # A name that is spelled out leaves the other lines as they are, unless `-n` drops them.
            is_general = not re.search(r"\w", re.sub(r"\[[^\]]*\]+|\\\w", "", name))
            is_alone = parsed.has("-n") and found.end() == len(script)
            if _SED_NAME.fullmatch(name) and (is_general or is_alone):
                return True
        if "p" in flags:
            break
        position = found.end()
    return False


def _perl_hides_values(command: Command) -> bool:
    match command.args:
        case ["-pe" | "-lpe", script, *_] if "$" not in script:
            return _sed_hides_values(command._with_argv("sed", script))
    return False


def _awk_hides_values(command: Command) -> bool:
    parsed = command.parse("-F -v")
    program = _AWK_TEST.sub("", "".join(parsed.operands[:1]))
    splits = parsed.values("-F") in (["="], ["[=]"]) or re.search(r'FS ?= ?"="', program)
    actions = _AWK_ACTION.findall(program)
    return bool(
        splits
        and actions
        and program.rstrip().endswith("}")
        and ";" not in program.partition("{")[0]  # A pattern by itself prints whole lines.
        and all("$1" in action for action in actions)
        and not re.search(r"\$(?!1\b|/)", program)
    )


_HIDES_VALUES: dict[str, Callable[[Command], bool]] = {
    **dict.fromkeys(names("grep egrep fgrep rg"), _grep_hides_values),
    **dict.fromkeys(names("sed gsed"), _sed_hides_values),
    **dict.fromkeys(names("awk gawk mawk"), _awk_hides_values),
    "perl": _perl_hides_values,
    "cut": _cut_hides_values,
    "wc": lambda _: True,
}
