"""One-line parts that any screen can use: key hints, and a message that passes."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from rich.segment import Segment
from textual.screen import Screen
from textual.strip import Strip
from textual.timer import Timer

from zhiling_tui.base.errors import explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import printable
from zhiling_tui.ui.key_names import key_name
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.text.wrap import Row, cells, wrap
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.lines import Lines


def hints(pairs: Iterable[tuple[str, str]], width: int) -> Row:
    """`key what · key what`, as many as fit."""
    row: Row = []
    for key, what in pairs:
        more = [Segment(" · " if row else "", style("muted")), Segment(key)]
        more.append(Segment(f" {what}", style("muted")))
        if cells(row) + cells(more) <= width:
            row += more
    return row


def shown_bindings(screen: Screen[Any]) -> list[tuple[str, str]]:
    """The first key and the description of each binding that applies to the focus now."""
    keys: dict[str, str] = {}
    for _, binding, enabled, _ in screen.active_bindings.values():
        if enabled and binding.show and binding.description:
            keys.setdefault(binding.description, key_name(binding.key))
    return [(key, description) for description, key in keys.items()]


class Flash(Lines):
    """A one-line message that goes away by itself."""

    DEFAULT_CSS = "Flash { height: 1; padding: 0 2; display: none; }"

    _message = Segment("")
    _timer: Timer | None = None

    def show(self, text: str, role: str = "muted") -> None:
        if not self.is_attached:  # its screen closed while the work went on
            if role == "error":
                self.app.notify(printable(text), severity="error", markup=False)
            return
        if not text and not self.display:
            return
        if self._timer:
            self._timer.stop()
        self._message = Segment(printable(text), style(role))
        self.styles.height = min(4, len(wrap([self._message], self.screen.size.width - 4)))
        self.display = bool(text)
        self.redraw()
        if text:
            takes_reading = role in ("error", "warning") or self._message.cell_length > 100
            self._timer = self.set_timer(12 if takes_reading else 4, lambda: self.show(""))

    def rows(self, width: int, height: int) -> list[Strip]:
        return [Strip(row) for row in wrap([self._message], width)]

    def attempt(self, work: Awaitable[object]) -> None:
        """Run `work` beside the screen, and show the line that it returns or the error that it raises."""

        async def run() -> None:
            try:
                if isinstance(text := await work, str) and text:
                    self.show(text)
            except Exception as error:
                self.show(explain(error), "error")

        self.app.run_worker(run())


class Footer(Lines):
    """The row of key hints at the bottom of a screen.

    It shows the keys that apply now, then `more`, and always keeps room for the key that leaves.
    """

    DEFAULT_CSS = "Footer { height: 1; padding: 0 1; }"

    def __init__(self, more: Callable[[], list[tuple[str, str]]] = list) -> None:
        super().__init__()
        self._more = more

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())

    def rows(self, width: int, height: int) -> list[Strip]:
        always = hints([("esc", tr("back", "返回")), (key_for("help"), tr("help", "帮助"))], width)
        keys = hints([*shown_bindings(self.screen), *self._more()], width - cells(always) - 3)
        return [Strip([*keys, Segment(" · " if keys else "", style("muted")), *always])]
