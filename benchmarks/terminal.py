"""A program on a pseudo-terminal.

A thread notes when each piece of output arrives and answers the program's queries. The screen is emulated
only when someone asks what it showed, so the emulator's slowness is in no figure.
"""

import contextlib
import fcntl
import os
import re
import struct
import subprocess
import termios
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import pyte

from benchmarks import processes
from benchmarks.figures import Stalled

PATIENCE_S = 120
_QUERY = re.compile(rb"\x1b(\[>?0?c|\[[56]n|\[\?\d+\$p|\]1[01];\?(?:\x07|\x1b\\))")
_ANSWERS = {
    b"[c": b"[?62;22c",
    b"[>c": b"[>1;10;0c",
    b"[5n": b"[0n",
    b"[?2026$p": b"[?2026;2$y",  # synchronised output is supported
    b"]10;?": b"]10;rgb:ffff/ffff/ffff\x1b\\",
    b"]11;?": b"]11;rgb:0000/0000/0000\x1b\\",
}
# Styles only slow pyte down, and it would print parts of the others.
_NOT_TEXT = re.compile(rb"\x1b\[(?:[\d;:]*m|[<=>?][\d;]*[mnqu])|\x1b[P_].*?\x1b\\")
_CUT_SHORT = re.compile(rb"\x1b[^a-zA-Z\x07\x1b\\]{0,40}\Z|\x1b\]1[01];\?\x1b\Z")


class _Screen(pyte.Screen):
    def scroll_up(self, count: int = 1) -> None:
        top, bottom = self.margins or (0, self.lines - 1)
        rows = {y: self.buffer.pop(y) for y in range(top, bottom + 1) if y in self.buffer}
        self.buffer.update(
            {y - (count or 1): row for y, row in rows.items() if top <= y - (count or 1) <= bottom}
        )
        self.dirty.update(range(top, bottom + 1))

    def scroll_down(self, count: int = 1) -> None:
        self.scroll_up(-(count or 1))

    def text(self) -> str:
        # pyte keeps a wide character's empty right half when the left is overwritten; terminals blank it.
        rows, columns = (self.buffer[y] for y in range(self.lines)), range(self.columns)
        return "\n".join(
            "".join([row[x].data or " " * row[x - 1].data.isascii() for x in columns]) for row in rows
        )


class _Stream(pyte.ByteStream):
    csi = pyte.ByteStream.csi | {"S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"scroll_up", "scroll_down"}


class Terminal:
    """Leaving it as a context ends every process that the benchmark has started."""

    def __init__(self, command: list[str], folder: Path, env: dict[str, str], size: tuple[int, int]) -> None:
        self.received = 0
        self._screen = _Screen(*size)
        self._stream = _Stream(self._screen)
        self._unplayed: deque[tuple[float, bytes]] = deque()
        self._frames: list[tuple[float, str]] = [(0, "")]  # each screen that was shown, and from when
        self._playing = threading.Lock()
        self._master, slave = os.openpty()
        self.resize(*size)
        modes = termios.tcgetattr(slave)
        modes[3] &= ~termios.ECHO  # only the program can show a key; `ssh` passes this on
        termios.tcsetattr(slave, termios.TCSANOW, modes)
        self.launched = time.perf_counter()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command], cwd=folder, env=env, stdin=slave, stdout=slave, stderr=slave
        )
        os.close(slave)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        processes.end_all()
        self._reader.join()
        os.close(self._master)

    def press(self, keys: str) -> float:
        now = time.perf_counter()
        os.write(self._master, keys.encode())
        return now

    def resize(self, columns: int, rows: int) -> float:
        self._play()
        self._screen.resize(rows, columns)
        now = time.perf_counter()
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        return now

    def takes_keys(self) -> bool:
        return not termios.tcgetattr(self._master)[3] & termios.ICANON

    def last_frame(self) -> tuple[float, str]:
        self._play()
        return self._frames[-1]

    def shown(self, text: str, since: float = 0) -> float:
        """When the bytes arrived that first put `text` on the screen. Waits for them if need be."""

        def find() -> float:
            self._play()
            return next((at for at, frame in self._frames if at >= since and text in frame), 0)

        return self.wait_for(find, f"{text!r} on the screen")

    def wait_for(self, look: Callable[[], float], what: str) -> float:
        deadline = time.perf_counter() + PATIENCE_S
        while not (found := look()):
            if self.process.poll() is not None or time.perf_counter() > deadline:
                raise Stalled(f"no {what}. The screen:\n{self.last_frame()[1]}")
            time.sleep(0.005)
        return found

    def _play(self) -> None:
        with self._playing:
            while self._unplayed:
                at, data = self._unplayed.popleft()
                self._stream.feed(_NOT_TEXT.sub(b"", data))
                if self._screen.dirty and (text := self._screen.text()) != self._frames[-1][1]:
                    self._frames.append((at, text))
                self._screen.dirty.clear()

    def _read(self) -> None:
        held = b""  # the start of an escape sequence, until its end comes
        with contextlib.suppress(OSError):  # how a pseudo-terminal tells of its end
            while data := os.read(self._master, 1 << 16):
                now = time.perf_counter()
                self.received += len(data)
                data = held + data
                end = cut.start() if (cut := _CUT_SHORT.search(data, max(0, len(data) - 50))) else len(data)
                held = data[end:]
                for index, part in enumerate(_QUERY.split(data[:end])):
                    if index % 2:
                        os.write(self._master, b"\x1b" + self._answer(part))
                    elif part:
                        self._unplayed.append((now, part))

    def _answer(self, query: bytes) -> bytes:
        if query == b"[6n":
            self._play()
            cursor = self._screen.cursor
            return b"[%d;%dR" % (cursor.y + 1, min(cursor.x + 1, self._screen.columns))
        unknown_mode = query.removesuffix(b"$p") + b";0$y"
        return _ANSWERS.get(query.rstrip(b"\x07\x1b\\").replace(b"0c", b"c"), unknown_mode)
