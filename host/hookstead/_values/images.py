"""Images in prompts and in tools' results."""

import base64
import binascii
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from attrs import frozen

from .errors import InvalidError

MAX_IMAGE_BYTES = 5_000_000
_MAX_IMAGES = 20
_MAX_TOTAL_BYTES = 20_000_000
"""These two are for one message or result."""

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class _Loadable:
    """Holds an image's bytes outside its attrs fields, so that no entry or event repeats them."""

    __slots__ = ("_data",)
    _data: bytes


@frozen
class Image(_Loadable):
    """A PNG, JPEG, GIF or WebP image. Make one with `from_bytes`, `from_file` or `from_base64`.

    An image can have 5,000,000 bytes. A message or a result takes 20 images, of 20,000,000 bytes in
    all. Each of the 200 threads that a host used last keeps its images in memory, so scale photos
    down.

    A result loses its images if a hook replaces or withholds its text, but not if it only adds
    context. A summary replaces the images that the model has already seen.
    """

    id: str
    """The SHA-256 of its bytes.

    The journal stores them once under it, until the last thread that has them is deleted.
    """
    media_type: str
    """Its format, such as `image/png`."""
    size: int
    """Its length in bytes."""

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Make an image from its bytes. Raise `InvalidError` for another format or too many."""
        if not isinstance(data, bytes | bytearray | memoryview):
            raise InvalidError(f"An image is made of bytes, not of {type(data).__name__}.")
        if len(data) > MAX_IMAGE_BYTES:
            raise _too_large()
        for media_type, signature in _SIGNATURES.items():
            if re.match(signature, data):
                image = cls(hashlib.sha256(data).hexdigest(), media_type, len(data))
                image._load(bytes(data))
                return image
        raise InvalidError("The image is not a PNG, JPEG, GIF or WebP. Convert it to one of those.")

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Read an image from a file. Raise `InvalidError` if that fails."""
        if not isinstance(path, str | os.PathLike):
            raise InvalidError(f"Expected a path, not {type(path).__name__}. Use Image.from_bytes.")
        try:
            with Path(path).open("rb") as file:
                return cls.from_bytes(file.read(MAX_IMAGE_BYTES + 1))
        except OSError as error:
            raise InvalidError(f"Cannot read the image {path}: {error.strerror}.") from None
        except ValueError as error:
            raise InvalidError(f"{path}: {error}") from None

    @classmethod
    def from_base64(cls, text: str) -> Self:
        """Make an image from base64 text, or from a `data:` URL."""
        if not isinstance(text, str):
            raise InvalidError(f"Expected base64 as text, not {type(text).__name__}. Decode it.")
        if len(text) > MAX_IMAGE_BYTES * 2:
            raise _too_large()
        try:
            encoded = "".join(text.rpartition(";base64,")[2].split())
            data = binascii.a2b_base64(encoded, strict_mode=True)
        except ValueError:
            raise InvalidError("The image is not base64. Encode its bytes as that.") from None
        return cls.from_bytes(data)

    @property
    def data(self) -> bytes:
        """The bytes. An image in an event, or in a reply of the HTTP API, comes without them."""
        check_loaded([self])
        return self._data

    def to_base64(self) -> str:
        """Return the bytes as base64 text."""
        return base64.b64encode(self.data).decode()

    @property
    def _is_loaded(self) -> bool:
        return hasattr(self, "_data")

    def _load(self, data: bytes) -> None:
        object.__setattr__(self, "_data", data)

    def __reduce__(self) -> tuple[object, ...]:
        # attrs would copy and pickle the fields alone.
        if self._is_loaded:
            return self.from_bytes, (self._data,)
        return type(self), (self.id, self.media_type, self.size)


def _too_large() -> InvalidError:
    return InvalidError(f"The image is over {MAX_IMAGE_BYTES:,} bytes. Scale it down.")


def checked_images(images: Iterable[Image]) -> tuple[Image, ...]:
    if images == ():
        return ()
    is_many = isinstance(images, Iterable) and not isinstance(images, str | bytes)
    listed = tuple(map(_checked, images if is_many else [images]))
    check_count(len(listed))
    if sum(image.size for image in listed) > _MAX_TOTAL_BYTES:
        raise InvalidError(f"The images are over {_MAX_TOTAL_BYTES:,} bytes in all. Send fewer.")
    return listed


def check_count(count: int) -> None:
    if count > _MAX_IMAGES:
        raise InvalidError(f"There are {count:,} images; the limit is {_MAX_IMAGES}. Send fewer.")


def _checked(image: object) -> Image:
    if not isinstance(image, Image):
        raise InvalidError(
            f"Expected an Image, not {type(image).__name__}. "
            "Make one with Image.from_file or Image.from_bytes."
        )
    return image


def check_loaded(images: Iterable[Image]) -> None:
    """Refuse an image without its bytes, on which every later model call would fail."""
    for image in images:
        if not image._is_loaded:
            raise InvalidError(
                f"The image {image.id:.12} came without its bytes. Make one with "
                "Image.from_bytes, or read its message with thread.get_messages()."
            )
