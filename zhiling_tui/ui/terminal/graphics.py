"""Finding out whether the terminal can show pixels, and how they get through tmux."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass

from zhiling_tui.base.child import child_process
from zhiling_tui.ui.terminal.attention import through_tmux
from zhiling_tui.ui.terminal.device import Device

KITTY_ID = 7391
_PROTOCOLS = ("kitty", "iterm", "sixel")
# Whether it has kitty's protocol, its name, its cell size, and last what every terminal answers.
_QUERIES = f"\x1b_Gi={KITTY_ID},s=1,v=1,a=q,t=d,f=24;AAAA\x1b\\", "\x1b[>q\x1b[16t\x1b[c"
_BY_NAME = {"kitty": "kitty|ghostty", "iterm": "iterm|wezterm|mintty", "sixel": "foot|mlterm|contour"}
_OF_TMUX = "#{client_termtype} #{client_termname}|#{client_termfeatures}|#{client_cell_width}|"
_OF_TMUX += "#{client_cell_height}|#{pane_left}|#{pane_top}|#{?#{==:#{status-position},top},#{status},off}"
_SMALL_CELL = 8, 16  # where it is unknown: a picture had better be too small than too large


@dataclass
class Graphics:
    """How this terminal takes pixels."""

    protocol: str
    cell: tuple[int, int]  # in pixels
    pane: tuple[int, int] | None = None  # where tmux has put this pane on the terminal

    def at(self, column: int, row: int, parts: list[str]) -> str:
        left, top = self.pane or (0, 0)
        move = f"\x1b7\x1b[{top + row + 1};{left + column + 1}H"
        # tmux moves the cursor between sequences, and kitty draws where it stands at the last.
        return "".join(map(self._passed, [*parts[:-1], f"{move}{parts[-1]}\x1b8"]))

    def erasing(self) -> str:
        """The others go with the text beneath them, which tmux does not know that it has to redraw."""
        if self.protocol == "kitty":
            return self._passed(f"\x1b_Ga=d,d=I,i={KITTY_ID},q=2\x1b\\")
        return ""

    def _passed(self, sequence: str) -> str:
        return through_tmux(sequence) if self.pane else sequence


@contextlib.asynccontextmanager
async def graphics_of(device: Device) -> AsyncIterator[Graphics | None]:
    """Asked afresh each time, since another terminal may have attached to tmux."""
    chosen = os.environ.get("ZHILING_PICTURES", "")
    if chosen == "text" or "STY" in os.environ:
        yield None
    elif "TMUX" not in os.environ:
        yield await _ask_terminal(device, chosen)
    elif not (found := await _ask_tmux(chosen)):
        yield None
    else:
        option = ("-p", "-t", os.environ.get("TMUX_PANE", ""), "allow-passthrough")
        is_off = (await _tmux("show-options", "-Av", *option)).strip() == "off"
        await _tmux("set-option", *option, "on") if is_off else None
        try:
            yield found
        finally:
            await device.drained()
            await _tmux("set-option", "-u", *option) if is_off else None
            await _tmux("refresh-client")


def _protocol(chosen: str, name: str, has_sixel: bool) -> str:
    named = (protocol for protocol, names in _BY_NAME.items() if re.search(names, name, re.IGNORECASE))
    return chosen if chosen in _PROTOCOLS else next(named, "sixel" if has_sixel else "")


async def _ask_terminal(device: Device, chosen: str) -> Graphics | None:
    term = os.environ.get("TERM", "")
    # tmux on the user's side of SSH would take the first query for a title.
    answers = await device.ask("".join(_QUERIES[term.startswith(("tmux", "screen")) :]))
    name = " ".join(re.findall(r"P>\|([^\x1b]*)", answers)) or " ".join(
        os.environ.get(variable, "") for variable in ("TERM", "TERM_PROGRAM", "LC_TERMINAL")
    )
    name += " kitty" * (f"{KITTY_ID};OK" in answers and "iterm" not in name.lower())
    protocol = _protocol(chosen, name, bool(re.search(r"\[\?[\d;]*;4[;c]", answers)))
    size = re.search(r"\[6;([1-9]\d{0,2});([1-9]\d{0,2})t", answers)
    cell = (int(size[2]), int(size[1])) if size else device.cell_size() or _SMALL_CELL
    return Graphics(protocol, cell) if protocol else None


async def _ask_tmux(chosen: str) -> Graphics | None:
    answer = await _tmux("display-message", "-p", "-t", os.environ.get("TMUX_PANE", ""), _OF_TMUX)
    if not (match := re.fullmatch(r"(.*)\|(.*)\|(\d*)\|(\d*)\|(\d+)\|(\d+)\|(\w+)\n", answer)):
        return None
    name, features, width, height, left, top, status = match.groups()
    cell = (int(width), int(height)) if int(width or 0) and int(height or 0) else _SMALL_CELL
    above = int(status) if status.isdecimal() else status == "on"
    protocol = _protocol(chosen, name, "sixel" in features)
    return Graphics(protocol, cell, (int(left), int(top) + above)) if protocol else None


async def _tmux(*arguments: str) -> str:
    with contextlib.suppress(OSError):  # or it is a timeout
        async with child_process("tmux", *arguments, env=os.environ) as child:
            return (await asyncio.wait_for(child.communicate(), 2))[0].decode(errors="replace")
    return ""
