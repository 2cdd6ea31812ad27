"""A terminal for a command that another process runs. It never gets control of the user's own."""

import asyncio
import contextlib
import os
import select
import signal
import termios
import tty
from collections.abc import Iterator

_INPUT, _OUTPUT, _ERRORS = 0, 1, 2
_LOCAL_MODES, _CHARACTERS = 3, 6  # places in a terminal's attributes
_CHUNK, _MOST_LEFT_OVER = 4096, 256  # bytes, and chunks


@contextlib.contextmanager
def command_streams() -> Iterator[list[int]]:
    """A command's input, output, errors and controlling terminal, which the running event loop serves.

    At a keyboard and a screen, all goes through the new terminal. Otherwise the command gets this process's
    own streams, and the terminal only carries Ctrl-C to it.
    """
    loop = asyncio.get_running_loop()
    master, terminal = os.openpty()
    os.set_blocking(master, False)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, master)
        cleanup.callback(os.close, terminal)
        if is_relayed := _is_in_foreground(_INPUT) and os.isatty(_OUTPUT):
            _relay_keys(master, terminal, cleanup)
        else:
            _make_deaf(terminal)
        shown_on = _OUTPUT if is_relayed else _ERRORS

        def show_the_rest() -> None:
            for _ in range(_MOST_LEFT_OVER):
                if not _show(master, shown_on):
                    break

        cleanup.callback(show_the_rest)
        loop.add_reader(master, _show, master, shown_on)
        cleanup.callback(loop.remove_reader, master)

        def interrupt() -> None:
            loop.remove_signal_handler(signal.SIGINT)  # a second one ends this process, and so the command
            os.write(master, termios.tcgetattr(terminal)[_CHARACTERS][termios.VINTR])

        def terminate() -> None:
            cleanup.close()  # or the user's terminal would stay raw
            signal.raise_signal(signal.SIGTERM)

        for number, handler in ((signal.SIGINT, interrupt), (signal.SIGTERM, terminate)):
            loop.add_signal_handler(number, handler)
            cleanup.callback(loop.remove_signal_handler, number)
        own = [_INPUT, _OUTPUT, _ERRORS]
        yield [terminal if is_relayed and os.isatty(stream) else stream for stream in own] + [terminal]


def _is_in_foreground(stream: int) -> bool:
    try:
        return os.tcgetpgrp(stream) == os.getpgrp()
    except OSError:
        return False


def _make_deaf(terminal: int) -> None:
    """Nobody types here, so a prompt for a password must find the end of input, and not wait."""
    attributes = termios.tcgetattr(terminal)
    attributes[_LOCAL_MODES] &= ~(termios.ICANON | termios.ECHO)
    attributes[_CHARACTERS][termios.VMIN] = attributes[_CHARACTERS][termios.VTIME] = 0
    termios.tcsetattr(terminal, termios.TCSANOW, attributes)


def _relay_keys(master: int, terminal: int, cleanup: contextlib.ExitStack) -> None:
    loop, attributes, typed = asyncio.get_running_loop(), termios.tcgetattr(_INPUT), bytearray()

    def match_size() -> None:
        termios.tcsetwinsize(master, termios.tcgetwinsize(_OUTPUT))

    def read() -> None:
        keys = b""
        with contextlib.suppress(OSError):
            keys = os.read(_INPUT, _CHUNK)
        if keys:
            typed.extend(keys)
            loop.add_writer(master, write)
        else:
            loop.remove_reader(_INPUT)

    def write() -> None:
        """A long paste waits here until the command reads it."""
        with contextlib.suppress(BlockingIOError):
            del typed[: os.write(master, typed)]
        if not typed:
            loop.remove_writer(master)

    def restore() -> None:
        with contextlib.suppress(termios.error):  # it may have hung up
            termios.tcsetattr(_INPUT, termios.TCSADRAIN, attributes)

    termios.tcsetattr(terminal, termios.TCSANOW, attributes)
    match_size()
    loop.add_signal_handler(signal.SIGWINCH, match_size)
    cleanup.callback(loop.remove_signal_handler, signal.SIGWINCH)
    tty.setraw(_INPUT, termios.TCSANOW)
    cleanup.callback(restore)
    loop.add_reader(_INPUT, read)
    cleanup.callback(loop.remove_reader, _INPUT)
    cleanup.callback(loop.remove_writer, master)


def _show(master: int, stream: int) -> bool:
    """Whether there was anything to show."""
    try:
        data = os.read(master, _CHUNK)
        while data:
            select.select([], [stream], [])
            data = data[os.write(stream, data) :]
    except OSError:
        return False
    return True
