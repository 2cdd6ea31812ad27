"""Owning the terminal: its modes, its signals, and reading and writing that never block."""

import asyncio
import contextlib
import fcntl
import os
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Iterable, Iterator

from rich.color import ColorSystem

from zhiling_tui.base.keyboard import give_keyboard_back, take_keyboard
from zhiling_tui.ui.terminal.grid import ScreenGrid
from zhiling_tui.ui.terminal.input import Input, Token
from zhiling_tui.ui.terminal.pacing import PATIENCE_S, Pacing

# Not the kitty keyboard protocol, which breaks Chinese input methods; nor reports of focus or of a mouse that
# only hovers, which would fill a slow link.
_MOUSE = "\x1b[?1000{0}\x1b[?1002{0}\x1b[?1006{0}"
_ENTER = "\x1b[?1049h\x1b[22;0t\x1b[?25l\x1b[?7l\x1b[?2004h"
_CLEAR = "\x1b[m\x1b[2J"  # also on leaving, since GNU screen has no second screen by default
_LEAVE = f"\x1b[?2026l{_CLEAR}\x1b[H{_MOUSE.format('l')}\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[23;0t\x1b[?1049l"
_PAUSE_S, _GIVE_UP_S = 0.025, 2.0
_WORTH_SYNC = 300  # characters; a smaller frame cannot tear
_FAREWELL_S = 2.0


class Device:
    """The terminal device: its modes, its signals, and reads and writes that never block.

    `on_token` gets what is typed, `on_size` each new size, and `on_end` a hang-up or a signal to end.
    """

    def __init__(
        self,
        colours: ColorSystem | None,
        on_token: Callable[[Token], None],
        on_size: Callable[[], None],
        on_end: Callable[[], None],
    ) -> None:
        self.grid = ScreenGrid(colours)
        self.cursor = 0, 0
        self.mouse = True
        self._on_token, self._on_size, self._on_end = on_token, on_size, on_end
        self._loop = asyncio.get_running_loop()
        self._out = _open_for_writing()
        self._input, self._pacing = Input(), Pacing()
        self._unsent = bytearray()
        self._extra = self._reports = ""
        self._reported = asyncio.Event()
        self._cursor_shown: tuple[int, int] | None = None
        self._silence: asyncio.TimerHandle | None = None
        self._patience: asyncio.TimerHandle | None = None
        self._held: contextlib.ExitStack | None = None
        self.grid.resize(*_size())
        self._loop.add_signal_handler(signal.SIGWINCH, self._resized)
        self._loop.add_signal_handler(signal.SIGCONT, self._resized)  # a shell has written over the screen
        for ending in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
            self._loop.add_signal_handler(ending, on_end)

    def take(self) -> None:
        self._held = held = contextlib.ExitStack()
        take_keyboard()
        held.callback(give_keyboard_back)
        held.enter_context(_guardian())
        held.enter_context(_no_stray_output())
        self._loop.add_signal_handler(signal.SIGTSTP, self.suspend)
        held.callback(self._loop.remove_signal_handler, signal.SIGTSTP)
        self._loop.add_reader(0, self._read)
        self._extra = _ENTER + _MOUSE.format("h" if self.mouse else "l") + self._extra
        self._resized()

    def release(self) -> None:
        """Leave the terminal as it was found. An answer still due would land in the shell's prompt."""
        held, self._held = self._held, None
        if held is None:
            return
        self._loop.remove_reader(0)
        self._loop.remove_writer(self._out)
        self._unsent += (self._extra + _LEAVE).encode()
        self._extra = ""
        deadline = time.monotonic() + _FAREWELL_S
        with held, contextlib.suppress(OSError):
            while (due := self._pacing.answers and self._pacing.waiting) or self._unsent:
                to_read = [0] if due else []
                to_write = [self._out] if self._unsent else []
                seconds_left = max(0, deadline - time.monotonic())
                readable, writable, _ = select.select(to_read, to_write, [], seconds_left)
                if writable:
                    del self._unsent[: os.write(self._out, self._unsent)]
                elif readable and (data := os.read(0, 4096)):
                    for _ in range(list(self._input.feed(data)).count(Token("answer"))):
                        self._pacing.answered(time.monotonic())
                else:
                    break
        self._pacing.forget()

    def suspend(self) -> None:
        """Where no shell could bring the process back, the system ignores the signal."""
        self.release()
        self._loop.remove_signal_handler(signal.SIGTERM)  # `kill %1` finds nothing to put back
        os.killpg(0, signal.SIGTSTP)
        self.take()
        self._loop.add_signal_handler(signal.SIGTERM, self._on_end)

    def use_mouse(self, on: bool) -> None:
        if on != self.mouse:
            self.mouse = on
            self.write(_MOUSE.format("h" if on else "l") if self._held else "")

    def write(self, sequence: str) -> None:
        """Something that draws nothing, such as a title."""
        self._extra += sequence
        self.show()

    async def ask(self, queries: str) -> str:
        """The terminal's answers. The last query must be for its attributes, which all terminals give."""
        self._reports = ""
        self._reported.clear()
        self.repaint(queries)  # one that does not know a query may print it
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._reported.wait(), _GIVE_UP_S)
        return self._reports

    def cell_size(self) -> tuple[int, int] | None:
        """In pixels, where the terminal has told the kernel."""
        rows, columns, width, height = struct.unpack("4H", fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))
        return (width // columns, height // rows) if 0 < columns < width and 0 < rows < height else None

    def repaint(self, before: str = "", over: str = "") -> None:
        """Draw the whole screen afresh. `over` goes on top of it, and must lie where nothing changes."""
        self.grid.cleared()
        self._cursor_shown = None
        self.write(before + _CLEAR + self.grid.changes(self.grid.stale) + over)

    async def drained(self) -> None:
        """Until the terminal has read what was written, or seems gone."""
        self._reported.clear()
        self.write("\x1b[c")
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._reported.wait(), _GIVE_UP_S)

    def show(self) -> None:
        """Send what has changed. While the link is full, that is only the cursor's row, where keys echo."""
        if self._held is None or self._unsent:
            return
        frame = self.grid.changes([self.cursor[1]])
        if self._pacing.open:
            frame += self.grid.changes(self.grid.stale)
        elif self._patience is None:
            self._patience = self._loop.call_later(PATIENCE_S, self._stop_waiting)
        if frame or self.cursor != self._cursor_shown:  # input methods open their window at the real cursor
            frame += f"\x1b[{self.cursor[1] + 1};{self.cursor[0] + 1}H"
        if len(frame) > _WORTH_SYNC:
            frame = f"\x1b[?2026h{frame}\x1b[?2026l"
        data, self._extra, self._cursor_shown = (
            (self._extra + frame).encode(errors="replace"),
            "",
            self.cursor,
        )
        if data:
            self._unsent += data + self._pacing.sending(len(data), time.monotonic()).encode()
            self._send()

    def _send(self) -> None:
        try:
            del self._unsent[: os.write(self._out, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # the terminal is gone, which reading finds out too
        if self._unsent:
            self._loop.add_writer(self._out, self._send)
        elif self._loop.remove_writer(self._out):
            self.show()

    def _stop_waiting(self) -> None:
        self._patience = None
        self._pacing.forget()
        self.show()

    def _resized(self) -> None:
        if self._held:
            take_keyboard()
            before = self.grid.width, self.grid.height
            self.grid.resize(*_size())
            self._extra, self._cursor_shown = self._extra.removesuffix(_CLEAR) + _CLEAR, None
            if before == (self.grid.width, self.grid.height):
                self.show()
            self._on_size()

    def _read(self) -> None:
        try:
            data = os.read(0, 1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._loop.remove_reader(0)
            self._on_end()
            return
        if self._silence:
            self._silence.cancel()
        self._silence = self._loop.call_later(_PAUSE_S, self._paused)
        self._deliver(self._input.feed(data))

    def _paused(self) -> None:
        if self._held and not select.select([0], [], [], 0)[0]:  # else it was this process that paused
            self._deliver(self._input.pause())
            self._silence = self._loop.call_later(_GIVE_UP_S, lambda: self._deliver(self._input.give_up()))

    def _deliver(self, tokens: Iterable[Token]) -> None:
        for token in tokens:
            if token.kind == "report":
                self._reports = self._reports[-1000:] + token.text
                if token.text.startswith("\x1b[?"):
                    self._reported.set()
                continue
            if token.kind != "answer":
                self._on_token(token)
                continue
            self._pacing.answered(time.monotonic())
            if self._patience:
                self._patience.cancel()
                self._patience = None
                self.show()


def _size() -> tuple[int, int]:
    """Not from COLUMNS and LINES, which go stale."""
    with contextlib.suppress(OSError):
        if all(size := os.get_terminal_size(0)):
            return size.columns, size.lines
    return 80, 24


def _open_for_writing() -> int:
    """Opened afresh, since making standard output non-blocking would do so for the shell too."""
    for name in (os.ttyname(1), "/dev/tty"):
        with contextlib.suppress(OSError):
            return os.open(name, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
    return 1


@contextlib.contextmanager
def _no_stray_output() -> Iterator[None]:
    """C libraries, such as the TIFF decoder, would print their complaints over the screen."""
    with open(os.dup(2), "wb") as real, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(real.fileno(), 2)


@contextlib.contextmanager
def _guardian() -> Iterator[None]:
    """A shell that puts the screen back if this process is killed outright. The user's own mends the echo."""
    command = ["/bin/sh", "-c", 'read line || printf %s "$0"', _LEAVE]
    guardian = subprocess.Popen(command, stdin=subprocess.PIPE, env={}, cwd="/", start_new_session=True)
    try:
        yield
    finally:
        guardian.communicate(b"\n")
