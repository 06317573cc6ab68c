"""The images in the result of a framework's tool."""

import contextlib
from collections.abc import Iterable

from hookstead import Image, InvalidError

_MAX_IMAGES = 20  # As many as a `ToolResult` takes.


def readable_images(media: Iterable[object]) -> tuple[Image, ...]:
    """Return the images among some bytes, base64 texts and URLs, as far as hooks can take them."""
    images = []
    for each in media:
        with contextlib.suppress(InvalidError):  # It is a link, another format, or too large.
            if isinstance(each, bytes):
                images.append(Image.from_bytes(each))
            elif isinstance(each, str):
                images.append(Image.from_base64(each))
    return tuple(images[:_MAX_IMAGES])


def without_images(text: str) -> str:
    """Return a result's text with a note that its images were left out."""
    return f"{text}\n\n[The images of this result were left out.]".lstrip("\n")
