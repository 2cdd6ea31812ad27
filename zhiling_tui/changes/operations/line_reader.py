"""Opening a file of any size as the lines that the model sees."""

import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import storable
from zhiling_tui.changes.operations.edit import EDIT_LIMIT, as_text, binary_refusal

CHUNK = 2**20
HEAD = 2**16


@contextmanager
def open_text(path: str, source: Path) -> Iterator[TextIO]:
    """A file too large to edit is streamed. Pass each of its lines through `tidy`."""
    try:
        with source.open("rb") as file:
            size, head = source.stat().st_size, file.read(HEAD)
            decoded = decode(head)
            if decoded is None:
                raise binary_refusal(path, size)
            if size <= EDIT_LIMIT:
                rest = file.read(EDIT_LIMIT) if len(head) == HEAD else b""
                yield io.StringIO(as_text(path, head + rest), newline="\n")
            else:
                file.seek(len(decoded.bom))
                errors = "surrogateescape" if decoded.codec == "utf-8" else "replace"
                yield io.TextIOWrapper(file, decoded.codec, errors, newline="\n")
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from None


def tidy(line: str) -> str:
    """A line without its ending. Far into a streamed file, it may be in another encoding than the start."""
    line = line.removesuffix("\n").removesuffix("\r")
    if storable(line) == line:
        return line
    decoded = decode(line.encode(errors="surrogateescape"))
    return storable(decoded.text if decoded else line)


class LineCounter:
    """Reads or skips a file's lines and counts them, holding only one chunk in memory."""

    def __init__(self, file: TextIO, deadline: float) -> None:
        self._file, self._deadline = file, deadline
        self.count, self.ended = 0, False

    def take(self) -> str | None:
        if time.monotonic() > self._deadline:
            return None
        line = piece = self._file.readline(CHUNK)
        self.ended = not line
        if line:
            self.count += 1
        while piece and not piece.endswith("\n") and time.monotonic() <= self._deadline:
            piece = self._file.readline(CHUNK)
        return tidy(line) if line else None

    def skip(self, count: int) -> None:
        goal = self.count + count
        # A block of n characters ends at most n lines, so reading it cannot pass the goal.
        while goal - self.count > 100 and time.monotonic() <= self._deadline:
            block = self._file.read(min(goal - self.count - 1, CHUNK))
            self.count += block.count("\n")
            if not block or (not block.endswith("\n") and self._finish_line()):
                break
        while self.count < goal and self.take() is not None:
            pass

    def _finish_line(self) -> bool:
        """Count a line that was begun, and say whether the file ends with it."""
        count = self.count
        at_end = self.take() is None
        self.count = count + 1
        return at_end
