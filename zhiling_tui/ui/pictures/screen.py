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
from zhiling_tui.ui.internals import OrderlyApp
from zhiling_tui.ui.pictures.picture import InlinePicture, terminal_of
from zhiling_tui.ui.terminal.device import Device
from zhiling_tui.ui.terminal.graphics import Graphics, graphics_of
from zhiling_tui.ui.text.wrap import cells, fit_row
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.bars import Footer
from zhiling_tui.ui.widgets.lines import BLANK, FRAME_SECONDS, Lines


class _Canvas(Lines):
    DEFAULT_CSS = "_Canvas { padding: 0 1; }"

    def __init__(self, pictures: list[InlinePicture], index: int) -> None:
        super().__init__()
        self.pictures, self.index = pictures, index
        self.has_pixels = False  # they lie over it, so it stays empty

    def rows(self, width: int, height: int) -> list[Strip]:
        picture, count = self.pictures[self.index], len(self.pictures)
        place = f"{self.index + 1}/{count}  " if count > 1 else ""
        rows = [
            *(
                [[]] * (height - 1)
                if self.has_pixels
                else picture.rows(width, height - 1, terminal_of(self.app).colours)
            ),
            fit_row([Segment(place, style("muted")), Segment(picture.caption)], width),
        ]
        centred = [Strip([Segment(" " * ((width - cells(row)) // 2)), *row]) for row in rows]
        return [BLANK] * ((height - len(rows)) // 2) + centred


class PictureScreen(Screen[None], inherit_bindings=False):
    """The screen that shows one picture at full size, with keys to step through the others."""

    BINDINGS = [
        Binding("left,k,up", "move(-1)", tr("previous", "上一张"), id="picture.previous"),
        Binding("right,j,down", "move(1)", tr("next", "下一张"), id="picture.next"),
        Binding("t", "toggle_text", tr("text or pixels", "文字或图像"), id="picture.text"),
        Binding("escape,q,o,enter,space", "dismiss", tr("back", "返回"), False, id="picture.close"),
    ]

    def __init__(self, pictures: list[InlinePicture], index: int = -1) -> None:
        super().__init__()
        self._canvas = _Canvas(pictures, index % len(pictures))
        self._graphics: Graphics | None = None
        self._as_text = False
        self._outdated = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self._canvas
        yield Footer()

    async def on_mount(self) -> None:
        await self.action_move(0)
        if isinstance(self.app, OrderlyApp) and self.app.device:
            self.run_worker(self._show_pixels(self.app.device))

    async def _show_pixels(self, device: Device) -> None:
        from zhiling_tui.ui.pictures.protocols import placed

        async with graphics_of(device) as graphics:
            self._graphics, canvas = graphics, self._canvas
            self.query_one(Footer).redraw()
            try:
                while graphics and await self._outdated.wait():
                    self._outdated.clear()
                    picture, (width, height) = canvas.pictures[canvas.index], canvas.outer_size
                    decoded = (
                        None
                        if self._as_text or not self.is_active
                        else await asyncio.to_thread(picture.full_size)
                    )
                    over = (
                        await asyncio.to_thread(placed, decoded.image, graphics, width, height - 1)
                        if decoded
                        else ""
                    )
                    canvas.has_pixels = bool(over)
                    canvas.redraw()
                    await asyncio.sleep(2 * FRAME_SECONDS)  # for that to reach the grid
                    if not self._outdated.is_set():
                        device.repaint(graphics.erasing(), over)
            finally:
                if graphics:
                    device.repaint(graphics.erasing())

    def on_resize(self) -> None:
        self._outdated.set()

    on_screen_suspend = on_screen_resume = on_resize  # help may open over it

    def action_toggle_text(self) -> None:
        self._as_text = not self._as_text
        self._outdated.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "toggle_text":
            return self._graphics is not None
        return action != "move" or len(self._canvas.pictures) > 1

    async def action_move(self, step: int) -> None:
        canvas = self._canvas
        index = (canvas.index + step) % len(canvas.pictures)
        await asyncio.to_thread(canvas.pictures[index].load)
        canvas.index = index
        canvas.redraw()
        self._outdated.set()


def enlarge_latest(app: App[Any], pictures: list[InlinePicture]) -> None:
    if not pictures:
        raise UserError(tr("This chat has no picture yet.", "当前对话中还没有图片。"))
    app.push_screen(PictureScreen(pictures))
