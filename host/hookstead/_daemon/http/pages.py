"""The dashboard's files, and signing in to them."""

import hmac
import secrets
from importlib import resources

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ..._values.errors import NotFoundError
from ..tokens import Tokens
from .auth import Auth, token_of

_FOLDER = resources.files("hookstead._daemon.http")
_MEDIA_TYPES = {
    "html": "text/html",
    "js": "text/javascript",
    "css": "text/css",
    "ts": "text/plain",
    "txt": "text/plain",
    "svg": "image/svg+xml",
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Pages:
    """Serves the dashboard's files to a browser that has signed in."""

    def __init__(self, tokens: Tokens, auth: Auth) -> None:
        self._tokens, self._auth = tokens, auth

    async def sign_in(self, request: Request) -> Response:
        await self._auth.check_source(request)
        tokens, shown = self._tokens, token_of(request)
        browser = request.headers.get("user-agent", "")
        if not (token := await tokens.redeem(shown, browser)):
            token = await tokens.sign_in(shown, await self._auth.admit(request, "read"), browser)
        response = JSONResponse({"token": token}, headers={"Cache-Control": "no-store"})
        response.set_cookie(
            _cookie(request), tokens.page_cookie, 365 * 86_400, httponly=True, samesite="strict"
        )
        return response

    async def file(self, request: Request) -> Response:
        await self._auth.check_source(request)
        name, cookie = request.path_params.get("name"), request.cookies.get(_cookie(request), "")
        if not hmac.compare_digest(cookie.encode(), self._tokens.page_cookie.encode()):
            if name is None and not token_of(request):
                return _sign_in_page()
            await self._auth.admit(request, "read")

        name = name or "index.html"
        files = {file.name: file for file in (_FOLDER / "dashboard").iterdir()}
        if name not in files:
            raise NotFoundError(f"The dashboard has no file {name!r:.100}.")
        media_type = _MEDIA_TYPES[name.rpartition(".")[2]]
        return Response(files[name].read_bytes(), 200, _PAGE_HEADERS, media_type)


def _cookie(request: Request) -> str:
    # Two daemons on one machine share a cookie jar.
    return f"hookstead-{request.scope['server'][1]}"


def _sign_in_page() -> Response:
    """The only page for a caller with no token. It is self-contained, so its code has a nonce."""
    nonce = secrets.token_urlsafe(16)
    page = (_FOLDER / "sign-in.html").read_text()
    inline = f"script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'"
    policy = f"{_PAGE_HEADERS['Content-Security-Policy']}; {inline}"
    headers = _PAGE_HEADERS | {"Content-Security-Policy": policy, "WWW-Authenticate": "Bearer"}
    return Response(page.replace("NONCE", nonce), 401, headers, "text/html")
