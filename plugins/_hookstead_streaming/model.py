"""A model behind HTTP: one streamed POST, tried again while its failure may pass."""

import asyncio
import contextlib
import io
import json
import random
import ssl
from abc import abstractmethod
from asyncio import sleep
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, ClassVar

from hookstead import ContextOverflowError, Model, ModelError, ModelReply, ModelRequest

from .faults import PassingError, RefusedError, http_error
from .reader import Json, Reader
from .server import Server
from .settings import ProviderSettings

if TYPE_CHECKING:
    import httpx

_CONNECT_SECONDS = 15
_DRAIN_SECONDS = 0.25
_MAX_WAIT_SECONDS = 120
_MAX_ERROR_BYTES = 64_000


class StreamingModel(Model):
    path: ClassVar[str]
    reader: ClassVar[type[Reader]]

    def __init__(self, name: str, server: Server, settings: ProviderSettings) -> None:
        self.name = name
        self.server = server
        self.settings = settings
        self.context_window = settings.context_window
        self._client: httpx.AsyncClient | None = None

    @abstractmethod
    def headers(self) -> dict[str, str]: ...

    @abstractmethod
    def body(self, request: ModelRequest) -> Json: ...

    async def complete(self, request: ModelRequest) -> ModelReply:
        body = json.dumps(self.body(request), ensure_ascii=False).encode(errors="replace")
        display = _Display(request.on_text)
        tries = 0
        while True:
            tries += 1
            try:
                return await self._try(body, self.reader(self.name, display.restart()))
            except ModelError as error:
                failure = error
            # Raised out here, so that it is not chained to an error that may quote the key.
            if (pause := self._pause(failure, tries)) is None:
                raise self._explained(failure, tries)
            await sleep(pause)

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    async def _try(self, body: bytes, reader: Reader) -> ModelReply:
        import httpx

        client, patience = self._open(), self.settings.request_timeout
        try:
            async with (
                asyncio.timeout(patience) as deadline,
                client.stream("POST", self.server.url(self.path), content=body) as response,
            ):
                chunks = response.aiter_raw()
                if not response.is_success:
                    raise http_error(response.status_code, response.headers, await _head(chunks))
                async for chunk in chunks:
                    size = reader.size
                    reader.feed(chunk)
                    if reader.size > size and not deadline.expired():
                        deadline.reschedule(asyncio.get_running_loop().time() + patience)
                    if reader.done:
                        await _drain(chunks)
                        break
        except TimeoutError:
            raise PassingError(
                f"The reply made no progress for {patience:g} seconds. "
                "If the model is slow, raise request_timeout"
            ) from None
        except (httpx.InvalidURL, UnicodeError):
            raise ModelError("The base URL is not valid. Check its host name") from None
        except (httpx.HTTPError, ssl.SSLError) as error:
            raise PassingError(
                f"The connection failed ({str(error) or type(error).__name__}). "
                "Check the base URL, and that the server is running"
            ) from None
        return reader.finish()

    def _open(self) -> "httpx.AsyncClient":
        import httpx

        if self._client is None:
            # Uncompressed, so that a few bytes cannot unpack into gigabytes.
            headers = {"content-type": "application/json", "accept-encoding": "identity"}
            # Loading certificates is slow, so plain HTTP gets a context that trusts none.
            verify = self.server.base.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            try:
                self._client = httpx.AsyncClient(
                    verify=verify,
                    headers=headers | self.headers(),
                    timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                    limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
                )
            except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
                raise ModelError(f"Check the proxy and SSL_CERT variables: {error}") from None
        return self._client

    def _pause(self, error: ModelError, tries: int) -> float | None:
        """Return the seconds to wait before another try, or None to give up."""
        if not isinstance(error, PassingError) or tries > self.settings.max_retries:
            return None
        if error.wait is not None:
            return error.wait if error.wait <= _MAX_WAIT_SECONDS else None
        # The jitter keeps threads that failed together from coming back together.
        return 2.0 ** min(tries - 1, 5) * random.uniform(0.4, 0.6)

    def _explained(self, error: ModelError, tries: int) -> ModelError:
        """Return the error as a person gets it: short, printable, with no secret, and a fix."""
        cause = self.server.hide_secrets(str(error))[:600]
        cause = " ".join("".join(c if c.isprintable() else " " for c in cause).split())
        message = (
            f"{self.server.provider}:{self.name} at {self.server.origin}: {cause.rstrip('.')}."
        )
        match error:
            case ContextOverflowError():
                return ContextOverflowError(message)
            case RefusedError(status=401 | 403):
                message += f" Check {self.server.key_variable}."
            case RefusedError(status=status) if status < 400 or status in (404, 405):
                message += " Check the model's name and the base URL."
            case PassingError(wait=float(wait)) if wait > _MAX_WAIT_SECONDS:
                message += f" Try again in {wait:,.0f} seconds."
        return ModelError(message + (f" Tried {tries} times." if tries > 1 else ""))


class _Display:
    """Streams the text of several tries, leaving out what a new try merely repeats."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._shown = io.StringIO()

    def restart(self) -> Callable[[str], None]:
        self._shown.seek(0)
        return self._show

    def _show(self, piece: str) -> None:
        start = self._shown.tell()
        repeated = self._shown.read(len(piece))
        if piece.startswith(repeated):
            fresh = piece[len(repeated) :]
        else:
            # What was shown cannot be taken back, so the new wording gets its own paragraph.
            fresh = f"\n\n{self._shown.getvalue()[:start]}{piece}"
            self._shown.truncate(start)
        self._shown.seek(start)
        self._shown.write(piece)
        if fresh:
            self._on_text(fresh)


async def _head(chunks: AsyncIterator[bytes]) -> bytes:
    head = b""
    async for chunk in chunks:
        head += chunk
        if len(head) > _MAX_ERROR_BYTES:
            break
    return head


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    """Read to the end, so that the connection can be used again. The reply is safe either way."""
    import httpx

    with contextlib.suppress(TimeoutError, httpx.HTTPError, ssl.SSLError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            await _head(chunks)
