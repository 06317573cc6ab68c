"""The images in the result of a framework's tool."""

import contextlib
from collections.abc import Iterable

from hookstead import Image, InvalidError, ToolResult


def readable_images(media: Iterable[object]) -> tuple[Image, ...]:
    """Return the images among some bytes, base64 texts and URLs, as far as hooks can take them."""
    images: tuple[Image, ...] = ()
    for each in media:
        if isinstance(each, bytes | str):
            with contextlib.suppress(InvalidError):  # A link, another format, or past a limit.
                image = _decoded(each)
                images = ToolResult("success", images=(*images, image)).images
    return images


def _decoded(data: bytes | str) -> Image:
    return Image.from_bytes(data) if isinstance(data, bytes) else Image.from_base64(data)


def without_images(text: str) -> str:
    """Return a result's text with a note that its images were left out."""
    return f"{text}\n\n[The images of this result were left out.]".lstrip("\n")
