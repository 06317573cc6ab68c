"""The HTTP client under the SDK's transport."""

from typing import Any

import httpx2

UNREACHABLE, SESSION_LOST = -47001, -47002
"""Error codes of our own, outside the range that JSON-RPC reserves."""


class HttpClient(httpx2.AsyncClient):
    """Turns two failures into errors for the one request that met them.

    Before mcp 2.4, a network error ends every request, and a lost session has no error of its own.
    """

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await super().send(request, **options)
        except httpx2.RequestError as error:
            return _error(request, UNREACHABLE, str(error) or type(error).__name__)
        if response.status_code == 404 and "mcp-session-id" in request.headers:
            await response.aclose()
            return _error(request, SESSION_LOST, "it has forgotten the session")
        return response


def _error(request: httpx2.Request, code: int, message: str) -> httpx2.Response:
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}}
    return httpx2.Response(502, json=body, request=request)
