"""Calling a model through Pydantic AI's direct requests."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import cast

from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import infer_model
from pydantic_ai.settings import ModelSettings

from hookstead import ModelError, ModelReply, ModelRequest
from hookstead.providers import TransientError, with_retries

from ._errors import RejectedError, classify
from ._reader import ResponseReader
from ._request import Prompt, plain_copy
from ._settings import Settings


class Client:
    """One of Pydantic AI's models. Making one blocks, and raises `ModelError` if it cannot work."""

    def __init__(self, name: str, settings: Settings) -> None:
        self._name, self._settings = name, settings
        self._stack = contextlib.AsyncExitStack()
        try:
            self._model = infer_model(name)
        except Exception as error:  # Each SDK has its own exception types.
            raise ModelError(self._explain(classify(error, name, settings))) from None
        self.context_window = self._model.context_window
        self._sdk_retries = "max_retries" in self._model.unsupported_settings

    async def open(self) -> None:
        await self._stack.enter_async_context(self._model)

    async def aclose(self) -> None:
        await self._stack.aclose()

    async def complete(self, request: ModelRequest) -> ModelReply:
        prompt = Prompt(request, self._name)

        def recover(error: ModelError) -> bool:
            cause = str(error).lower() if isinstance(error, RejectedError) else ""
            if "image" in cause and prompt.drop_images():
                request.notify(f"{self._explain(error)} The model is asked without the images.")
                return True
            return ("thinking" in cause or "signature" in cause) and prompt.drop_thinking()

        return await with_retries(
            lambda on_text: self._attempt(prompt, on_text),
            request,
            max_retries=self._settings.max_retries,
            recover=recover,
            explain=self._explain,
        )

    def _explain(self, error: ModelError) -> str:
        return f"pydantic-ai:{self._name}: {str(error).rstrip('.')}."

    async def _attempt(self, prompt: Prompt, on_text: Callable[[str], None]) -> ModelReply:
        reader = ResponseReader(self._name, on_text, is_fresh_start=prompt.is_fresh_start)
        timeout, stream = self._settings.request_timeout, None
        try:
            async with (
                asyncio.timeout(timeout) as deadline,
                model_request_stream(
                    self._model,
                    prompt.messages(),
                    model_settings=self._model_settings(prompt),
                    model_request_parameters=prompt.parameters(),
                ) as stream,
            ):
                async for event in stream:
                    size = reader.size
                    reader.read(event)
                    if reader.size > size and not deadline.expired():
                        deadline.reschedule(asyncio.get_running_loop().time() + timeout)
        except TimeoutError:
            raise TransientError(
                f"The reply made no progress for {timeout:g} seconds. "
                "If the model is slow, raise request_timeout"
            ) from None
        except Exception as error:
            # An SDK that cannot be told otherwise has made its own retries until a stream began.
            may_retry = stream is not None or not self._sdk_retries
            raise classify(error, self._name, self._settings, may_retry=may_retry) from None
        reader.end(stream.get())
        return reader.finish()

    def _model_settings(self, prompt: Prompt) -> ModelSettings:
        settings = plain_copy(self._settings.model_settings)
        if self._settings.max_tokens:
            settings["max_tokens"] = self._settings.max_tokens
        if not self._sdk_retries:
            settings["max_retries"] = 0  # We retry instead, so that the person sees each retry.
        if prompt.lacks_thinking:
            settings.pop("thinking", None)
        return cast(ModelSettings, settings)
