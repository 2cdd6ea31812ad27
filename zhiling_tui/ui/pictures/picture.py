"""A picture that can be drawn at any size: a chart as its text preview, anything else as cells."""

import contextlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rich.segment import Segment
from textual.app import App

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.ui.text.wrap import Row, fit_row
from zhiling_tui.ui.theme import Palette, palette, style

if TYPE_CHECKING:
    from zhiling_tui.media.charts.preview import Preview
    from zhiling_tui.media.pixels import DecodedImage

_PIXELS = 512  # more than a terminal has cells across


class TerminalTraits(NamedTuple):
    """What drawing a picture needs to know of the terminal: its height and its colours."""

    height: int = 24
    colours: str | None = None


def terminal_of(app: App[Any]) -> TerminalTraits:
    return TerminalTraits(app.size.height, None if app.no_color else app.console.color_system)


class InlinePicture:
    """A picture that can be drawn in terminal cells at any size.

    `read` gives the file's bytes. Without it, the session's small copy is used.
    """

    def __init__(self, name: str, folder: Path, key: str, read: Callable[[], bytes] | None = None) -> None:
        self.name = one_line(name)
        self.loaded = False
        self.preview: Preview | None = None
        self.decoded: DecodedImage | None = None
        self.problem = ""
        self._folder, self._key, self._read = folder, key, read

    def load(self) -> None:
        """Call it from a thread."""
        if not self.loaded:
            try:
                self._load()
            except (Refusal, OSError) as error:
                self.problem = error.summary if isinstance(error, Refusal) else _gone()
            self.loaded = True

    def _load(self) -> None:
        from zhiling_tui.media.store import for_model, is_picture, preview_of

        self.preview = preview_of(self._folder, self._key)
        if self.preview:
            return
        from zhiling_tui.media.pixels import decode

        copy = for_model(self._folder, self._key)
        if self._read and (is_picture(data := self._read()) or not copy):
            self.decoded = decode(data, _PIXELS)
        elif copy:
            self.decoded = decode(copy[1], _PIXELS)
        else:
            self.problem = _gone()

    def full_size(self) -> "DecodedImage | None":
        """For a terminal that shows pixels. Call it from a thread."""
        from zhiling_tui.media.pixels import decode
        from zhiling_tui.media.store import LONGEST_SIDE, for_model, is_picture

        with contextlib.suppress(Refusal, OSError):
            if self._read and is_picture(data := self._read()):
                return decode(data, LONGEST_SIDE)
            if copy := for_model(self._folder, self._key):
                return decode(copy[1], LONGEST_SIDE)
        return None

    @property
    def caption(self) -> str:
        """A small copy's size says nothing about the file."""
        size = "{}×{}".format(*self.decoded.size) if self.decoded and self._read else ""
        return " · ".join(filter(None, (self.name, size)))

    def rows(self, width: int, height: int, colours: str | None) -> list[Row]:
        if width < 1 or height < 1:
            return []
        if not (self.loaded and (self.preview or self.decoded)):
            return [fit_row([Segment(self.problem or "…", style("muted"))], width)]
        return _rows(self, width, height, colours, palette())


def _gone() -> str:
    return tr("the picture is no longer stored", "图片已不存在")


@lru_cache(24)
def _rows(picture: InlinePicture, width: int, height: int, colours: str | None, theme: Palette) -> list[Row]:
    if picture.decoded:
        from zhiling_tui.ui.pictures.cells import as_cells

        return as_cells(picture.decoded.image, width, height, colours, theme.dark)
    from zhiling_tui.media.charts.preview import draw

    assert picture.preview
    rows = draw(picture.preview, width, height)
    return [[Segment(printable(text), style(role)) for text, role in row] for row in rows]
