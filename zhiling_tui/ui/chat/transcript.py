"""The chat pane's widget: its keys, its mouse and its gutter."""

import asyncio
from itertools import takewhile
from textwrap import dedent

from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.strip import Strip

from zhiling_tui.base.language import tr
from zhiling_tui.sessions.events import Asked, Event, Reasoning, Text, ToolStarted, TurnEnded, UserMessage
from zhiling_tui.ui.chat.entries import Shown
from zhiling_tui.ui.chat.history import History
from zhiling_tui.ui.chat.view import Place, View
from zhiling_tui.ui.chat.welcome import welcome
from zhiling_tui.ui.pictures.picture import InlinePicture, terminal_of
from zhiling_tui.ui.pictures.screen import PictureScreen
from zhiling_tui.ui.text.markdown import CONTINUED
from zhiling_tui.ui.text.wrap import fit_row
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.lines import Lines

_WIDEST = 120  # longer lines are hard to read
_WHEEL_ROWS = 3
_NO_CURSOR = Segment(" ")


class Transcript(Lines, can_focus=True):
    """The chat pane, which scrolls through a session's entries and can unfold and copy them."""

    BINDINGS = [
        Binding("up,k", "move(-1)", tr("previous", "上一段"), show=False, id="chat.previous"),
        Binding("down,j", "move(1)", tr("next", "下一段"), show=False, id="chat.next"),
        Binding("space,enter", "unfold", tr("unfold", "展开"), id="chat.unfold"),
        Binding("o", "enlarge", tr("enlarge the picture", "放大图片"), show=False, id="chat.enlarge"),
        Binding("y", "copy", tr("copy", "复制"), id="chat.copy"),
        Binding("v", "select", tr("select lines", "选择多行"), id="chat.select"),
        Binding("escape", "deselect", tr("cancel", "取消"), id="chat.deselect"),
        Binding("pageup", "page(-1)", tr("page up", "上一页"), show=False, id="chat.page_up"),
        Binding("pagedown", "page(1)", tr("page down", "下一页"), show=False, id="chat.page_down"),
        Binding("home,g", "start", tr("start", "开头"), show=False, id="chat.start"),
        Binding("end,G", "end", tr("end", "末尾"), show=False, id="chat.end"),
    ]

    class Copy(Message):
        """Posted to put text on the clipboard."""

        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._places: list[Place] = []  # of the rows on screen
        self._pressed: Place | None = None
        self._pressed_x = 0
        self._loading: set[InlinePicture] = set()
        self.load([])

    def load(self, events: list[Event]) -> None:
        """Replace everything, and show the end."""
        self._history = History()
        for event in events:
            self._history.add(event)
        self._view = View(self._history.entries)
        self._cursor: Place | None = None
        self._selection: tuple[Place, Place] | None = None  # where it began, and its moving end
        self.redraw()

    def add(self, event: Event) -> None:
        if self._history.add(event):
            if isinstance(event, TurnEnded | Asked | Text | Reasoning | ToolStarted):
                self._view.resting = isinstance(event, TurnEnded | Asked)
            self.redraw(streaming=not isinstance(event, UserMessage | TurnEnded))

    def page(self, direction: int) -> None:
        self._scroll_rows(direction * max(1, self._view.height - 2))

    def toggle_all(self) -> None:
        self._history.toggle_all()
        self.redraw()

    def follow(self) -> None:
        """Show the end, and stay there as more arrives."""
        if self._history.entries and not self._view.following:
            self._view.follow()
        self._cursor = None
        self.redraw()

    def last_answer(self) -> str:
        return self._history.last_answer()

    @property
    def is_streaming(self) -> bool:
        return self._history.is_streaming

    @property
    def pictures(self) -> list[InlinePicture]:
        return [entry.picture for entry in self._history.entries if isinstance(entry, Shown)]

    async def _load_picture(self, picture: InlinePicture) -> None:
        await asyncio.to_thread(picture.load)
        self._loading.discard(picture)
        if self._view.following and self._history.entries:
            self._view.follow()
        self.redraw()

    def rows(self, width: int, height: int) -> list[Strip]:
        view = self._view
        view.terminal = terminal_of(self.app)
        view.resize(min(max(width - 2, 8), _WIDEST), height)
        visible = view.visible()
        self._places = [place for place, _ in visible]
        if not visible:
            return welcome(width, height)
        for entry in self._history.entries[visible[0][0].entry : visible[-1][0].entry + 1]:
            if isinstance(entry, Shown) and not entry.picture.loaded and entry.picture not in self._loading:
                self._loading.add(entry.picture)
                self.run_worker(self._load_picture(entry.picture))
        marked = sorted(self._selection) if self._selection else None
        if not marked and self.has_focus:
            marked = list(view.block(self._cursor_in_view()))
        cursor, rows = Segment("▎", style("accent")), []
        for place, strip in visible:
            if not marked or not marked[0] <= place <= marked[1]:
                rows.append(Strip([_NO_CURSOR, *strip], strip.cell_length + 1) if strip else strip)
            elif self._selection:
                rows.append(Strip([cursor, Segment(strip.text, style("selection"))]))
            else:
                rows.append(Strip([cursor, *strip]))
        if view.more_below:
            mark = Segment(tr(" ↓ more below ", " ↓ 下方还有 "), style("accent"))
            room = max(0, width - mark.cell_length)
            rows[-1] = Strip([*Strip(fit_row(rows[-1], room)).adjust_cell_length(room), mark])
        return rows

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._selection is not None if action == "deselect" else True

    def action_move(self, direction: int) -> None:
        if not self._history.entries:
            return
        view = self._view
        if self._selection:
            self._extend(view.step(self._selection[1], direction))
            return
        first, last = view.block(self._cursor_in_view())
        if (first < view.top) if direction < 0 else (last > view.step(view.top, view.height - 1)):
            view.scroll(direction * max(1, view.height // 3))  # read through a tall block before leaving it
        else:
            beyond = view.step(first, -1 - first.row) if direction < 0 else view.step(last, 1)
            first, last = view.block(beyond)
            self._cursor = first
            view.reveal(max(first, view.step(last, 1 - view.height)) if direction < 0 else first, last)
        self.redraw()

    def action_unfold(self) -> None:
        if self._history.entries:
            self._toggle(self._cursor_in_view())

    def action_enlarge(self) -> None:
        """The picture at the cursor, or else the last one above it."""
        if pictures := self.pictures:
            above = self._history.entries[: self._cursor_in_view().entry + 1]
            count = sum(isinstance(entry, Shown) for entry in above)
            self.app.push_screen(PictureScreen(pictures, max(count - 1, 0)))

    def action_copy(self) -> None:
        if self._selection:
            self._copy_selection()
        elif self._history.entries:
            self.post_message(self.Copy(self._view.block_source(self._cursor_in_view())))

    def action_select(self) -> None:
        """Select from the top of the block. Pressed again, select from the line reached instead."""
        if self._selection:
            self._select((self._selection[1], self._selection[1]))
        elif self._history.entries:
            start = max(self._view.block(self._cursor_in_view())[0], self._view.top)
            self._select((start, start))

    def action_deselect(self) -> None:
        self._select(None)

    def action_page(self, direction: int) -> None:
        if self._selection:
            self._extend(self._view.step(self._selection[1], direction * self._view.height))
        else:
            self.page(direction)

    def action_start(self) -> None:
        if self._history.entries:
            self._cursor = Place(0)
            self._view.reveal(Place(0), Place(0))
            self._extend(Place(0))

    def action_end(self) -> None:
        self.follow()
        if self._history.entries:
            self._extend(self._view.end())

    def on_focus(self) -> None:
        self.redraw()

    def on_blur(self) -> None:
        self._cursor = None
        self._select(None)

    def focus_on_click(self) -> bool:
        """Folding and copying with the mouse leave the keyboard in the prompt."""
        return False

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self._scroll_rows(-_WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self._scroll_rows(_WHEEL_ROWS)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        y = event.y - self.gutter.top
        if event.button != 1 or not 0 <= y < len(self._places):
            return
        self._select(None)
        if self._view.more_below and y == len(self._places) - 1 and event.x > self.size.width - 14:
            self.follow()
        else:
            self._pressed, self._pressed_x = self._places[y], event.x
            self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._pressed is None or not self._history.entries:
            return
        place = self._view.step(self._view.top, max(-1, min(event.y - self.gutter.top, self._view.height)))
        if not self._selection and (place != self._pressed or abs(event.x - self._pressed_x) > 1):
            self._select((self._pressed, place))
        self._extend(place)

    def on_mouse_up(self) -> None:
        pressed, self._pressed = self._pressed, None
        self.release_mouse()
        if pressed is None or not self._history.entries:
            return
        if self._selection:
            self._copy_selection()
        else:
            self._toggle(self._view.clamp(pressed))

    def _scroll_rows(self, rows: int) -> None:
        if self._history.entries:
            self._view.scroll(rows)
            self.redraw()

    def _cursor_in_view(self) -> Place:
        """The cursor rests on the last block until it is moved, and is never off screen."""
        view = self._view
        bottom = view.step(view.top, view.height - 1)
        place = min(max(view.clamp(self._cursor), view.top), bottom) if self._cursor else bottom
        return view.step(place, -1) if view.block(place)[0] > bottom else place

    def _toggle(self, place: Place) -> None:
        view, entry = self._view, self._history.entries[place.entry]
        self._cursor = place
        if isinstance(entry, Shown):
            self.action_enlarge()
        elif entry.foldable:
            entry.unfolded = not entry.unfolded
            entry.changed()
            self._cursor = Place(place.entry)
            view.reveal(*view.block(self._cursor))
            view.following = view.end_in_view()
        self.redraw()

    def _select(self, selection: tuple[Place, Place] | None) -> None:
        if bool(selection) != bool(self._selection):
            self._view.following = not selection and (not self._history.entries or self._view.end_in_view())
            self.call_next(self.refresh_bindings)
        self._selection = selection
        self.redraw()

    def _extend(self, place: Place) -> None:
        if self._selection:
            self._selection = self._selection[0], place
            self._view.reveal(place, place)
            self._view.following = False
        self.redraw()

    def _copy_selection(self) -> None:
        if self._selection and self._history.entries:
            first, last = sorted(self._selection)
            text = ""
            for _, strip in takewhile(
                lambda row: row[0] <= last, self._view.forwards(self._view.clamp(first))
            ):
                _, continued, rest = strip.text.partition(CONTINUED)
                joins = continued and Segment(CONTINUED, style("border")) in strip
                text += rest if joins else f"\n{strip.text}"
            self.post_message(self.Copy(dedent(text).strip("\n")))
        self._select(None)
