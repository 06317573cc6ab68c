"""Where a provider's requests go, and the key that goes with them."""

import os
import re
from collections.abc import Iterable
from urllib.parse import SplitResult, unquote, urlsplit

from attrs import field, frozen

from hookstead import InvalidError


@frozen
class ModelEndpoint:
    """A provider's base URL and key."""

    base: SplitResult = field(repr=False)
    key: str = field(repr=False)
    key_variable: str
    is_official: bool

    @classmethod
    def find(
        cls, provider: str, configured: str | None, official: str, *keys: str
    ) -> "ModelEndpoint":
        """Read the provider's variables. No error quotes them: a URL can hold a secret too.

        Of the variables named in `keys`, the first that is set counts.
        """
        url_variable = f"{provider.upper()}_BASE_URL"
        base = _split(configured or os.environ.get(url_variable, "").strip() or official)
        if base is None:
            source = f"base_url in [plugins.{provider}]" if configured else url_variable
            raise InvalidError(f"{source} is not an HTTP address. Write it like {official}.")

        key_variable = next(filter(_read_key, keys), keys[0])
        key = _read_key(key_variable)
        # A regional server is a subdomain of the official one, such as eu.api.openai.com.
        is_official = f".{base.hostname}".endswith(f".{urlsplit(official).hostname}")
        if is_official and not key:
            raise InvalidError(
                f"{key_variable} is not set. Set it to your key, "
                f"or set {url_variable} to a server that needs none."
            )
        return cls(base, key, key_variable, is_official)

    @property
    def origin(self) -> str:
        """The part of the address that is safe to show."""
        return f"{self.base.scheme}://{self.base.netloc.rpartition('@')[2]}"

    def url(self, path: str) -> str:
        return self.base._replace(path=self.base.path.rstrip("/") + path).geturl()

    def hide_secrets(self, text: str, header_values: Iterable[str]) -> str:
        secrets = [self.key, unquote(self.base.password or ""), self.base.query]
        # Of a value such as "Bearer KEY", a server may quote only the last word.
        secrets += (word for value in header_values for word in value.split()[-1:])
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            # Local servers take dummy keys such as "x", which are part of many words.
            edge = r"\b" if len(secret) < 8 and secret.isalnum() else ""
            text = re.sub(edge + re.escape(secret) + edge, "[hidden]", text)
        return text


def _read_key(variable: str) -> str:
    """Return a variable's value, or raise, without quoting it, if a header cannot carry it."""
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InvalidError(f"{variable} has a character that cannot be sent. Copy it again.")
    return value


def _split(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    return parts if is_http and url.isprintable() else None
