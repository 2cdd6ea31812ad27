"""All that reaches into Textual's private parts. It is why Textual's minor version is pinned."""

import asyncio
import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rich.console import COLOR_SYSTEMS, RenderableType
from textual import _wrap, events
from textual._compositor import ChopsUpdate, LayoutUpdate
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.dom import DOMNode
from textual.driver import Driver
from textual.geometry import Region
from textual.keys import Keys
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import TextArea

from zhiling_tui.ui.terminal.device import Device
from zhiling_tui.ui.terminal.input import Token
from zhiling_tui.ui.text.wrap import UNIT

_SETTLE_LIMIT_S = 1
_TEXTUALS_WORDS = _wrap.re_chunk


class _Words:
    """Where the prompt may wrap. Textual's own pattern knows only spaces."""

    def match(self, text: str, at: int) -> re.Match[str] | None:
        return re.compile(r"\S+\s*|\s+" if text.isascii() else f"{UNIT} *| +").match(text, at)


def _resolve(future: asyncio.Future[None]) -> None:
    """Textual takes a millisecond to inspect a built-in method, such as `set_result`, before each call."""
    future.set_result(None)


class _Driver(Driver):
    """Textual's own blocks when the terminal stops reading, and dies of a hang-up or an invalid byte."""

    def __init__(self, app: "OrderlyApp", **options: Any) -> None:
        super().__init__(app, **options)
        colours = None if app.no_color else COLOR_SYSTEMS[app.console.color_system or "standard"]
        self.device = Device(colours, app._take_token, self._resized, app.terminal_ended)
        self.device.mouse = app.mouse_on

    @property
    def can_suspend(self) -> bool:
        return True

    def write(self, data: str) -> None:
        self.device.write(data)

    def start_application_mode(self) -> None:
        self.device.take()

    def disable_input(self) -> None:
        pass

    def stop_application_mode(self) -> None:
        self.device.release()

    close = stop_application_mode

    def _resized(self) -> None:
        self._size = self.device.grid.width, self.device.grid.height
        self._app.post_message(events.Resize.from_dimensions(self._size, None))
        if self._app._screen_stack:
            self._app.screen.refresh()


class OrderlyApp(App[None], inherit_bindings=False, inherit_css=False):
    """A Textual app that handles keys strictly one at a time, and prints nothing when it crashes.

    On a slow link keys come in bursts. Textual would hand them all to whatever has the focus now, though the
    first of them may open a dialog that the others are meant for.
    """

    failure: Exception | None = None
    mouse_on = True

    def __init__(self) -> None:
        super().__init__(_Driver, ansi_color=True)
        self.keys: asyncio.Queue[events.Key | events.Paste | Token] = asyncio.Queue()
        self._parser = XTermParser()

    def terminal_ended(self) -> None:
        """The terminal has gone, or a signal asks the program to end."""
        raise NotImplementedError

    def got_invalid_bytes(self) -> None:
        raise NotImplementedError

    used_at = 0.0  # when the user last pressed a key or used the mouse

    def write_to_terminal(self, sequence: str) -> None:
        if self.device:
            self.device.write(sequence)

    def use_mouse(self, on: bool) -> None:
        self.mouse_on = on
        if self.device:
            self.device.use_mouse(on)

    def action_suspend_process(self) -> None:
        if self.device:
            self.device.suspend()

    @property
    def device(self) -> Device | None:
        return self._driver.device if isinstance(self._driver, _Driver) else None

    # Textual has no hook for where a text box may wrap, so its pattern is swapped while this app runs.

    def on_load(self) -> None:
        _wrap.re_chunk = _Words()  # type: ignore[assignment]

    def on_unmount(self) -> None:
        _wrap.re_chunk = _TEXTUALS_WORDS
        if hasattr(self, "_key_task"):
            self._key_task.cancel()

    # Keys

    def on_ready(self) -> None:
        self._key_task = asyncio.create_task(self._pass_keys_on())

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.Paste):
            self.used_at = time.monotonic()
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.keys.put_nowait(event)
        else:
            await super().on_event(event)

    def _take_token(self, token: Token) -> None:
        if token.kind == "invalid":
            self.call_later(self.got_invalid_bytes)
        elif token.kind == "key" and (mouse := self._parser.parse_mouse_code(token.text)):
            self.post_message(mouse.set_sender(self))
        else:
            self.keys.put_nowait(token)

    def _events_of(self, token: Token) -> Sequence[events.Event]:
        if token.kind == "paste" or (token.kind == "burst" and isinstance(self.focused, TextArea)):
            return [events.Paste(token.text)]
        try:
            sequences = token.text if token.kind == "burst" else [token.text]
            keys = (key for each in sequences for key in self._parser._sequence_to_key_events(each))
            is_csi = token.text.startswith("\x1b[")  # Textual reads an unknown one's number as a character
            return [key for key in keys if key.key != Keys.Ignore and not (is_csi and key.is_printable)]
        except (ValueError, OverflowError):  # a number in it is no character
            return []

    async def _pass_keys_on(self) -> None:
        await self._settle()
        while True:
            event = await self.keys.get()
            try:
                for each in self._events_of(event) if isinstance(event, Token) else [event]:
                    await super().on_event(each.set_sender(self))
                    await self._settle()
            except Exception as error:
                self._handle_exception(error)
            self.keys.task_done()

    async def _settle(self) -> None:
        """Twice up from the focus: for the key and its binding, then for the messages that they posted."""
        for _ in range(2):
            for node in (self.focused or self.screen).ancestors_with_self:
                reached = asyncio.get_running_loop().create_future()
                if node._task and node.call_later(_resolve, reached):
                    await asyncio.wait(
                        [reached, node._task], timeout=_SETTLE_LIMIT_S, return_when="FIRST_COMPLETED"
                    )
            if not self._screen_stack:
                return
            await self.screen._mounted_event.wait()

    # Frames

    def _display(self, screen: Screen[Any], update: RenderableType | None) -> None:
        """Textual would send whole rows of a pane, however little differs and however full the link is."""
        if (device := self.device) and self._running and not self._batch_count:
            if isinstance(update, LayoutUpdate):
                for y, strips in enumerate(update.strips):
                    device.grid.put(0, y, [segment for strip in strips for segment in strip])
            elif isinstance(update, ChopsUpdate):
                for y, left, right in update.spans:
                    for end, (x, strip) in zip(update.chop_ends[y], update.chops[y].items(), strict=False):
                        if strip is not None and x < right and end > left:
                            device.grid.put(x, y, strip)
            # Textual's own `cursor_position` goes stale when the box moves or rewraps under a still caret.
            if isinstance(screen.focused, TextArea):
                screen.focused._recompute_cursor_offset()  # type: ignore[no-untyped-call]
            caret = getattr(screen.focused, "cursor_screen_offset", self.cursor_position)
            device.cursor = screen.outer_size.clamp_offset(caret)
            device.show()
        self.post_display_hook()

    def _fatal_error(self) -> None:
        """Textual would print a traceback here, with every local variable and so with keys."""
        self.failure = self._exception
        self._close_messages_no_wait()


def rebind(classes: Iterable[type[DOMNode]], nodes: Iterable[DOMNode]) -> None:
    """After a change to BINDINGS. Textual's own keymap would also drop other bindings of the old key."""
    for each in classes:
        each._merged_bindings = each._merge_bindings()
    for node in nodes:
        node._bindings = node._merge_bindings()


def repaint_rows(widget: Widget, rows: list[int], render: Callable[[int], Strip]) -> None:
    """Straight to the terminal if nothing lies over them, which costs half as much as Textual's way."""
    app, screen, (x, top, width, _) = widget.app, widget.screen, widget.content_region
    device = app.device if isinstance(app, OrderlyApp) else None
    regions = [Region(0, y, width, 1) for y in rows]
    settled = screen is app.screen and not (app._batch_count or screen._layout_required or app._notifications)
    region, clip = screen._compositor.visible_widgets.get(widget, (None, None))
    if not (device and settled and region and clip and clip.contains_region(region)):
        widget.refresh(*regions)
        return
    widget._styles_cache.set_dirty(*(each.translate(widget.content_offset) for each in regions))
    for y in rows:
        device.grid.put(x, top + y, render(y))
    device.show()
