"""A dialog that shows a command's output from its end."""

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.strip import Strip

from zhiling_tui.base.text import printable
from zhiling_tui.ui.text.wrap import wrap
from zhiling_tui.ui.widgets.dialogs import Dialog, plain, set_title
from zhiling_tui.ui.widgets.lines import Lines


class _OutputPane(Lines):
    """A command's output, shown from its end."""

    text = ""
    rows_below = 0

    def rows(self, width: int, height: int) -> list[Strip]:
        lines = self.text.expandtabs().split("\n")
        rows = [row for line in lines for row in wrap([Segment(printable(line))], width) or [[]]]
        self.rows_below = max(0, min(self.rows_below, len(rows) - height))
        return [Strip(row) for row in rows[: len(rows) - self.rows_below][-height:]]


class OutputDialog(Dialog[None]):
    """The base of dialogs that follow a job's output. A subclass gives `action_stop`."""

    DEFAULT_CSS = "OutputDialog > Vertical { width: 120; height: 80%; }"
    BINDINGS = [
        Binding("s", "stop", show=False),
        Binding("enter,q", "dismiss", show=False),
        Binding("up,k", "scroll(1)", show=False),
        Binding("down,j", "scroll(-1)", show=False),
        Binding("pageup", "scroll(15)", show=False),
        Binding("pagedown", "scroll(-15)", show=False),
    ]

    def __init__(self) -> None:
        super().__init__("")
        self._pane = _OutputPane()

    def body(self) -> ComposeResult:
        yield self._pane

    def show(self, title: str, text: str) -> None:
        frame = self.query_one(Vertical)
        set_title(frame, title)
        frame.border_subtitle, self._pane.text = plain(self.keys()), text
        self._pane.redraw(streaming=True)

    def action_scroll(self, rows: int) -> None:
        self._pane.rows_below += rows
        self._pane.redraw()
