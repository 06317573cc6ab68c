"""Tokens that are known by their prefix."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from ._values import CUT_AFTER

_ALNUM = "[A-Za-z0-9]"
_URLSAFE = r"[\w-]"

# The kind, its prefixes, and what follows a prefix. Quantifiers are possessive, for linear time.
_FORMATS = (
    # Clouds
    ("aws-key", "AKIA ASIA ABIA ACCA", rf"[A-Z0-9]{{16}}(?!{_ALNUM})"),
    ("aws-key", "ABSK", r"[A-Za-z0-9+/]{100,}+={0,2}+"),
    ("aws-key", "bedrock-api-key-", r"[A-Za-z0-9+/]{28,}+={0,2}+"),
    ("google-key", "AIza", rf"{_URLSAFE}{{35,}}+"),
    ("google-key", "GOCSPX- 1//0", rf"{_URLSAFE}{{28,}}+"),
    ("google-key", "ya29.", r"[\w.-]{30,}+"),
    ("digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", r"[a-f0-9]{64,}+"),
    ("alibaba-key", "LTAI", rf"{_ALNUM}{{20}}(?!{_ALNUM})"),
    ("heroku-key", "HRKU-", rf"{_URLSAFE}{{36,}}+"),
    ("fly-token", "fm2_ fm1a_ fm1r_", r"[\w+/=-]{100,}+"),
    ("fly-token", "fo1_", rf"{_URLSAFE}{{43,}}+"),
    ("vercel-token", "vcp_ vci_ vca_ vcr_ vck_", rf"(?=[\w-]{{0,23}}[A-Z\d]){_URLSAFE}{{24,}}+"),
    ("vercel-token", "vercel_blob_rw_", rf"{_ALNUM}{{16}}_{_ALNUM}{{24,}}+"),
    ("netlify-token", "nfp_", rf"{_ALNUM}{{36,}}+"),
    ("openshift-token", "sha256~", rf"{_URLSAFE}{{43,}}+"),
    ("databricks-token", "dapi", r"[a-f0-9]{32,}+"),
    ("supabase-key", "sbp_ sb_secret_", rf"{_URLSAFE}{{30,}}+"),
    ("planetscale-token", "pscale_", rf"(?:tkn|pw|oauth)_{_URLSAFE}{{32,}}+"),
    ("tailscale-key", "tskey-", rf"[a-z]++-{_URLSAFE}{{30,}}+"),
    ("vault-token", "hvs. hvb.", rf"{_URLSAFE}{{24,}}+"),
    ("terraform-token", "atlasv1.", rf"{_URLSAFE}{{60,}}+"),
    ("pulumi-token", "pul-", r"[a-f0-9]{40,}+"),
    ("doppler-token", "dp.", rf"(?:pt|st|sa|ct)\.(?:{_URLSAFE}{{1,35}}+\.)?+{_ALNUM}{{40,}}+"),
    ("1password-token", "ops_eyJ", r"[\w+/-]{40,}+={0,3}+"),
    # Forges and registries
    ("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", r"\w{30,}+"),
    ("github-token", "github_pat_", r"\w{50,}+"),
    ("gitlab-token", "glpat- gldt- glrt- glptt- glcbt-", r"[\w-]{20,}+(?:\.[\w-]++)*+"),
    ("gitlab-token", "glft- glffct- glimt- glagent- gloas- glsoat-", rf"{_URLSAFE}{{20,}}+"),
    ("sourcegraph-token", "sgp_", r"(?:[a-fA-F0-9]{16}_|local_)?+[a-fA-F0-9]{40,}+"),
    ("sonar-token", "squ_ sqp_ sqa_", r"[a-f0-9]{40,}+"),
    ("artifactory-key", "AKCp", rf"{_ALNUM}{{69}}(?!{_ALNUM})"),
    ("atlassian-token", "ATATT3 ATCTT3", r"[\w=-]{50,}+"),
    ("npm-token", "npm_", rf"{_ALNUM}{{36,}}+"),
    ("pypi-token", "pypi-Ag", rf"{_URLSAFE}{{40,}}+"),
    ("rubygems-key", "rubygems_", r"[a-f0-9]{48,}+"),
    ("docker-token", "dckr_", rf"[po]at_{_URLSAFE}{{24,}}+"),
    # Model providers
    ("anthropic-key", "sk-ant-", rf"{_URLSAFE}{{20,}}+"),
    ("openrouter-key", "sk-or-v1-", rf"{_URLSAFE}{{32,}}+"),
    ("openai-key", "sk-", rf"(?:(?:proj|svcacct|admin)-[\w-]{{20}}|{_ALNUM}{{20}})[\w-]*+"),
    ("huggingface-token", "hf_ api_org_", rf"{_ALNUM}{{34,}}+"),
    ("groq-key", "gsk_", rf"{_ALNUM}{{48,}}+"),
    ("xai-key", "xai-", rf"{_ALNUM}{{60,}}+"),
    ("perplexity-key", "pplx-", rf"{_ALNUM}{{40,}}+"),
    ("replicate-token", "r8_", rf"{_ALNUM}{{37,}}+"),
    # Services
    ("slack-token", "xox", r"[abcdeoprs]-\d[\w-]{9,}+"),
    ("slack-token", "xapp-", r"\d-[\w-]{20,}+"),
    ("webhook", "hooks.slack.com/", r"(?:services|workflows|triggers)/[\w/]{30,}+"),
    ("webhook", "discord.com/api/webhooks/", rf"\d++/{_URLSAFE}{{40,}}+"),
    ("webhook", "discordapp.com/api/webhooks/", rf"\d++/{_URLSAFE}{{40,}}+"),
    ("webhook", "webhook.office.com/webhookb2/", r"[\w@/-]{100,}+"),
    ("stripe-key", "sk_live_ sk_test_ rk_live_ rk_test_", rf"{_ALNUM}{{16,}}+"),
    ("stripe-key", "whsec_", r"[A-Za-z0-9+/=]{24,}+"),
    ("square-token", "sq0atp- sq0csp-", rf"{_URLSAFE}{{22,}}+"),
    ("shopify-token", "shpat_ shpss_ shpca_ shppa_", r"[a-fA-F0-9]{32,}+"),
    ("sendgrid-key", "SG.", rf"{_URLSAFE}{{22}}\.{_URLSAFE}{{43,}}+"),
    ("brevo-key", "xkeysib-", rf"[a-f0-9]{{64}}-{_ALNUM}{{16,}}+"),
    ("easypost-key", "EZAK EZTK", rf"{_ALNUM}{{54}}(?!{_ALNUM})"),
    ("newrelic-key", "NRAK- NRII-", rf"{_URLSAFE}{{27,}}+"),
    ("sentry-token", "sntrys_ sntryu_", r"[\w+/=]{50,}+"),
    ("grafana-token", "glsa_ glc_", rf"{_ALNUM}{{32}}[\w+/=]*+"),
    ("linear-key", "lin_api_", rf"{_ALNUM}{{40,}}+"),
    ("notion-token", "ntn_", rf"{_ALNUM}{{40,}}+"),
    ("postman-key", "PMAK-", r"[a-f0-9-]{59,}+"),
    # Open formats
    ("jwt", "eyJ", r"[\w-]{8,}+\.[\w-]*+(?:\.[\w-]++){1,3}+"),
    ("jwt", "ZXlK", r"[\w+/-]{60,}+={0,2}+"),  # In base64, as in a Kubernetes secret.
    ("private-key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{58,}+"),
    ("private-key", "Private-Lines:", r" \d++(?:\s++[A-Za-z0-9+/=]{4,}+(?!\S))++"),
)

KINDS = frozenset(kind for kind, _, _ in _FORMATS)
_BY_PREFIX = {p: (kind, body) for kind, prefixes, body in _FORMATS for p in prefixes.split()}
KEYWORDS = tuple(_BY_PREFIX)

# Escapes that end in a letter or a digit but count as a word boundary: \n, %3D, a colour code.
_ESCAPES = (r"\\[nrt]", "%[0-9A-F]{2}", r"[\d\[][mK]")


_ANY_PREFIX = re.compile("|".join(map(re.escape, sorted(KEYWORDS, key=len, reverse=True))))
# A stem is a separator with the three characters before it: `ghp_`, or `hub_` in `github_pat_`.
_STEM = re.compile(r"[_.-](?=[\w.+/=:-]{6})(?<=(.\w\w.))", re.ASCII | re.DOTALL)
_STEMS = {prefix: "".join(_STEM.findall(f" {prefix}secret")[:1]).strip() for prefix in KEYWORDS}
# `re` scans fast only for a leading literal, so each separator or mark has its own pattern.
_STEM_FINDERS = [
    re.compile(
        rf"{re.escape(end)}(?<=(?:{'|'.join(ends)}).)(?=[\w.+/=:-]{{6}})(?<=(....))", re.A | re.S
    )
    for end in "_.-"
    if (ends := sorted({re.escape(stem[-3:-1]) for stem in _STEMS.values() if stem.endswith(end)}))
]
_MARKS = {prefix: min(prefix, key=str.islower) for prefix, stem in _STEMS.items() if not stem}
"""For a prefix with no stem, its first character that is not a small letter, and so is rare."""
_RUN = re.compile(rf"{_ALNUM}{{8,}}+")
_WORDS = re.compile(r"[A-Z]?[a-z]++(?:[A-Z][a-z]{2,}+)*+\d?|\d++|(.)\1++")


def find(text: str, ascii_text: str) -> Iterator[tuple[int, int, str]]:
    """`ascii_text` is the text with `?` for what is not ASCII."""
    for prefix in _prefixes_in(ascii_text):
        kind, body = _BY_PREFIX[prefix]
        for match in _pattern(prefix, body).finditer(text):
            if match["body"] or _is_cut_short(match, prefix):
                yield *match.span(), kind


def _prefixes_in(text: str) -> list[str]:
    """A few passes rule out most prefixes, and are faster than a search for each."""
    parts = (f" {text[:10]}", text)  # A stem such as ` sk-` needs a character before it.
    stems = " ".join(
        {s for finder in _STEM_FINDERS for part in parts for s in finder.findall(part)}
    )
    marks = {match[0][0] for finder in _mark_finders() if (match := finder.search(text))}
    return [
        prefix
        for prefix, stem in _STEMS.items()
        if (stem in stems if stem else _MARKS[prefix] in marks) and prefix in text
    ]


@functools.cache
def _mark_finders() -> list[re.Pattern[str]]:
    around = defaultdict[str, list[str]](list)
    for prefix, mark in _MARKS.items():
        before, _, after = prefix.partition(mark)
        around[mark].append(f"(?<={before}.){after}" if before else after)
    return [re.compile(f"{mark}(?:{'|'.join(each)})") for mark, each in around.items()]


def starting_at(text: str, start: int) -> Iterator[tuple[int, int, str]]:
    """Yield a token that starts here, even in the middle of a word."""
    if prefix := _ANY_PREFIX.match(text, start):
        kind, body = _BY_PREFIX[prefix[0]]
        if match := re.compile(body, re.ASCII).match(text, prefix.end()):
            yield start, match.end(), kind


def _is_cut_short(match: re.Match[str], prefix: str) -> bool:
    """Whether a word that is too short for a token looks like the start of one."""
    if prefix in ("eyJ", "ZXlK"):  # That much of a JWT is its header, and no secret.
        return False
    runs = [run for run in _RUN.findall(match[0], len(prefix)) if not _WORDS.fullmatch(run)]
    if runs and CUT_AFTER.match(match.string, match.end()):
        return True
    # With no mark of a cut, only after a prefix that base64 does not have by chance.
    return prefix.endswith(("_", "-")) and any(len(run) >= 16 for run in runs)


@functools.cache
def _pattern(prefix: str, body: str) -> re.Pattern[str]:
    # The prefix comes before the lookbehind, because `re` scans fast for a leading literal.
    # A word that is not a token is consumed too, so that it is not scanned again.
    start = re.escape(prefix)
    boundary = "|".join([f"(?<!{_ALNUM}{start})", *(f"(?<={each}{start})" for each in _ESCAPES)])
    return re.compile(rf"{start}(?>{boundary})(?:(?P<body>{body})|{_URLSAFE}*+)", re.ASCII)
