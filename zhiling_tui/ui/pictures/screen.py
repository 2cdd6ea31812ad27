"""One picture on the whole screen."""

import asyncio
from typing import Any

from rich.segment import Segment
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.strip import Strip

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.ui.pictures.picture import InlinePicture, terminal_of
from zhiling_tui.ui.text.wrap import cells, fit_row
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.bars import Footer
from zhiling_tui.ui.widgets.lines import BLANK, Lines


class _Canvas(Lines):
    DEFAULT_CSS = "_Canvas { padding: 0 1; }"

    def __init__(self, pictures: list[InlinePicture], index: int) -> None:
        super().__init__()
        self.pictures, self.index = pictures, index

    def rows(self, width: int, height: int) -> list[Strip]:
        picture, count = self.pictures[self.index], len(self.pictures)
        place = f"{self.index + 1}/{count}  " if count > 1 else ""
        rows = [
            *picture.rows(width, height - 1, terminal_of(self.app).colours),
            fit_row([Segment(place, style("muted")), Segment(picture.caption)], width),
        ]
        centred = [Strip([Segment(" " * ((width - cells(row)) // 2)), *row]) for row in rows]
        return [BLANK] * ((height - len(rows)) // 2) + centred


class PictureScreen(Screen[None], inherit_bindings=False):
    """The screen that shows one picture at full size, with keys to step through the others."""

    BINDINGS = [
        Binding("left,k,up", "move(-1)", tr("previous", "上一张"), id="picture.previous"),
        Binding("right,j,down", "move(1)", tr("next", "下一张"), id="picture.next"),
        Binding("escape,q,o,enter,space", "dismiss", tr("back", "返回"), False, id="picture.close"),
    ]

    def __init__(self, pictures: list[InlinePicture], index: int = -1) -> None:
        super().__init__()
        self._canvas = _Canvas(pictures, index % len(pictures))

    def compose(self) -> ComposeResult:
        yield self._canvas
        yield Footer()

    async def on_mount(self) -> None:
        await self.action_move(0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "move" or len(self._canvas.pictures) > 1

    async def action_move(self, step: int) -> None:
        canvas = self._canvas
        index = (canvas.index + step) % len(canvas.pictures)
        await asyncio.to_thread(canvas.pictures[index].load)
        canvas.index = index
        canvas.redraw()


def enlarge_latest(app: App[Any], pictures: list[InlinePicture]) -> None:
    if not pictures:
        raise UserError(tr("This chat has no picture yet.", "当前对话中还没有图片。"))
    app.push_screen(PictureScreen(pictures))
