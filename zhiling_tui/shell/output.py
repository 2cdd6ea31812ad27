"""A command's output, held in bounded memory: its head, its tail and a count."""

import re

from zhiling_tui.base.encoding import decode

HEAD_BYTES = 8 * 1024
TAIL_BYTES = 16 * 1024
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78M])")
# A progress bar redraws its line after a carriage return; only the last drawing counts.
_OVERDRAWN = re.compile(rb"^[^\n]*\r(?=[^\r\n])", re.MULTILINE)


def _readable(data: bytes) -> str:
    decoded = decode(data)
    text = decoded.text if decoded else data.decode("utf-8", "replace")
    return _ESCAPE.sub("", text).replace("\r", "")


class Output:
    def __init__(self) -> None:
        self.size = 0
        self._head = b""
        self._tail = b""
        self._lines_dropped = 0
        self._dropped = False

    def add(self, data: bytes) -> None:
        self.size += len(data)
        tail = self._tail + data
        if b"\r" in tail:
            tail = _OVERDRAWN.sub(b"", tail)
        if len(tail) > TAIL_BYTES + (0 if self._dropped else HEAD_BYTES):
            if not self._dropped:
                cut = tail.rfind(b"\n", 0, HEAD_BYTES) + 1 or HEAD_BYTES
                self._head, tail, self._dropped = tail[:cut], tail[cut:], True
            cut = tail.find(b"\n", -TAIL_BYTES, -TAIL_BYTES // 2) + 1 or len(tail) - TAIL_BYTES
            self._lines_dropped += tail.count(b"\n", 0, cut)
            tail = tail[cut:]
        self._tail = tail

    def text(self) -> str:
        if not self._dropped:
            return _readable(self._tail)
        gap = f"[{self._lines_dropped:,} lines left out here; the output was {self.size:,} bytes in all]"
        return f"{_readable(self._head).rstrip()}\n{gap}\n{_readable(self._tail)}"

    def last_lines(self, count: int) -> str:
        lines = self._tail.rstrip().rsplit(b"\n", count)[-count:]
        return "\n".join(line[:300] for line in _readable(b"\n".join(lines)).split("\n"))
