"""The terminal's title and bell, which tell of a waiting request while the user looks elsewhere."""

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.store import Summary


class Attention:
    """Sets the terminal's title and rings its bell when a session needs the user."""

    def __init__(self) -> None:
        self._title = ""
        self._known: set[str] | None = None  # requests that waited before the screen opened do not ring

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
