"""Following every file in `.zhiling/debug/`, whatever its writers do to it."""

import contextlib
import itertools
import os
import re
import stat
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from zhiling_tui.base.files import own_folder
from zhiling_tui.sessions.events import LogMark

LONGEST_LINE, MOST_FILES = 8000, 2000
_CHECKED_BYTES = 64
_FULL_SHARES = 16  # of the limits; more files than this split them
_LINE_END = re.compile(rb"\r?\n|\r(?=[^\0])")  # CR and NUL is half a line end in UTF-16
_PLAINLY = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def debug_folder(project: Path) -> Path:
    return project / ".zhiling" / "debug"


def log_files(folder: Path) -> Iterator[tuple[str, BinaryIO, os.stat_result]]:
    """Opened, since on NFS only that gives a file's true size. Links are not followed."""
    found = (Path(parent, name) for parent, _, names in os.walk(folder) for name in sorted(names))
    for path in itertools.islice(found if folder.resolve() == folder else (), MOST_FILES):
        with contextlib.suppress(OSError), open(os.open(path, _PLAINLY), "rb") as file:
            if stat.S_ISREG((status := os.fstat(file.fileno())).st_mode) and path.name != ".gitignore":
                yield str(path.relative_to(folder)), file, status


def _split(data: bytes) -> list[bytes]:
    return _LINE_END.split(data) if b"\r" in data else data.split(b"\n")


def _check(file: BinaryIO, offset: int) -> int:
    size = min(offset, _CHECKED_BYTES)
    return zlib.crc32(os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, offset - size))


def _mark(file: BinaryIO, status: os.stat_result) -> LogMark:
    return LogMark(status.st_ino, status.st_size, status.st_mtime_ns, _check(file, status.st_size))


def begin_round(project: Path) -> list[LogMark]:
    """Where each file ends now. What follows is the round's."""
    return [_mark(file, status) for _, file, status in log_files(own_folder(project, "debug"))]


@dataclass
class LogChunk:
    """The new lines read from one debug log file."""

    name: str
    lines: list[bytes]
    skipped: int  # bytes that were passed over


class Tail:
    """Reads what has been added to the debug log files since the last read.

    Files are known by inode, so reading goes on in a file that is rotated to another name.
    """

    def __init__(self, project: Path, marks: list[LogMark]) -> None:
        self._folder = debug_folder(project)
        self._marks = {mark.inode: mark for mark in marks}
        self._unfinished: dict[int, bytes] = {}
        self._at_start = set(marks)

    @property
    def unfinished(self) -> list[bytes]:
        """Last lines that have no line end yet."""
        return [line for line in self._unfinished.values() if line]

    def read(self, first_bytes: int, last_bytes: int, finish: bool = False) -> list[LogChunk]:
        """What is new. Of more than both limits together, the middle is skipped."""
        pieces, marks = [], {}
        crowd = max(1, sum(len(names) for _, _, names in os.walk(self._folder)) // _FULL_SHARES)
        first_bytes, last_bytes = (
            size // min(crowd, MOST_FILES // _FULL_SHARES) for size in (first_bytes, last_bytes)
        )
        for name, file, status in log_files(self._folder):
            start, rest = self._resume(file, status)
            skipped = max(0, status.st_size - start - first_bytes - last_bytes)
            head = []
            if skipped:
                head = _split(rest + os.pread(file.fileno(), first_bytes, start))
                if len(head) > 1 or not first_bytes:  # one endless line stays, or the log would seem empty
                    head.pop()  # it is cut short
                start, rest = status.st_size - last_bytes, b""
            *lines, rest = _split(rest + os.pread(file.fileno(), status.st_size - start, start))
            if skipped:
                lines = head + lines[1:]  # the first line after the gap has lost its start
            if finish:
                lines.append(rest)
            marks[status.st_ino], self._unfinished[status.st_ino] = _mark(file, status), rest[:LONGEST_LINE]
            if any(lines) or skipped:
                pieces.append(LogChunk(name, [line[:LONGEST_LINE] for line in lines], skipped))
        self._marks, self._unfinished = marks, {inode: self._unfinished[inode] for inode in marks}
        return pieces

    def _resume(self, file: BinaryIO, status: os.stat_result) -> tuple[int, bytes]:
        """From the start, if the file was emptied or written afresh."""
        mark = self._marks.get(status.st_ino)
        if mark is None or status.st_size < mark.size or _check(file, mark.size) != mark.check:
            return 0, b""
        if status.st_size == mark.size and status.st_mtime_ns != mark.modified and mark in self._at_start:
            return 0, b""  # since the round began, a run has written just what the last one did
        return mark.size, self._unfinished.get(status.st_ino, b"")
