"""The base of every pane that draws its own rows."""

import time

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from zhiling_tui.ui.internals import repaint_rows
from zhiling_tui.ui.theme import style

FRAME_SECONDS = 0.04
_RACING_SECONDS = 0.2  # nobody reads a page a frame
BLANK = Strip([], 0)


class Lines(Widget):
    """The base of widgets that draw their own rows and repaint only those that changed.

    A subclass gives `rows`, and calls `redraw` when they may have changed. Its size must come from CSS, not
    from its content: nothing here asks for a layout.
    """

    ALLOW_SELECT = False
    DEFAULT_CSS = "Lines { width: 1fr; height: 1fr; }"

    _shown: list[Strip] = []
    _shown_size = Size(0, 0)
    _base = Style.null()
    _next_frame_at = 0.0
    _turned_page = False
    _due_now = False
    _due_later = False

    def rows(self, width: int, height: int) -> list[Strip]:
        """What is on screen now, from the top. Fewer or shorter rows are cheaper than padded ones."""
        raise NotImplementedError

    def redraw(self, *, streaming: bool = False) -> None:
        """Repaint at once, or with `streaming` at the next frame. Calls in between cost nothing."""
        if self._due_now or (streaming and self._due_later) or not self._shown_size:
            return
        wait = self._next_frame_at - time.monotonic() if streaming else 0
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
        now = time.monotonic()
        before, self._shown = self._shown, self._fresh_rows(self._shown_size)
        changed = [y for y, (old, new) in enumerate(zip(before, self._shown, strict=True)) if old != new]
        racing, self._turned_page = self._turned_page, len(changed) > len(before) // 2
        self._next_frame_at = now + (_RACING_SECONDS if racing and self._turned_page else FRAME_SECONDS)
        if changed and self.is_attached:
            repaint_rows(self, changed, self.render_line)
