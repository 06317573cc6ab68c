"""A model behind HTTP: one streamed POST, retried after a transient failure."""

import asyncio
import contextlib
import json
import ssl
from abc import abstractmethod
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, ClassVar

from attrs import field, frozen

from hookstead import (
    ContextOverflowError,
    InvalidError,
    Model,
    ModelError,
    ModelReply,
    ModelRequest,
)
from hookstead.proxies import proxy_for

from ._endpoint import ModelEndpoint
from ._errors import Rejection, StatusError, TransientError, advice, http_error
from ._history import CALL_ID_PATTERN, ChatMessage, chat_history
from ._images import RefusedImages, image_ids, may_be_about_images, without_images
from ._losses import was_prompt_cut
from ._reader import ReplyReader
from ._retries import with_retries
from ._settings import ProviderSettings

if TYPE_CHECKING:
    import httpx

_CONNECT_SECONDS = 15
_DRAIN_SECONDS = 0.25
_MAX_ERROR_BYTES = 64_000
_MAX_CAUSE = 600
_MAX_VARIANTS = 6


@frozen
class _Variant:
    """One way to send a request. Two variants are equal if a server cannot tell them apart."""

    request: ModelRequest = field(eq=False)
    path: str
    reader: type[ReplyReader]
    headers: dict[str, str] = field(repr=False)
    payload: dict[str, Any]


class HTTPModel(Model):
    """A model that answers one JSON POST with server-sent events, or with one JSON document.

    A subclass sets the class attributes, and implements `headers` and `body`. This class retries,
    times out, bounds what it reads, and keeps the key out of error messages.

    Creating one raises `InvalidError` if the base URL is not valid or a required key is missing.
    """

    provider: ClassVar[str]
    """The provider's name. For `acme`, the variable `ACME_BASE_URL` names another server."""
    default_url: ClassVar[str]
    """The base URL of the official server. Only that server requires a key."""
    key_variables: ClassVar[tuple[str, ...]]
    """One or more variables that may hold the key. The first that is set is used."""
    path: str
    """The path of the request, which is appended to the base URL."""
    reader: type[ReplyReader]
    """The class that reads each response."""
    call_id_pattern: ClassVar[str] = CALL_ID_PATTERN
    """The call ids that the API accepts. `history` replaces any other."""

    def __init__(self, name: str, settings: ProviderSettings) -> None:
        self.name = name
        """The model's name, without the provider's."""
        self.settings = settings
        """The plugin's settings."""
        self.context_window = settings.context_window
        self._endpoint = ModelEndpoint.find(
            self.provider, settings.base_url, self.default_url, *self.key_variables
        )
        self._client: httpx.AsyncClient | None = None
        self._proxy: str | None = None
        self._refused_images = RefusedImages()

    @property
    def key(self) -> str:
        """The API key; empty if none is set."""
        return self._endpoint.key

    @property
    def key_variable(self) -> str:
        """The one of `key_variables` that the key came from, or else the first."""
        return self._endpoint.key_variable

    @property
    def is_official(self) -> bool:
        """Whether requests go to the host of `default_url`, or to a subdomain of it."""
        return self._endpoint.is_official

    @abstractmethod
    def headers(self) -> dict[str, str]:
        """Return the headers for every request, such as the one that carries `key`."""

    @abstractmethod
    def body(self, request: ModelRequest) -> dict[str, Any]:
        """Return the request's JSON. The setting `extra_body` is merged over it."""

    def payload(self, request: ModelRequest) -> dict[str, Any]:
        """Return the JSON that is sent: `body`, with the setting `extra_body` merged over it."""
        return {**self.body(request), **self.settings.extra_body}

    def history(self, request: ModelRequest) -> tuple[str, list[ChatMessage]]:
        """Return the system prompt and the messages, as `chat_history` does for this model."""
        return chat_history(request, self.provider, self.name, self.call_id_pattern)

    def recover(self, request: ModelRequest, rejection: Rejection) -> ModelRequest | None:
        """Return a request to send at once in place of a rejected one, or `None` to let it fail.

        To change this call alone, return a changed copy of `request`. To change every call, set
        `path`, `reader`, or an attribute that `body` or `headers` reads, and return `request`.
        Threads share a model, so derive the new value from `rejection`, and never toggle it. One
        call tries at most six different requests, and none twice. Raise `ModelError` to fail with
        your own message.
        """
        return None

    def annotate(
        self, reply: ModelReply, request: ModelRequest, payload: dict[str, Any]
    ) -> ModelReply:
        """Return the reply to store. Override it to note in the reply which JSON was accepted."""
        return reply

    async def complete(self, request: ModelRequest) -> ModelReply:
        """Send the request, with retries, and return the reply."""
        reply = await self._call(request)
        if not self.is_official and was_prompt_cut(request, reply.usage.input_tokens):
            cause = (
                "The server seems to cut the prompt, so the model does not see all of it. Raise "
                "the server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH), and set "
                f"context_window in [plugins.{self.provider}] to the same number"
            )
            request.notify(self._describe(cause))
        return reply

    async def aclose(self) -> None:
        """Close the connections."""
        client, self._client = self._client, None
        if client:
            await client.aclose()

    async def _call(self, request: ModelRequest) -> ModelReply:
        """Send a request until it is answered: as another variant, or again after a wait."""
        request = self._refused_images.leave_out(request)
        variants, image_error = [self._variant(request)], None

        def recover(error: ModelError) -> bool:
            nonlocal image_error
            if not (other := self._next_variant(variants, error)):
                return False
            if image_ids(variants[-1].request) and not image_ids(other.request):
                image_error = self._describe(str(error))
            variants.append(other)
            return True

        reply = await with_retries(
            lambda on_text: self._attempt(variants[-1], variants[-1].reader(self.name, on_text)),
            request,
            max_retries=self.settings.max_retries,
            recover=recover,
            explain=self._explain,
        )
        if image_error:
            self._refused_images.add(request)
            request.notify(f"{image_error} The model answered without seeing the images.")
        return reply

    def _variant(self, request: ModelRequest) -> _Variant:
        # Uncompressed, so that a few bytes cannot unpack into gigabytes.
        basic = {"content-type": "application/json", "accept-encoding": "identity"}
        layers = (basic, self.headers(), self.settings.extra_headers)
        headers = {name.lower(): value.strip() for each in layers for name, value in each.items()}
        return _Variant(request, self.path, self.reader, headers, self.payload(request))

    def _next_variant(self, refused: list[_Variant], error: ModelError) -> _Variant | None:
        if not isinstance(error, StatusError) or len(refused) >= _MAX_VARIANTS:
            return None
        last = refused[-1]
        rejection = Rejection(status=error.status, text=error.text, payload=last.payload)
        requests = [self.recover(last.request, rejection)]
        if (ids := image_ids(last.request)) and may_be_about_images(error):
            requests.append(without_images(last.request, ids))
        variants = (self._variant(request) for request in requests if request)
        return next((variant for variant in variants if variant not in refused), None)

    async def _attempt(self, variant: _Variant, reader: ReplyReader) -> ModelReply:
        import httpx

        url = self._endpoint.url(variant.path)
        body = json.dumps(variant.payload, ensure_ascii=False).encode(errors="replace")
        client, timeout = self._http_client(), self.settings.request_timeout
        try:
            async with (
                asyncio.timeout(timeout) as deadline,
                client.stream("POST", url, content=body, headers=variant.headers) as response,
            ):
                chunks = response.aiter_raw()
                if not response.is_success:
                    error_body = await _read_limited(chunks)
                    raise http_error(response.status_code, response.headers, error_body)
                async for chunk in chunks:
                    size = reader.size
                    reader._feed(chunk)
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
        return self.annotate(reader.finish(), variant.request, variant.payload)

    def _http_client(self) -> "httpx.AsyncClient":
        import httpx

        if self._client is None:
            # Loading certificates is slow, so plain HTTP gets a context that trusts none.
            is_https = self._endpoint.base.scheme == "https"
            verify = is_https or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
            try:
                self._proxy = proxy_for(self._endpoint.origin)
                transport = httpx.AsyncHTTPTransport(verify, limits=limits, proxy=self._proxy)
            except InvalidError as error:
                raise ModelError(str(error)) from None
            except (OSError, ValueError, httpx.InvalidURL) as error:
                raise ModelError(f"Check the proxy and SSL_CERT variables: {error}") from None
            timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
            self._client = httpx.AsyncClient(transport=transport, timeout=timeout)
        return self._client

    def _explain(self, error: ModelError) -> str:
        """Return an error's text for the user, with advice."""
        text = self._describe(str(error))
        if isinstance(error, StatusError) and not isinstance(error, ContextOverflowError):
            return f"{text} {advice(error, self.key_variable)}".rstrip()
        return text

    def _describe(self, cause: str) -> str:
        """Name the model and its server before a cause: short, printable and free of secrets."""
        cause = self._endpoint.hide_secrets(cause, self.settings.extra_headers.values())
        if len(cause) > _MAX_CAUSE:
            # Cut at the end of a word if one is near, so that masks still recognise a last token.
            cause = cause[: max(_MAX_CAUSE, cause.find(" ", _MAX_CAUSE, _MAX_CAUSE + 200))] + "…"
        cause = " ".join("".join(c if c.isprintable() else " " for c in cause).split())
        server = self._endpoint.origin + (" through a proxy" if self._proxy else "")
        return f"{self.provider}:{self.name} at {server}: {cause.rstrip('.')}."


async def _read_limited(chunks: AsyncIterator[bytes]) -> bytes:
    head = b""
    async for chunk in chunks:
        head += chunk
        if len(head) > _MAX_ERROR_BYTES:
            break
    return head


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    """Read to the end, so that the connection can be reused. A failure here loses no reply."""
    import httpx

    with contextlib.suppress(TimeoutError, httpx.HTTPError, ssl.SSLError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            await _read_limited(chunks)
