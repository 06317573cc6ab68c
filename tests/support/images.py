"""Real PNG files of one pixel, or of noise."""

import random
import struct
import zlib

from hookstead import Image


def png(seed=0, side=1):
    noise = random.Random(seed)
    rows = b"".join(b"\0" + noise.randbytes(side * 3) for _ in range(side))
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0),
        b"IDAT": zlib.compress(rows, 0),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )


def image(seed=0, side=1):
    return Image.from_bytes(png(seed, side))


def shown(request):
    """The role and the bytes of each image in a model's request."""
    return [(each.role, image.data) for each in request.messages for image in each.images]
