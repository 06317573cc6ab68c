"""Going on without images when a server refuses them, since they stay in the history."""

import re
from collections import deque
from collections.abc import Container

from attrs import evolve

from hookstead import ContextOverflowError, Message, ModelRequest

from ._errors import StatusError, TransientError

_PLACEHOLDER = "[An image was left out here, because the model's server refused it.]"
_MAX_REMEMBERED = 10_000
_NAMES_IMAGES = re.compile(r"\b(image|vision|multi-?modal)", re.IGNORECASE)


class RefusedImages:
    """The images of refused requests, by thread, since an error does not say which one was bad."""

    def __init__(self) -> None:
        self._refused: deque[tuple[str, str]] = deque(maxlen=_MAX_REMEMBERED)

    def add(self, request: ModelRequest) -> None:
        self._refused.extend((request.thread, id) for id in image_ids(request))

    def leave_out(self, request: ModelRequest) -> ModelRequest:
        ids = {id for thread, id in self._refused if thread == request.thread}
        return without_images(request, ids) if ids else request


def may_be_about_images(error: StatusError) -> bool:
    """Whether a request without its images is worth a try. Only its success shows the cause."""
    if isinstance(error, ContextOverflowError):
        return False
    # Some servers say no more than that `content` should be a string.
    if error.status in (400, 415, 422) and not isinstance(error, TransientError):
        return True
    # OpenRouter answers 404, and llama.cpp 500 or 501.
    return error.status in (404, 500, 501) and bool(_NAMES_IMAGES.search(error.text))


def image_ids(request: ModelRequest) -> set[str]:
    return {image.id for message in request.messages for image in message.images}


def without_images(request: ModelRequest, ids: Container[str]) -> ModelRequest:
    """Return the request with a line of text in the place of each of these images."""

    def replaced(message: Message) -> Message:
        kept = tuple(image for image in message.images if image.id not in ids)
        lines = [message.content, *[_PLACEHOLDER] * (len(message.images) - len(kept))]
        return evolve(message, content="\n".join(filter(None, lines)), images=kept)

    return evolve(request, messages=tuple(replaced(m) if m.images else m for m in request.messages))
