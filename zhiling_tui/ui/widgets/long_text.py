"""A dialog for text of several lines."""

from typing import Any

from textual import events
from textual.app import App, ComposeResult
from textual.widgets import TextArea

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import printable
from zhiling_tui.ui.keymap import key_for, keys_of
from zhiling_tui.ui.widgets.dialogs import Dialog, plain


class _Box(TextArea):
    """A text box with the prompt's keys for sending and for a new line."""

    async def _on_key(self, event: events.Key) -> None:
        if event.key in keys_of("prompt.newline"):
            self.insert("\n")
        elif event.key in keys_of("prompt.send"):
            self.screen.dismiss(self.text.strip())
        else:
            return
        event.stop()
        event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.insert(printable(event.text.replace("\r\n", "\n").replace("\r", "\n")))


class _LinesEntry(Dialog[str]):
    DEFAULT_CSS = """
    _LinesEntry _Box, _LinesEntry _Box:focus {
        border: none; height: 5; padding: 0 1; background: $surface; scrollbar-size: 0 0;
    }
    _LinesEntry .text-area--placeholder { color: $muted; }
    """

    def __init__(self, title: str, value: str, placeholder: str) -> None:
        super().__init__(title)
        self._box = _Box(printable(value), highlight_cursor_line=False, placeholder=plain(placeholder))
        self._box.cursor_blink = False

    def keys(self) -> str:
        send, newline = key_for("prompt.send"), key_for("prompt.newline")
        return tr(
            f"{send} confirm · {newline} new line · esc cancel", f"{send} 确定 · {newline} 换行 · esc 取消"
        )

    def body(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self._box.move_cursor(self._box.document.end)


async def ask_lines(app: App[Any], title: str, value: str, placeholder: str) -> str | None:
    return await app.push_screen_wait(_LinesEntry(title, value, placeholder))
