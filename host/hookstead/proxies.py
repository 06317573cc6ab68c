"""Choosing the proxy for one URL from the usual environment variables.

httpx sets up every proxy and every NO_PROXY entry as a client is made, so one that it cannot read
fails all requests, even those that need no proxy. Given a transport, it reads none of them:

    httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(proxy=proxy_for(url)))
"""

import contextlib
import importlib.util
import ipaddress
import os
from urllib.parse import SplitResult, urlsplit

from ._values.errors import InvalidError

__all__ = ["proxy_for"]


def proxy_for(url: str) -> str | None:
    """Return the URL of the proxy for a request to `url`, or None if the request goes directly.

    A lower-case proxy variable wins over the upper-case one, but `no_proxy` and `NO_PROXY` both
    count. There `example.com` covers its subdomains too, `.example.com` covers only those, and
    either can have a port. An address or a range matches only a URL with an address: names are not
    looked up.

    Raises `InvalidError` if that proxy cannot be used. No error quotes it: it can hold a password.
    """
    from urllib.request import getproxies  # Slow to import.

    # The HTTP client has the better error for a URL that is not valid.
    if (target := _split(url)) is None:
        return None
    proxies = getproxies()
    scheme = next((scheme for scheme in (target.scheme, "all") if proxies.get(scheme)), None)
    exempt = ",".join(os.environ.get(name, "") for name in ("no_proxy", "NO_PROXY"))
    if not scheme or any(_covers(entry, target) for entry in exempt.replace(",", " ").split()):
        return None

    address = proxies[scheme].strip()
    proxy = _split(address if "://" in address else f"http://{address}")
    if proxy and proxy.scheme == "socks":  # As GNOME writes it.
        proxy = proxy._replace(scheme="socks5")
    if proxy is None or proxy.scheme not in ("http", "https", "socks5", "socks5h"):
        fault = "is not the address of an HTTP or SOCKS5 proxy. Write it like http://proxy:3128"
    elif proxy.scheme.startswith("socks") and not importlib.util.find_spec("socksio"):
        fault = "names a SOCKS proxy, which needs the package socksio. Install that"
    else:
        return proxy.geturl()
    raise InvalidError(f"{scheme.upper()}_PROXY {fault}, or add {target.hostname} to NO_PROXY.")


def _covers(entry: str, target: SplitResult) -> bool:
    """Whether an entry of NO_PROXY exempts a URL. One that cannot be read exempts none."""
    host = target.hostname or ""
    with contextlib.suppress(ValueError):
        network = ipaddress.ip_network(entry.strip("[]"), strict=False)
        return ipaddress.ip_address(host) in network

    rule = _split(entry if "://" in entry else f"all://{entry}")
    port = target.port or (443 if target.scheme == "https" else 80)
    if rule is None or rule.scheme not in ("all", target.scheme) or rule.port not in (None, port):
        return False
    name = (rule.hostname or "").removeprefix("*")
    return not name or host == name or host.endswith("." + name.removeprefix("."))


def _split(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        return parts if parts.hostname and parts.port != 0 and url.isprintable() else None
    except ValueError:
        return None
