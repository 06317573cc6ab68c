"""Secrets that only their context gives away, and the code that comes closest to them."""

import string
import uuid

import pytest

from hookstead_redact import Settings, register_masks
from support.fake_secrets import HEX, noise

TOKEN, PASSWORD = noise(32), "hunter" + "22"
UUID = str(uuid.UUID(noise(32, HEX)))


def redact(text):
    (mask,) = register_masks(Settings())
    return mask(text)


def assert_hidden(place, value, kind="secret"):
    assert redact(place.replace("VALUE", value)) == place.replace("VALUE", f"[REDACTED:{kind}]")


DECLARATIONS = [
    'var NAME string = "VALUE"',
    "const NAME config.Opaque = `VALUE`",
    'var NAME []byte = []byte("VALUE")',
    'private readonly NAME: string = "VALUE";',
    "NAME?: string | undefined = 'VALUE';",
    'const NAME =\n  "VALUE";',
    'const NAME: &str = "VALUE";',
    'static NAME: &\'static str = r#"VALUE"#;',
    'let NAME: Option<String> = Some(String::from("VALUE"));',
    'let NAME: &[u8; 32] = b"VALUE";',
    'val NAME : String = "VALUE"',
    'val NAME: String? = "VALUE"',
    'NAME: Final[str] = "VALUE"',
    'NAME: Annotated[str, Field(repr=False)] = "VALUE"',
    'NAME: str = Field(default="VALUE")',
    'def connect(NAME:str="VALUE"):',
    'NAME = (\n    "VALUE"\n)',
    'NAME = """VALUE"""',
    'static const char NAME[] = "VALUE";',
    'NSString *const NAME = @"VALUE";',
    'const NAME: []const u8 = "VALUE";',
    'public string NAME { get; set; } = "VALUE";',
    'Dim NAME As String = "VALUE"',
    "DECLARE @NAME NVARCHAR(50) = N'VALUE';",
]
OPERATORS = ["?=", ":=", "::=", ":::=", "+=", ".=", "||=", "&&=", "??=", "//=", "=>"]
ASSIGNMENTS = [
    *(f"NAME {operator} VALUE" for operator in OPERATORS),
    *(f'NAME{operator}"VALUE"' for operator in OPERATORS),
    'NAME <- "VALUE"',
    'Map("NAME" -> "VALUE")',
    'mapOf("NAME" to "VALUE")',
    'const value = process.env.NAME || "VALUE";',
    'NAME = os.getenv("NAME") or "VALUE"',
]
CALLS = [
    'System.setProperty("NAME", "VALUE");',
    'os.Setenv("NAME", "VALUE")',
    "os.environ.setdefault(\n    'NAME',\n    'VALUE',\n)",
    'setenv("NAME", "VALUE", 1);',
    "ENV.fetch(:NAME, 'VALUE')",
    'client.set_NAME("VALUE")',
]
SETTINGS = [
    "<NAME>\n    VALUE\n</NAME>",
    '<string name="NAME">VALUE</string>',
    '<add key="NAME" value="VALUE" />',
    "- name: NAME\n  value: VALUE",
    '{"name": "NAME", "value": "VALUE"}',
    "NAME: >-\n  VALUE\n",
    "NAME=${NAME:-VALUE}",
    "tool config set NAME VALUE",
    "deploy --NAME VALUE --yes",
    "/items?sort_key=name&page_token=2&NAME=VALUE&page=2",
    "# the token password NAME=VALUE",
]


@pytest.mark.parametrize("place", DECLARATIONS + ASSIGNMENTS + CALLS + SETTINGS)
def test_a_named_secret_is_hidden_in_any_syntax(place):
    for name, value in ("apiToken", TOKEN), ("API_KEY", UUID), ("db_password", PASSWORD):
        assert_hidden(place.replace("NAME", name), value)


@pytest.mark.parametrize("place", DECLARATIONS + ASSIGNMENTS + CALLS + SETTINGS)
def test_the_same_syntax_is_untouched_with_an_ordinary_name_or_value(place):
    for name, value in ("requestId", TOKEN), ("cache_key", UUID), ("apiToken", "X-Api-Token"):
        text = place.replace("NAME", name).replace("VALUE", value)
        assert redact(text) == text


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ('#define API_TOKEN "VALUE"', TOKEN),
        ('password: SecretStr = SecretStr("VALUE")', PASSWORD),
        ("DB_PASSWORD ?= VALUE", "correcthorse"),
        ('std::string api_key{"VALUE"};', TOKEN),
        ("TEST_PASS=VALUE", "correcthorse"),
        ("ENV DB_PASSWORD VALUE", PASSWORD),
        ("Connect-Service -ClientSecret 'VALUE'", TOKEN),
        ('builder.password("VALUE").build()', PASSWORD),
        ('builder.apiKey("VALUE").build()', TOKEN),
        ("config.put(API_TOKEN, 'VALUE')", TOKEN),
        ("db_pw = VALUE", PASSWORD),
        ("DB_PW=VALUE", "correcthorse"),
        ('{"adminPw": "VALUE"}', PASSWORD),
        ("rootpw: VALUE", PASSWORD),
        ("smtpPass: 'VALUE'", PASSWORD),
        ("{user: 'me', pass: 'VALUE'}", PASSWORD),
        ("Uid=sa;Pwd=VALUE;", PASSWORD),
        ("ldap.pswd=VALUE", PASSWORD),
        ("creds = VALUE", TOKEN),
        ("API_KEY_PROD=VALUE", TOKEN),
        ('password2 = "VALUE"', PASSWORD),
        ('const HEROKU_KEY = "VALUE"', UUID.upper()),
        ("hubspotKey: VALUE", UUID),
        ('maps_key = "VALUE"', TOKEN),
        ('token = "VALUE"', noise(24, string.ascii_lowercase)),
        ('token = "VALUE"', noise(32, string.digits)),
        ("password = VALUE", "yield*42x"),
        ("password = VALUE", "Summer!"),
        ("password = VALUE", "blue.moon!"),
        ("DB_PASSWORD=VALUE", "ab->cd||9"),
        ("password = VALUE", "p@ssword"),
        ("password: VALUE", "Tr0ub4dor&3"),
    ],
)
def test_other_names_and_values_are_hidden(place, value):
    assert_hidden(place, value)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("Authorization: SSWS VALUE", TOKEN),
        ("Authorization: Api-Key VALUE", noise(12)),
        ('curl -H "Authorization: Zoho-oauthtoken VALUE"', f"1000.{noise(32, HEX)}"),
        ("Authorization: Splunk VALUE", UUID),
        ("Authorization: SharedKey VALUE", f"account:{noise(43)}="),
        ("{'Authorization' => 'AnyOther VALUE'}", TOKEN),
        ('request.Header.Set("Authorization", "DPoP VALUE")', TOKEN),
        ('Authorization: Digest username="me", realm="a b", response="VALUE"', noise(32, HEX)),
        ('Authorization: OAuth oauth_nonce="1", oauth_signature="VALUE"', noise(27) + "%3D"),
        ("Authorization: AWS4-HMAC-SHA256 SignedHeaders=a;b, Signature=VALUE", noise(64, HEX)),
    ],
)
def test_a_credential_is_hidden_under_any_scheme(place, value):
    assert_hidden(place, value, "authorization")


@pytest.mark.parametrize(
    "text",
    [
        "const [user, password] = yield* Effect.all([a, b])",
        "const { password } = yield* config",
        "const password = yield* Config.redacted(name)",
        "const password=yield*read(name)",
        "[user, password] = fields2",
        "let password = options.credentials?.password",
        "connect({ password: config.password!, user })",
        "let password = savedPassword!",
        "password = *entry.password",
        "Login { password: &new_password, user }",
        "$password = $this->password;",
        "password = entry->password;",
        "let password = Password::new(input)?;",
        'let password = env!("DB_PASSWORD");',
        "password = given||fallback",
        "password = prefix+suffix",
        "var password: String? = null",
        "password: String!",
        "#define KIND_OF_SECRET 0x00000010UL",
        "struct Login { password: Vec<u8>, secret: &[u8], user: String }",
        'password = value1 ?? ""',
        "password: Uint8Array;",
        "$password = $_POST['password'];",
        "password = this.#password;",
        "DB_PASSWORD=${DB_PASSWORD:?required}",
        'column("password", "varchar(255)"); setError("password", "errors.min8")',
        "pub const ERROR_WRONG_PASSWORD: WIN32_ERROR = 1323u32;",
        "indentToken = lastTriviaWasNewLine",
        'log("password:" + user.name1 + "!"); label("Password:"),x1?make("a")',
        'fields = ("password", "password2")',
        'FIELDS = ["access_token", "oauth2_refresh_token", "password", "sha256sum"]',
        'password = os.getenv("DB_PASSWORD_2")',
        'password: str = getpass("Password#1:")',
        f'secret = vault.getSecret("{UUID}")',
        'keyring.get_password("service1")',
        f'idempotencyKey: "{UUID}", primary_key = "{UUID}", key: "{UUID}", key_id: "{UUID}"',
        f'publicKey = "{TOKEN}"; monkey = "{TOKEN}"',
        f'api_key = "{uuid.UUID(int=0)}"',
        'settingsKey = "editor.fontSize2"; sessionKey = "oauth2SessionState"',
        'renderPass = "shadow2"; bypass = "route66"',
        "--- PASS: TestBase64Decode (0.00s)",
        "PWD=/build2024 pw = pwd.getpwuid(0)",
        "pw = width*2",
        "the password sha256sum is checked; use --password --utf8-only",
        "Authorization: required for administrators",
        "authorization = await getOAuth2Authorization(request)",
        "Authorization: Custom ${credentials}",
        f"1700000000:{UUID} 1234567:AbstractSingletonProxyFactoryBeanX",
        "MicrosoftExtensionsHosting.Server.AbstractSingletonProxyFactoryBean",
        "vcr_cassette_directory_for_this_module ops_eyJ",
    ],
)
def test_code_that_comes_close_is_untouched(text):
    assert redact(text) == text
