"""The model as the host sees it. It loads Pydantic AI at its first call."""

import asyncio
from typing import TYPE_CHECKING

from hookstead import Model, ModelReply, ModelRequest

from ._settings import Settings

if TYPE_CHECKING:
    from ._client import Client


class PydanticAIModel(Model):
    """A model under its name in Pydantic AI, such as `google:gemini-2.5-flash`."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self._settings = name, settings
        self.context_window = settings.context_window
        self._client: Client | None = None
        self._opening = asyncio.Lock()

    async def complete(self, request: ModelRequest) -> ModelReply:
        async with self._opening:
            if self._client is None:
                # Importing an SDK takes seconds, in which the host must go on answering hooks.
                client = await asyncio.to_thread(self._new_client)
                await client.open()
                self._client = client
                self.context_window = self.context_window or client.context_window
        return await self._client.complete(request)

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _new_client(self) -> "Client":
        from ._client import Client

        return Client(self.name, self._settings)
