"""The head and tail of a stream of any length."""

import threading


class _OutputBuffer:
    """Keeps at most `limit` bytes. One thread adds to it while another reads."""

    def __init__(self, max_bytes: int) -> None:
        self.dropped = 0
        self._max_bytes = max_bytes
        self._kept = bytearray()
        self._lock = threading.Lock()

    def add(self, chunk: bytes) -> None:
        middle = self._max_bytes // 2
        with self._lock:
            self._kept += chunk
            if (excess := len(self._kept) - self._max_bytes) > 0:
                del self._kept[middle : middle + excess]
                self.dropped += excess

    def text(self) -> str:
        middle = self._max_bytes // 2
        with self._lock:
            gap = f"\n[{self.dropped:,} bytes left out]\n" if self.dropped else ""
            content = self._kept[:middle] + gap.encode() + self._kept[middle:]
        return content.decode(errors="replace")
