"""The base of every pane that draws its own rows."""

import time
from os.path import commonprefix

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from zhiling_tui.ui.theme import style

FRAME_SECONDS = 0.05
BLANK = Strip([], 0)


class Lines(Widget):
    """A subclass gives `rows` and calls `redraw` when they may differ. Only what differs is repainted.

    Its size must come from CSS, not from its content: nothing here asks for a layout.
    """

    ALLOW_SELECT = False
    DEFAULT_CSS = "Lines { width: 1fr; height: 1fr; }"

    _shown: list[Strip] = []
    _shown_size = Size(0, 0)
    _base = Style.null()
    _painted_at = 0.0
    _due_now = False
    _due_later = False

    def rows(self, width: int, height: int) -> list[Strip]:
        """What is on screen now, from the top. Fewer or shorter rows are cheaper than padded ones."""
        raise NotImplementedError

    def redraw(self, *, streaming: bool = False) -> None:
        """Repaint at once, or with `streaming` at the next frame. Calls in between cost nothing."""
        if self._due_now or (streaming and self._due_later) or not self._shown_size:
            return
        wait = self._painted_at + FRAME_SECONDS - time.monotonic() if streaming else 0
        if wait > 0:
            self._due_later = True
            self.set_timer(wait, self._next_frame)
        else:
            self._due_now = True
            self.call_next(self._paint)

    def notify_style_update(self) -> None:
        """Textual calls this when the theme or the focus changes."""
        super().notify_style_update()
        self.redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        if (size := self.size) != self._shown_size:
            self._shown, self._shown_size = self._fresh_rows(size), size
        self._base = style("text")
        if (background := self.background_colors[1]).hex != "ansi_default":
            self._base += Style.from_color(bgcolor=background.rich_color)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        row = self._shown[y] if y < len(self._shown) else BLANK
        base = self._base
        styled = Strip([Segment(text, base + own) for text, own, _ in row], row.cell_length)
        return styled.adjust_cell_length(self._shown_size.width, base)

    def _fresh_rows(self, size: Size) -> list[Strip]:
        rows = self.rows(*size)[: size.height] if size else []
        return rows + [BLANK] * (size.height - len(rows))

    def _next_frame(self) -> None:
        self._due_later = False
        self._paint()

    def _paint(self) -> None:
        self._due_now = False
        self._painted_at = time.monotonic()
        before, self._shown = self._shown, self._fresh_rows(self._shown_size)
        width = self._shown_size.width
        regions = [
            Region(start, y, min(end, width) - start, 1)
            for y, (old, new) in enumerate(zip(before, self._shown, strict=True))
            if old is not new
            for start, end in [_difference(list(old), list(new))]
            if start < min(end, width)
        ]
        if regions:
            self.refresh(*regions)


def _difference(old: list[Segment], new: list[Segment]) -> tuple[int, int]:
    """The columns from the first cell that differs to the last."""
    old_end, new_end = Segment.get_line_length(old), Segment.get_line_length(new)
    end = max(old_end, new_end)
    while old_end == new_end and old and new and old[-1] == new[-1]:
        old.pop()
        end -= new.pop().cell_length
    start = 0
    for was, now in zip(old, new, strict=False):
        if was != now:
            if was.style == now.style:  # one cell back, in case a combining mark has joined the last letter
                start += max(0, cell_len(commonprefix([was.text, now.text])) - 1)  # noqa: RUF071
            break
        start += now.cell_length
    return start, end
