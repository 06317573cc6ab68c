"""What counts as a secret, seen through the mask that the plugin gives the host."""

import argparse
import base64
import http.cookiejar
import json
import smtplib
import ssl
import string
import tokenize
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookstead_redact import Settings, register_masks
from support.fake_secrets import GITHUB, HEX, UPPER, key_block, noise


def redact(text, **options):
    (mask,) = register_masks(Settings(**options))
    return mask(text)


TOKENS = [
    ("aws-key", "AKIA" + noise(16, UPPER)),
    ("aws-key", "ASIA" + noise(16, UPPER)),
    ("google-key", "AIza" + noise(35)),
    ("google-key", "ya29." + noise(90)),
    ("digitalocean-token", "dop_v1_" + noise(64, HEX)),
    ("vault-token", "hvs." + noise(90)),
    ("doppler-token", "dp.st.dev." + noise(43)),
    ("github-token", GITHUB),
    ("github-token", f"github_pat_{noise(22)}_{noise(59)}"),
    ("gitlab-token", "glpat-" + noise(20)),
    ("npm-token", "npm_" + noise(36)),
    ("pypi-token", "pypi-Ag" + noise(150)),
    ("anthropic-key", f"sk-ant-api03-{noise(40)}_{noise(52)}AA"),
    ("openai-key", "sk-" + noise(48)),
    ("openai-key", f"sk-proj-{noise(9)}-{noise(100)}"),
    ("openrouter-key", "sk-or-v1-" + noise(64, HEX)),
    ("huggingface-token", "hf_" + noise(34)),
    ("slack-token", f"xoxb-{'1' * 12}-{'2' * 12}-{noise(24)}"),
    ("webhook", f"hooks.slack.com/services/T{noise(8)}/B{noise(8)}/{noise(24)}"),
    ("stripe-key", "sk_live_" + noise(24)),
    ("sendgrid-key", f"SG.{noise(22)}.{noise(43)}"),
    ("jwt", f"eyJ{noise(33)}.eyJ{noise(70)}.{noise(43)}"),
    ("jwt", base64.b64encode(f"eyJ{noise(33)}.eyJ{noise(70)}.{noise(43)}".encode()).decode()),
    ("telegram-token", f"{noise(10, string.digits)}:AA{noise(20)}-{noise(12)}"),
    ("discord-token", f"M{noise(25)}.G{noise(5)}.{noise(20)}_{noise(17)}"),
    ("discord-token", f"N{noise(23)}.{noise(6)}.{noise(27)}"),
    ("vercel-token", "vcp_" + noise(56)),
    ("vercel-token", "vck_" + noise(24)),
    ("vercel-token", f"vercel_blob_rw_{noise(16)}_{noise(30)}"),
    ("1password-token", f"ops_eyJ{noise(250)}=="),
    ("1password-key", "A3-" + "-".join(noise(n, UPPER, i) for i, n in enumerate((6, 11, 5, 5, 5)))),
    ("azure-secret", f"{noise(3)}8Q~{noise(12)}.{noise(21)}"),
    ("airtable-token", f"pat{noise(14)}.{noise(64, HEX)}"),
    ("mailchimp-key", noise(32, HEX) + "-us14"),
    ("cloudflare-key", f"v1.0-{noise(24, HEX)}-{noise(146, HEX)}"),
    ("private-key", "AGE-SECRET-KEY-1" + noise(58, UPPER)),
]


WITHOUT_PREFIX = {
    *("telegram-token", "discord-token", "1password-key", "azure-secret", "airtable-token"),
    *("mailchimp-key", "cloudflare-key"),
}


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
def test_a_known_token_is_replaced_wherever_it_stands(kind, token):
    for place in ("{}", "use {}, then", 'API_TOKEN="{}"', "-{}", "a\\n{}\\nb", "\x1b[31m{}\x1b[0m"):
        # A token with no prefix of its own takes its kind from a label.
        by_label = "TOKEN=" in place and kind in WITHOUT_PREFIX
        expected = "[REDACTED:secret]" if by_label else f"[REDACTED:{kind}]"
        assert redact(place.format(token)) == place.format(expected)


@pytest.mark.parametrize(
    ("place", "value", "kind"),
    [
        ("postgres://app:{}@db:5432/shop", "tiger", "url-password"),
        ("redis://:{}@cache", "p@ss!w0rd", "url-password"),
        ("curl -u admin:{} localhost", "hunter22", "url-password"),
        ("Authorization: Bearer {}", noise(12), "authorization"),
        ("> proxy-authorization: Basic {}", "dXNlcjpwYXNz", "authorization"),
        ('headers["Authorization"] = "Token {}"', noise(40, HEX), "authorization"),
        ("sent bearer {} upstream", noise(32), "authorization"),
        ("DB_PASSWORD={}\nDEBUG=1", "correcthorse", "secret"),
        ("DB_PASSWORD={}", "x8(k2&;fj]!", "secret"),
        ("DB_PASSWORD={}; ./migrate", "Winter.Is.Coming", "secret"),
        ("export PGPASSWORD='{}'", "two words", "secret"),
        ("AWS_SECRET_ACCESS_KEY={}", f"{noise(20)}/{noise(19)}", "secret"),
        ("aws_secret_access_key = {}", noise(40), "secret"),
        ("MAPS_KEY={}", noise(32, HEX), "secret"),
        ("BOT_TOKEN={}", f"M{noise(23)}.G{noise(5)}.a{noise(37)}", "secret"),
        ("BOT_TOKEN={}", f"{noise(23)}.G{noise(5)}.a{noise(17)}", "secret"),
        ("api.telegram.org/bot{}/getMe", f"{'73' * 5}:AA{noise(33)}", "telegram-token"),
        ("SECRET_KEY = '{}'", f"dj-{noise(20)}(%=+{noise(20)}", "secret"),
        ("  POSTGRES_PASSWORD: {}", "supersecret123", "secret"),
        ('{{"clientSecret": "{}", "id": 1}}', noise(30), "secret"),
        ('"{{\\"password\\": \\"{}\\"}}"', "hunter22", "secret"),
        ('{{"out": "API_KEY={}\\nDEBUG=1"}}', noise(20), "secret"),
        ("X-Api-Key: {}", noise(32, HEX), "secret"),
        ("GET /a?access_token={}&page=2", noise(32), "secret"),
        ("AccountName=a;AccountKey={};Suffix=b", noise(86) + "==", "secret"),
        ("Server=db;User Id=sa;Password={};", "Tr0ub4dor", "secret"),
        ("//registry.example/:_authToken={}", noise(36, HEX), "secret"),
        ("<password>{}</password>", "hunter22", "secret"),
        ("mysql --password {} shop", "hunter22", "secret"),
        ("machine a.example login me password {}", "hunter22", "secret"),
        ("İİİ password: {}", "pässw0rt!", "secret"),
    ],
)
def test_a_value_is_known_by_where_it_stands(place, value, kind):
    assert redact(place.format(value)) == place.format(f"[REDACTED:{kind}]")


@pytest.mark.parametrize(
    "text",
    [
        "password = input('Password: ')",
        "password = password1",
        'credentials = base64.b64encode(f"{user}:{password}".encode())',
        "token = self.tokens[index]",
        "connect(password=db_password2, token=token)",
        "Settings(SECRET_KEY=secret_key, API_TOKEN=load_token())",
        "API_KEY=settings.API_KEY",
        "API_KEY=os.environ['API_KEY']",
        "const apiKey = process.env.OPENAI_API_KEY;",
        "def sign(private_key: ed25519.Ed25519PrivateKey, password: Optional[bytes]):",
        "password: SecretStr",
        "if password == 'something1':",
        'PASSWORD_FIELD = "password"',
        '{"password": "Enter your password", "token": "punctuation.bracket"}',
        "GITHUB_TOKEN=${{ secrets.GITHUB_TOKEN }}",
        "DB_PASSWORD=$VAULT_PASSWORD",
        "API_KEY=your-api-key-here",
        "API_KEY=\nDEBUG=something",
        "MAX_TOKENS=100000 PWD=/home/u/proj OLDPWD=/srv SORT_KEY=created",
        "STRIPE_PUBLISHABLE_KEY=pk_" + noise(24),
        "Authorization: Bearer $TOKEN",
        'headers = {"Authorization": f"Bearer {access_token}"}',
        "postgres://user:password@localhost and postgres://{user}:{secret}@db",
        "http://localhost:8080?to=me@example.com git@github.com:a/b.git",
        "task-" + noise(30) + " sk-learn-compatible-estimators",
        "commit " + noise(40, HEX) + " sha512-" + noise(86),
        "HEADER = b'{}'\nFOOTER = b'{}'".format(*key_block(lines=0)[::2]),
        "\n".join(key_block("PUBLIC")),
    ],
)
def test_ordinary_text_is_untouched(text):
    assert redact(text) == text


@pytest.mark.parametrize("module", [argparse, http.cookiejar, smtplib, ssl, tokenize])
def test_source_that_is_about_keys_and_tokens_is_untouched(module):
    source = Path(module.__file__).read_text()
    assert redact(source) == source


BLOCK = key_block()


@pytest.mark.parametrize(
    "key",
    [
        pytest.param("\n".join(BLOCK), id="whole"),
        pytest.param("\r\n".join(key_block("OPENSSH PRIVATE", lines=1)), id="one line"),
        pytest.param("\\n".join(BLOCK), id="in JSON"),
        pytest.param("\n".join(BLOCK)[:180], id="end cut off"),
        pytest.param("\n".join(BLOCK[2:]), id="start cut off"),
        pytest.param("\n    12\t".join(BLOCK), id="numbered"),
        pytest.param("\nkeys/deploy.pem:".join(BLOCK), id="from grep"),
        pytest.param("\n".join([BLOCK[0], "Proc-Type: 4,ENCRYPTED", "", *BLOCK[1:]]), id="headers"),
    ],
)
def test_a_private_key_goes_and_the_text_around_it_stays(key):
    assert redact(f"Before:\n{key}\nAnd after.") == "Before:\n[REDACTED:private-key]\nAnd after."


def test_a_certificate_beside_a_key_stays():
    certificate = "\n".join(BLOCK).replace("RSA PRIVATE KEY", "CERTIFICATE")
    text = "\n".join([certificate, *BLOCK, certificate])
    assert redact(text) == f"{certificate}\n[REDACTED:private-key]\n{certificate}"


def test_own_values_go_in_their_json_and_url_encodings_too():
    value = 'blue "moon"/ü'
    text = f"{value} {json.dumps(value)} {quote(value, safe='')}"
    assert redact(text, values=(value,)) == '{0} "{0}" {0}'.format("[REDACTED:custom]")


def test_variables_are_named_with_wildcards_and_short_values_are_ignored(monkeypatch):
    monkeypatch.setenv("SHOP_A", "blue-moon")
    monkeypatch.setenv("SHOP_B", "on")
    assert redact("blue-moon is on", env=("SHOP_*", "UNSET")) == "[REDACTED:custom] is on"


def test_a_pattern_can_keep_its_surroundings():
    patterns = (r"pin (?P<secret>\d{4})", r"ACME-\d+", "z*")
    assert redact("pin 1234, ACME-7", patterns=patterns) == (
        "pin [REDACTED:custom], [REDACTED:custom]"
    )


def test_secrets_that_overlap_leave_no_part_behind():
    assert redact(f"lead-{GITHUB}", values=("lead-" + GITHUB[:9],)) == "[REDACTED:custom]"


@pytest.mark.parametrize(
    ("place", "part", "kind"),
    [
        ("stops `curl {}…`", GITHUB[:13], "github-token"),
        ("{}\n[1,024 bytes left out]\n", "AKIA" + noise(9, UPPER), "aws-key"),
        ("not '{}.", GITHUB[:24], "github-token"),
        ("say {}...", "blue moon", "custom"),
        ("not '{}.", "blue moon over Ke", "custom"),
        ("[1,024 bytes left out]\n{} and on", "er Kentucky", "custom"),
    ],
)
def test_a_secret_that_was_cut_short_is_known(place, part, kind):
    text = redact(place.format(part), values=("blue moon over Kentucky",))
    assert text == place.format(f"[REDACTED:{kind}]")


@pytest.mark.parametrize(
    "text",
    [
        "ghp_xxxxxxxxxxxx... sk-ant-api03-... npm_configuration… hf_transformers...",
        "/home/u/project and /home/u/project/src",
        "postgresql://... or postgresql://localhost",
    ],
)
def test_what_only_begins_like_a_secret_is_untouched(text):
    assert redact(text, values=("/home/u/project/keys", "postgresql://app:tiger@db")) == text


def test_a_value_or_a_kind_can_be_let_through():
    assert redact(f"TOKEN={GITHUB}", allow=(GITHUB,)) == f"TOKEN={GITHUB}"
    text = f"DB_PASSWORD=hunter22 {GITHUB}"
    assert redact(text, skip=("secret",)) == "DB_PASSWORD=hunter22 [REDACTED:github-token]"


PIECES = [token for _, token in TOKENS] + BLOCK
PIECES += ["PASSWORD=", "token: ", "://a:", "@", '"', "\n", " ", "x1", "Bearer ", "[REDACTED:jwt]"]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_redacting_twice_is_redacting_once(text):
    own = {"values": ("REDACTED", "x1x1x1"), "patterns": ("custom",)}
    once = redact(text, **own)
    assert redact(once, **own) == once
