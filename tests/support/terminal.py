"""The installed program on a real pseudo-terminal, with its screen emulated."""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios

import pyte

from tests.support.driver import wait_for


class Terminal:
    def __init__(self, project, *arguments, size=(100, 30), **environment):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        self.output = b""
        self.emulated = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.emulated)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "zhiling_tui", *arguments],
            cwd=project,
            env=os.environ
            | {"TERM": "xterm-256color", "COLUMNS": str(size[0]), "LINES": str(size[1])}
            | environment,
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
        )
        os.close(slave)

    def __enter__(self):
        self.sees("f1 ")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def screen(self):
        while select.select([self.master], [], [], 0)[0]:
            data = os.read(self.master, 65536)
            self.output += data
            self._stream.feed(data)
        rows = (self.emulated.buffer[y] for y in range(self.emulated.lines))
        return "\n".join("".join(row[x].data for x in range(self.emulated.columns)) for row in rows)

    def write(self, keys):
        """All in one burst, as a slow link delivers them."""
        os.write(self.master, keys if isinstance(keys, bytes) else keys.encode())

    def sees(self, *texts):
        try:
            wait_for(lambda: all(text in self.screen for text in texts))
        except AssertionError:
            raise AssertionError(f"{texts} not in\n{self.screen}") from None
