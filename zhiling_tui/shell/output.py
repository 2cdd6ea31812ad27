"""A command's output, held in bounded memory: its head, its tail and a count."""

import os
import re

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.text import storable
from zhiling_tui.settings.redaction import StreamRedactor, redact

HEAD_BYTES, TAIL_BYTES, SAVED_BYTES = 8 * 1024, 16 * 1024, 8 * 2**20
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78M])")
# A progress bar redraws its line after a carriage return; only the last drawing counts.
_OVERDRAWN = re.compile(rb"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)


def _collapsed(data: bytes) -> bytes:
    return _OVERDRAWN.sub(b"", data) if b"\r" in data else data


def readable(data: bytes) -> str:
    decoded = decode(data)
    text = decoded.text if decoded else data.decode("utf-8", "replace")
    return _ESCAPE.sub("", text).replace("\r", "")


class Output:
    """What a command has printed so far."""

    def __init__(self, keys: set[str]) -> None:
        self._keys = keys
        # Keys are hidden before anything is clipped or saved. Latin-1 lets any bytes pass as text.
        self._byte_keys = {os.fsencode(key).decode("latin-1") for key in keys}
        self.clear()

    def clear(self) -> None:
        self.size = 0
        self.clipped = False
        self._head = self._tail = b""
        self._lines_dropped = 0
        self._unsaved = bytearray()
        self._room = SAVED_BYTES
        self._redactor = StreamRedactor()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._keep(self._redactor.feed(data.decode("latin-1"), self._byte_keys).encode("latin-1"))

    def end(self) -> None:
        """No more will come, so what was held back as the possible start of a key is none."""
        self._keep(self._redactor.finish(self._byte_keys).encode("latin-1"))

    def _keep(self, data: bytes) -> None:
        self._unsaved += data[: max(0, self._room - len(self._unsaved))]
        tail = _collapsed(self._tail + data)
        if len(tail) > TAIL_BYTES + (0 if self.clipped else HEAD_BYTES):
            if not self.clipped:
                cut = tail.rfind(b"\n", 0, HEAD_BYTES) + 1 or HEAD_BYTES
                self._head, tail, self.clipped = tail[:cut], tail[cut:], True
            cut = tail.find(b"\n", -TAIL_BYTES, -TAIL_BYTES // 2) + 1 or len(tail) - TAIL_BYTES
            self._lines_dropped += tail.count(b"\n", 0, cut)
            tail = tail[cut:]
        self._tail = tail

    def take_unsaved(self) -> bytes:
        data, self._unsaved = bytes(self._unsaved), bytearray()
        self._room -= len(data)
        return _collapsed(data)

    def text(self) -> str:
        text = readable(self._tail)
        if self.clipped:
            gap = f"[{self._lines_dropped:,} lines left out here; the output was {self.size:,} bytes in all]"
            text = f"{readable(self._head).rstrip()}\n{gap}\n{text}"
        return storable(text)

    @property
    def lines(self) -> int:
        return self._head.count(b"\n") + self._lines_dropped + self._tail.rstrip().count(b"\n") + 1

    def last_lines(self, count: int) -> str:
        lines = self._tail.rstrip().rsplit(b"\n", count)[-count:]
        # Colour codes may have stood inside a key, and the lines are about to be clipped.
        text = storable(redact(readable(b"\n".join(lines)), self._keys))
        return "\n".join(line[:300] for line in text.split("\n"))
