"""The head and tail of a stream of any length."""

import threading


class Excerpt:
    """Keeps at most `limit` bytes. One thread adds to it while another reads."""

    def __init__(self, limit: int) -> None:
        self.left_out = 0
        self._limit = limit
        self._kept = bytearray()
        self._lock = threading.Lock()

    def add(self, chunk: bytes) -> None:
        middle = self._limit // 2
        with self._lock:
            self._kept += chunk
            if (excess := len(self._kept) - self._limit) > 0:
                del self._kept[middle : middle + excess]
                self.left_out += excess

    def text(self) -> str:
        middle = self._limit // 2
        with self._lock:
            gap = f"\n[{self.left_out:,} bytes left out]\n" if self.left_out else ""
            content = self._kept[:middle] + gap.encode() + self._kept[middle:]
        return content.decode(errors="replace")
