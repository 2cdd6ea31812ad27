"""The terminal's title, bell and notifications, which reach a user who looks elsewhere."""

import os

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.store import Summary

AWAY_S = 10  # with no key pressed. Not every terminal, nor tmux by default, reports its focus


class Attention:
    """Sets the terminal's title and rings its bell when a session needs the user."""

    def __init__(self) -> None:
        self._title = ""
        self._known: set[str] | None = None  # requests that waited before the screen opened do not ring
        self._running: set[str] = set()

    def news(self, sessions: list[Summary]) -> str:
        """What to say of a session that has stopped running since the last look, if one has."""
        stopped = [each for each in sessions if each.id in self._running and each.state != "running"]
        self._running = {each.id for each in sessions if each.state == "running"}
        if not stopped:
            return ""
        waits = stopped[0].state == "waiting"
        what = tr("needs your answer", "等你答复") if waits else tr("has finished", "本轮已结束")
        return f"{what}: {one_line(stopped[0].title, 60)}"

    def signals(self, open_title: str, waiting: list[Summary], bell: bool) -> str:
        """What to write to the terminal: nothing, unless something changed."""
        title = one_line(waiting[0].title if waiting else open_title, 60)
        if waiting:
            more = f" (+{len(waiting) - 1})" if waiting[1:] else ""
            title = tr(f"? Waiting: {title}{more}", f"? 待答复：{title}{more}")
        requests = {id for summary in waiting for id in summary.requests}
        rings = bell and self._known is not None and not requests <= self._known
        sequence = "" if title == self._title else f"\x1b]2;{title} - {tr('Zhiling', '智灵')}\x07"
        self._title, self._known = title, requests | (self._known or set())
        return f"{sequence}\a" if rings else sequence


def notification(text: str) -> str:
    """The sequence for this terminal. Over SSH, `TERM` is all that tells which it is."""
    name, term = tr("Zhiling", "智灵"), os.environ.get("TERM", "")
    if "kitty" in term:
        sequence = f"\x1b]99;;{name} {text}\x07"
    elif term.startswith(("foot", "rxvt")) or "VTE_VERSION" in os.environ:
        sequence = f"\x1b]777;notify;{name};{text.replace(';', ',')}\x07"
    else:
        sequence = f"\x1b]9;{name} {text}\x07"
    # tmux passes it on only with `allow-passthrough`, but marks the window for a bell in any case.
    return f"{through_tmux(sequence)}\a" if "TMUX" in os.environ else sequence


def through_tmux(sequence: str) -> str:
    return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"
