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

from .faults import StatusError, TransientError, http_error
from .reader import Json, ReplyReader
from .server import ModelEndpoint
from .settings import ProviderSettings

if TYPE_CHECKING:
    import httpx

_CONNECT_SECONDS = 15
_DRAIN_SECONDS = 0.25
_MAX_WAIT_SECONDS = 120
_MAX_ERROR_BYTES = 64_000


class HTTPModel(Model):
    path: ClassVar[str]
    reader: ClassVar[type[ReplyReader]]

    def __init__(self, name: str, endpoint: ModelEndpoint, settings: ProviderSettings) -> None:
        self.name = name
        self.endpoint = endpoint
        self.settings = settings
        self.context_window = settings.context_window
        self._client: httpx.AsyncClient | None = None

    @abstractmethod
    def headers(self) -> dict[str, str]: ...

    @abstractmethod
    def body(self, request: ModelRequest) -> Json: ...

    async def complete(self, request: ModelRequest) -> ModelReply:
        body = json.dumps(self.body(request), ensure_ascii=False).encode(errors="replace")
        stream = _TextStream(request.on_text)
        attempts = 0
        while True:
            attempts += 1
            try:
                return await self._attempt(body, self.reader(self.name, stream.restart()))
            except ModelError as error:
                failure = error
            # Raised out here, so that it is not chained to an error that may quote the key.
            if (delay := self._retry_delay(failure, attempts)) is None:
                raise self._user_error(failure, attempts)
            await sleep(delay)

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    async def _attempt(self, body: bytes, reader: ReplyReader) -> ModelReply:
        import httpx

        client, timeout = self._http_client(), self.settings.request_timeout
        try:
            async with (
                asyncio.timeout(timeout) as deadline,
                client.stream("POST", self.endpoint.url(self.path), content=body) as response,
            ):
                chunks = response.aiter_raw()
                if not response.is_success:
                    raise http_error(
                        response.status_code, response.headers, await _read_limited(chunks)
                    )
                async for chunk in chunks:
                    size = reader.size
                    reader.feed(chunk)
                    if reader.size > size and not deadline.expired():
                        deadline.reschedule(asyncio.get_running_loop().time() + timeout)
                    if reader.done:
                        await _drain(chunks)
                        break
        except TimeoutError:
            raise TransientError(
                f"The reply made no progress for {timeout:g} seconds. "
                "If the model is slow, raise request_timeout"
            ) from None
        except (httpx.InvalidURL, UnicodeError):
            raise ModelError("The base URL is not valid. Check its host name") from None
        except (httpx.HTTPError, ssl.SSLError) as error:
            raise TransientError(
                f"The connection failed ({str(error) or type(error).__name__}). "
                "Check the base URL, and that the server is running"
            ) from None
        return reader.finish()

    def _http_client(self) -> "httpx.AsyncClient":
        import httpx

        if self._client is None:
            # Uncompressed, so that a few bytes cannot unpack into gigabytes.
            headers = {"content-type": "application/json", "accept-encoding": "identity"}
            # Loading certificates is slow, so plain HTTP gets a context that trusts none.
            verify = self.endpoint.base.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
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

    def _retry_delay(self, error: ModelError, attempts: int) -> float | None:
        """Return the seconds to wait before another try, or None to give up."""
        if not isinstance(error, TransientError) or attempts > self.settings.max_retries:
            return None
        if error.retry_after is not None:
            return error.retry_after if error.retry_after <= _MAX_WAIT_SECONDS else None
        # The jitter keeps threads that failed together from coming back together.
        return 2.0 ** min(attempts - 1, 5) * random.uniform(0.4, 0.6)

    def _user_error(self, error: ModelError, attempts: int) -> ModelError:
        """Return the error as a person gets it: short, printable, with no secret, and a fix."""
        cause = self.endpoint.hide_secrets(str(error))[:600]
        cause = " ".join("".join(c if c.isprintable() else " " for c in cause).split())
        message = (
            f"{self.endpoint.provider}:{self.name} at {self.endpoint.origin}: {cause.rstrip('.')}."
        )
        match error:
            case ContextOverflowError():
                return ContextOverflowError(message)
            case StatusError(status=401 | 403):
                message += f" Check {self.endpoint.key_variable}."
            case StatusError(status=status) if status < 400 or status in (404, 405):
                message += " Check the model's name and the base URL."
            case TransientError(retry_after=float(retry_after)) if retry_after > _MAX_WAIT_SECONDS:
                message += f" Try again in {retry_after:,.0f} seconds."
        return ModelError(message + (f" Tried {attempts} times." if attempts > 1 else ""))


class _TextStream:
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
            unseen = piece[len(repeated) :]
        else:
            # What was shown cannot be taken back, so the new wording gets its own paragraph.
            unseen = f"\n\n{self._shown.getvalue()[:start]}{piece}"
            self._shown.truncate(start)
        self._shown.seek(start)
        self._shown.write(piece)
        if unseen:
            self._on_text(unseen)


async def _read_limited(chunks: AsyncIterator[bytes]) -> bytes:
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
            await _read_limited(chunks)
