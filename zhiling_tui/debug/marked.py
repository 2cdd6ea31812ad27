"""Lines of a command's output that carry the marker, on their way into the log."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import own_folder
from zhiling_tui.debug.hooks import MARKER
from zhiling_tui.debug.tail import LONGEST_LINE

_MARKER = re.compile(rb"\[?" + MARKER.encode() + rb"\]?[:\s]*")


class MarkedLines:
    """Copies the lines of a command's output that carry the debug marker into the debug log."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._rest = b""
        self._writer = ThreadPoolExecutor(1)  # one, so that the lines keep their order

    def add(self, data: bytes) -> None:
        *lines, rest = (self._rest + data).split(b"\n")
        self._rest = rest[:LONGEST_LINE]
        if marked := [_MARKER.sub(b"", line, 1) + b"\n" for line in lines if MARKER.encode() in line]:
            self._writer.submit(self._append, b"".join(marked))

    def close(self) -> None:
        self.add(b"\n")
        self._writer.shutdown()

    def _append(self, data: bytes) -> None:
        with contextlib.suppress(OSError, UserError):
            if not (path := own_folder(self._project, "debug") / "output.log").is_symlink():
                with path.open("ab") as log:
                    log.write(data)
