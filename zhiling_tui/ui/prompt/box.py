"""The text box in which messages are written."""

import time

from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import printable
from zhiling_tui.ui.keymap import keys_of
from zhiling_tui.ui.prompt.completion import Completions
from zhiling_tui.ui.prompt.memory import COMMAND_MARKS, PromptText
from zhiling_tui.ui.prompt.pastes import Pastes
from zhiling_tui.ui.prompt.request import RequestBar

_MOST_ROWS = 10


class Prompt(TextArea, inherit_css=False):
    """The text box in which the user writes messages and commands."""

    COMPONENT_CLASSES = TextArea.COMPONENT_CLASSES
    BINDINGS = [
        Binding("enter", "ignore", tr("send", "发送"), show=False, id="prompt.send"),
        Binding("ctrl+j", "ignore", tr("new line", "换行"), show=False, id="prompt.newline"),
        Binding("ctrl+underscore", "undo", tr("undo typing", "撤销输入"), show=False, id="prompt.undo"),
    ]
    DEFAULT_CSS = """
    Prompt {
        width: 1fr; height: 1; padding: 0 1; color: $foreground; background: $background;
        overflow-y: auto; scrollbar-size: 0 0; border-left: round $border; border-right: round $border;
    }
    Prompt .text-area--cursor, Prompt .text-area--selection { color: $foreground; text-style: reverse; }
    Prompt .text-area--placeholder { color: $muted; }
    """

    class Submitted(Message):
        """Posted when the user sends what is in the prompt.

        The prompt is empty by then, so a handler that cannot use `entry` must give it back.
        """

        def __init__(self, entry: PromptText, answers: str) -> None:
            super().__init__()
            self.entry = entry
            self.answers = answers  # the id of the request that this text was written for

    def __init__(self, completions: Completions, request: RequestBar) -> None:
        super().__init__(highlight_cursor_line=False)
        self.cursor_blink = False
        self.earlier: list[PromptText] = []
        self._completions, self._request = completions, request
        self._pastes = Pastes()
        self._rows = 1
        self._recalled = 0
        self._unsent = PromptText("")
        self._mark_typed = False  # the first character is a `!` that the user typed there
        self._begun_for = ""
        self._typed_at = 0.0

    @property
    def whole_text(self) -> str:
        """With each long text in place of its label."""
        return self._pastes.unfold(self.text)

    @property
    def before_caret(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    @property
    def starts_with_mark(self) -> bool:
        return self.document.get_line(0).startswith(COMMAND_MARKS)

    @property
    def holds_command(self) -> bool:
        return self._mark_typed and self.starts_with_mark

    def set_text(self, text: str) -> None:
        """A command that comes back from an editor is still one, but no other text becomes one."""
        self._load(PromptText(text, self.holds_command))

    def give_back(self, text: str, command: bool = False) -> None:
        if text:
            self._load(PromptText(f"{text}\n{self.whole_text}") if self.text else PromptText(text, command))

    def _load(self, entry: PromptText) -> None:
        self.replace(
            self._pastes.fold(printable(entry.text)),
            (0, 0),
            self.document.end,
            maintain_selection_offset=False,
        )
        self._mark_typed = entry.command and self.starts_with_mark

    def edit(self, edit: Edit) -> EditResult:
        if edit.top == (0, 0) and (edit.text or edit.bottom != edit.top):
            self._mark_typed = False
        return super().edit(edit)

    def undo(self) -> None:
        """Taking back typing leaves a command one. What else comes back may have been pasted."""
        before = self.text
        super().undo()
        self._mark_typed = self.holds_command and before.startswith(self.text)

    def redo(self) -> None:
        before = self.text
        super().redo()
        self._mark_typed = self.holds_command and self.text.startswith(before)

    def _type_mark(self, mark: str) -> None:
        """Typed before a pasted `!`, it takes that one's place."""
        end = max(self.selection)
        if end == (0, 0) and self.starts_with_mark and not self._mark_typed:
            end = (0, 1)
        self.replace(mark, (0, 0), end, maintain_selection_offset=False)
        self._mark_typed = True

    def action_ignore(self) -> None:
        """These keys are handled as they arrive, in order with the text; the bindings name them in help."""

    async def _on_key(self, event: events.Key) -> None:
        if not self.text:
            self._begun_for = self._request.settled_id
        starts_command = event.character in COMMAND_MARKS and min(self.selection) == (0, 0)
        if starts_command:
            self._type_mark(event.character or "")
        if starts_command or self._handle(event.key):
            event.stop()
            event.prevent_default()
        if event.key not in ("up", "down"):
            self._typed_at = time.monotonic()

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        if not self.text:
            self._begun_for = self._request.settled_id
        text = printable(event.text.replace("\r\n", "\n").replace("\r", "\n"))
        self.replace(self._pastes.fold(text), *self.selection, maintain_selection_offset=False)
        self.call_after_refresh(self.scroll_cursor_visible)

    def _handle(self, key: str) -> bool:
        step = {"up": -1, "down": 1}.get(key, 0)
        suggestion = self._completions.current
        if suggestion and not self.before_caret.endswith(self._completions.word):
            suggestion = None  # the keys came faster than the list
        send = key in keys_of("prompt.send")
        if suggestion and step:
            self._completions.action_move(step)
        elif suggestion and (send or key in ("tab", "enter")):
            whole = suggestion.text.startswith("/") or suggestion.text == self._completions.word
            self._take(suggestion.text, submit=send and whole)
        elif key in keys_of("prompt.newline"):
            self.replace("\n", *self.selection, maintain_selection_offset=False)
        elif send:
            self._submit()
        elif step and not self.text and self._request.items:
            self._request.action_move(step)
        else:
            return bool(step) and self._recall(step)
        return True

    def _take(self, text: str, submit: bool) -> None:
        row, column = self.cursor_location
        start = (row, column - len(self._completions.word))
        self.replace(f"{text} ", start, (row, column), maintain_selection_offset=False)
        self._completions.close()
        if submit:
            self._submit()

    def _submit(self) -> None:
        text = self.whole_text.strip("\n") if self.text.strip() else ""
        if not text and self._request.asked:
            self._request.choose_if_meant(self._typed_at)
            return
        entry = PromptText(text, self.holds_command)
        self.set_text("")
        self._recalled = 0
        if text and self.earlier[-1:] != [entry]:
            self.earlier.append(entry)
        self.post_message(self.Submitted(entry, self._begun_for))

    def _recall(self, step: int) -> bool:
        at_edge = self.navigator.is_first_wrapped_line if step < 0 else self.navigator.is_last_wrapped_line
        back = self._recalled - step
        if not at_edge(self.cursor_location) or not 0 <= back <= len(self.earlier):
            return False
        if not self._recalled:
            self._unsent = PromptText(self.whole_text, self.holds_command)
        self._recalled = back
        self._load(self.earlier[-back] if back else self._unsent)
        return True

    @property
    def recalling(self) -> bool:
        return bool(self._recalled) and self.whole_text == self.earlier[-self._recalled].text

    def on_text_area_changed(self) -> None:
        self._fit()

    def on_resize(self) -> None:
        self.call_next(self._fit)

    def _fit(self) -> None:
        # Not `height: auto`, which would lay the screen out again at every key.
        rows = max(1, min(self.wrapped_document.height, _MOST_ROWS, self.app.size.height // 3))
        if rows != self._rows:
            self.styles.height = self._rows = rows
