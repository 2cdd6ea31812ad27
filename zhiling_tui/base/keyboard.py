"""Having the terminal pass on each key as it is, without echo."""

import contextlib
import termios
from typing import Any

_INPUT, _LOCAL, _CHARACTERS = 0, 3, 6
_before: list[Any] | None = None


def take_keyboard(*, signals: bool = False) -> None:
    """What was typed ahead stays to be read. With `signals`, ctrl+c and ctrl+z still act by themselves."""
    global _before
    with contextlib.suppress(termios.error):  # the terminal has gone
        _before, raw = _before or termios.tcgetattr(0), termios.tcgetattr(0)
        raw[_INPUT] &= ~(termios.IXON | termios.IXOFF | termios.ICRNL | termios.INLCR | termios.IGNCR)
        raw[_LOCAL] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | (0 if signals else termios.ISIG))
        raw[_CHARACTERS][termios.VMIN], raw[_CHARACTERS][termios.VTIME] = 1, 0
        termios.tcsetattr(0, termios.TCSANOW, raw)


def give_keyboard_back() -> None:
    global _before
    if _before:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, _before)
        _before = None
