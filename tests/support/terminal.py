"""The installed program on a real pseudo-terminal, with its screen emulated."""

import contextlib
import fcntl
import os
import select
import struct
import subprocess
import sys
import termios

import pyte

from tests.support.driver import wait_for

ZHILING = [sys.executable, "-P", "-m", "zhiling_tui"]


class Terminal:
    """It answers status queries as it reads them, unless they are being held in `unanswered`."""

    def __init__(self, project, *arguments, size=(100, 30), command=ZHILING, ready="f1 ", **environment):
        self.master, slave = os.openpty()
        self.output, self.unanswered, self._ready = b"", None, ready
        self.emulated = pyte.Screen(*size)
        self.emulated.report_device_status = lambda mode, **_: mode == 5 and self._answer()
        self._stream = pyte.ByteStream(self.emulated)
        self.resize(*size)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command, *arguments],
            cwd=project,
            env=os.environ | {"TERM": "xterm-256color"} | environment,
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
        )
        os.close(slave)

    def __enter__(self):
        self.sees(self._ready)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _answer(self):
        if self.unanswered is None:
            self.write("\x1b[0n")
        else:
            self.unanswered += 1

    def resize(self, columns, rows):
        self.emulated.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self.master)[3] & termios.ECHO)

    @property
    def screen(self):
        with contextlib.suppress(OSError):  # the program has ended
            while select.select([self.master], [], [], 0)[0]:
                data = os.read(self.master, 65536)
                self.output += data
                self._stream.feed(data)
        rows = (self.emulated.buffer[y] for y in range(self.emulated.lines))
        return "\n".join("".join(row[x].data for x in range(self.emulated.columns)) for row in rows)

    def write(self, keys):
        """All in one burst, as a slow link delivers them."""
        os.write(self.master, keys if isinstance(keys, bytes) else keys.encode())

    def until(self, condition):
        try:
            return wait_for(lambda: self.screen and condition())
        except AssertionError:
            raise AssertionError(f"it never happened on\n{self.screen}") from None

    def sees(self, *texts):
        self.until(lambda: all(map(self.screen.__contains__, texts)))
