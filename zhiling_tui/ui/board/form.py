"""The dialog for a card's title and notes."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, TextArea
from textual.widgets.text_area import Selection

from zhiling_tui.base.language import tr
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.widgets.dialogs import Dialog


class CardForm(Dialog[tuple[str, str]]):
    """The dialog that edits a card's title and notes."""

    BINDINGS = [Binding("ctrl+s", "save", tr("save", "保存"), id="board.save")]
    DEFAULT_CSS = """
    CardForm Input, CardForm Input:focus, CardForm Input:ansi { margin: 1 0; background: $surface; }
    CardForm TextArea, CardForm TextArea:focus, CardForm TextArea:ansi {
        border: none; height: 8; padding: 0 1; margin-bottom: 1; background: $surface;
        scrollbar-size-vertical: 1;
    }
    CardForm TextArea .text-area--placeholder { color: $muted; }
    """

    def __init__(self, heading: str, title: str, notes: str, problem: str = "") -> None:
        super().__init__(heading, problem)
        self._title = Input(title, placeholder=tr("Title", "标题"), select_on_focus=False)
        self._notes = TextArea(notes, placeholder=tr("Notes", "备注"), highlight_cursor_line=False)
        self._title.cursor_blink = self._notes.cursor_blink = False
        self._notes.selection = Selection.cursor(self._notes.document.end)

    def body(self) -> ComposeResult:
        yield self._title
        yield self._notes

    def keys(self) -> str:
        if self._notes.has_focus:
            return key_for("board.save") + tr(" save · tab title · esc cancel", " 保存 · tab 标题 · esc 取消")
        return tr("enter save · tab notes · esc cancel", "enter 保存 · tab 备注 · esc 取消")

    def on_descendant_focus(self) -> None:
        self.query_one("Vertical").border_subtitle = self.keys()

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        if not self._title.value.strip():
            self._title.focus()
        elif self.is_active:
            self.dismiss((self._title.value, self._notes.text))
