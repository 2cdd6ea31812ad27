"""Small questions over the screen. Await them from a worker, such as `Flash.attempt` makes."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rich.cells import cell_len
from rich.segment import Segment
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.events import Key
from textual.screen import ModalScreen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input, Static

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.ui.text.wrap import Row, wrap
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.listing import Listing, spread

T = TypeVar("T")
Preview = Callable[[T], object] | None  # is told the value under the cursor
_WIDTH = 96
_STEPS = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10}
_FILTER_FROM = 8  # a list this long gets a search line


def plain(text: str) -> Content:
    """Text for a Textual label or title, which would otherwise be read as markup."""
    return Content(printable(text))


def set_title(widget: Widget, text: str) -> None:
    """Only if it differs, since a new title repaints the whole widget."""
    if widget.border_title != plain(text).markup:
        widget.border_title = plain(text)


@dataclass(frozen=True)
class Choice(Generic[T]):
    """One option in a dialog's list."""

    value: T
    title: str
    detail: str = ""
    hint: str = ""  # at the right edge, such as a key
    role: str = "text"


class Dialog(ModalScreen[T | None]):
    """The base of modal dialogs. It closes with a value, or with None if it is cancelled."""

    BINDINGS = [Binding("escape", "dismiss", show=False)]
    DEFAULT_CSS = """
    Dialog { align: center middle; background: transparent; }
    Dialog > Vertical {
        width: 96; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
        background: $background; border: round $accent;
        border-title-style: bold; border-subtitle-color: $muted;
    }
    Dialog Input > .input--placeholder, Dialog Input:ansi > .input--placeholder { color: $muted; }
    Dialog .more { color: $muted; }
    Dialog .message { margin: 1 0; max-height: 12; }
    Dialog Input, Dialog Input:focus {
        border: none; height: 1; padding: 0 1; margin-bottom: 1; background: $surface;
    }
    """

    def __init__(self, title: str, message: str = "") -> None:
        super().__init__()
        self._heading, self._message = title, message

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def keys(self) -> str:
        return tr("enter confirm · esc cancel", "enter 确定 · esc 取消")

    def compose(self) -> ComposeResult:
        with Vertical() as frame:
            frame.border_title, frame.border_subtitle = plain(self._heading), plain(self.keys())
            if self._message:
                rows = wrap([Segment(printable(self._message))], min(_WIDTH, self.app.size.width) - 4)
                yield Static(plain("\n".join(Strip(row).text for row in rows)), classes="message")
            yield from self.body()


def _input(value: str = "", placeholder: str = "", secret: bool = False) -> Input:
    field = Input(value, placeholder=placeholder, password=secret)
    field.cursor_blink = False
    return field


class _Choices(Listing[Choice[T]], can_focus=False):
    always_show_cursor = True

    def __init__(
        self, choices: Sequence[Choice[T]], on_choose: Callable[[T], object], preview: Preview[T]
    ) -> None:
        super().__init__()
        self._on_choose, self._preview = on_choose, preview
        self._column = max((cell_len(one_line(choice.title)) for choice in choices), default=0) + 2
        self.styles.height = max(1, len(choices))

    def show(self, items: Sequence[Choice[T]], cursor: int | None = None) -> None:
        super().show(items, cursor)
        if self._preview and self.current:
            self._preview(self.current.value)

    def when_empty(self) -> str:
        return tr("Nothing matches.", "没有匹配项。")

    def draw(self, item: Choice[T], width: int) -> list[Row]:
        title = one_line(item.title)
        gap = " " * (self._column - cell_len(title)) if item.detail else ""
        left = [Segment(f" {title}{gap}", style(item.role)), Segment(one_line(item.detail), style("muted"))]
        return [spread(left, [Segment(f"{item.hint} ", style("accent"))], width)]

    def choose(self, item: Choice[T]) -> None:
        self._on_choose(item.value)


class _Picker(Dialog[T]):
    def __init__(
        self, title: str, message: str, choices: Sequence[Choice[T]], start: int, preview: Preview[T]
    ) -> None:
        super().__init__(title, message)
        self._choices = choices
        self._list = _Choices(choices, self.dismiss, preview)
        self._list.show(choices, start)

    def body(self) -> ComposeResult:
        if len(self._choices) >= _FILTER_FROM:
            yield _input(placeholder=tr("type to filter", "输入以筛选"))
        self._list.styles.max_height = rows = max(3, self.app.size.height - (9 if self._message else 5))
        yield self._list
        if len(self._choices) > rows:
            yield Static(plain(tr(" ↓ more", " ↓ 更多")), classes="more")

    def on_input_changed(self, event: Input.Changed) -> None:
        words = event.value.lower().split() or [""]
        found = [
            c for c in self._choices if all(w in f"{c.title} {c.detail} {c.hint}".lower() for w in words)
        ]
        self._list.show(sorted(found, key=lambda choice: words[0] not in choice.title.lower()), 0)

    def on_key(self, event: Key) -> None:
        if event.key in _STEPS:
            self._list.action_move(_STEPS[event.key])
        elif event.key == "enter" and self.is_active:
            event.stop()  # or it would go on to whatever opens next
            self._list.action_choose()


class _TextEntry(Dialog[str]):
    def __init__(self, title: str, message: str, field: Input) -> None:
        super().__init__(title, message)
        self._field = field

    def body(self) -> ComposeResult:
        yield self._field

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())


class _DraftedEntry(Dialog[str]):
    """A line that must not be empty. A draft arrives in it later, unless the user has begun to type."""

    def __init__(self, title: str, message: str, draft: Callable[[], Awaitable[str]]) -> None:
        super().__init__(title, message)
        self._draft = draft
        self._field = _input(placeholder=tr("drafting… or type your own", "正在起草……也可以直接输入"))

    def body(self) -> ComposeResult:
        yield self._field

    def on_mount(self) -> None:
        self.run_worker(self._fill())

    async def _fill(self) -> None:
        with contextlib.suppress(UserError):
            text = await self._draft()
            if not self._field.value:
                self._field.insert_text_at_cursor(text)
        self._field.placeholder = ""

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if text := event.value.strip():
            self.dismiss(text)


async def pick(
    app: App[Any],
    title: str,
    choices: Sequence[Choice[T]],
    message: str = "",
    start: int = 0,
    preview: Preview[T] = None,
) -> T | None:
    return await app.push_screen_wait(_Picker(title, message, choices, start, preview))


async def confirm(app: App[Any], title: str, message: str, verb: str, *, careful: bool = False) -> bool:
    """With `careful`, a stray Enter cancels."""
    choices = [Choice(True, verb), Choice(False, tr("Cancel", "取消"))]
    return bool(await pick(app, title, choices, message, start=careful))


async def ask_filter(app: App[Any], title: str, current: str) -> str:
    text = await ask_text(app, title, "", current, tr("empty shows all", "留空则显示全部"))
    return current if text is None else text


async def ask_text(
    app: App[Any], title: str, message: str = "", value: str = "", placeholder: str = "", secret: bool = False
) -> str | None:
    return await app.push_screen_wait(_TextEntry(title, message, _input(value, placeholder, secret)))


async def ask_text_with_draft(
    app: App[Any], title: str, message: str, draft: Callable[[], Awaitable[str]]
) -> str | None:
    return await app.push_screen_wait(_DraftedEntry(title, message, draft))
