"""The board screen: three live columns, and the keys that change cards and start sessions."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Static

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable, storable
from zhiling_tui.base.watch import watch_folders
from zhiling_tui.board import store
from zhiling_tui.board.document import FILE, STATES, Board, Card
from zhiling_tui.sessions.store import SessionFiles, Summary, sessions_folder
from zhiling_tui.ui.board.column import Column, Details
from zhiling_tui.ui.board.form import CardForm
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.terminal.editor import edit_file
from zhiling_tui.ui.widgets.bars import Flash, Footer
from zhiling_tui.ui.widgets.dialogs import confirm, plain


class Start(NamedTuple):
    """The board's result: a session to open, and the first message to send in it, if any."""

    session: str
    message: str  # empty if the session exists already


class BoardScreen(Screen[Start | None], inherit_bindings=False):
    """The task board: three columns of cards, kept current with the board's file."""

    AUTO_FOCUS = "Column"
    DEFAULT_CSS = """
    BoardScreen Horizontal { height: 1fr; }
    BoardScreen Column, BoardScreen Details { border: round $border; border-title-color: $muted; }
    BoardScreen Column { padding-top: 1; }
    BoardScreen Column:focus { border: round $accent; border-title-color: $accent; border-title-style: bold; }
    BoardScreen Details { height: 25%; min-height: 6; padding: 0 1; }
    BoardScreen #problem { color: $error; padding: 0 1; display: none; }
    """
    BINDINGS = [
        Binding("enter", "start", tr("start", "开始"), id="board.start"),
        Binding("enter", "open", tr("open session", "打开会话"), id="board.open"),
        Binding("n,a", "add", tr("new", "新建"), id="board.add"),
        Binding("e", "edit", tr("edit", "编辑"), id="board.edit"),
        Binding("L,shift+right", "shift(1)", tr("move →", "右移"), id="board.move_right"),
        Binding("H,shift+left", "shift(-1)", tr("move ←", "左移"), id="board.move_left"),
        Binding("d,delete", "delete", tr("delete", "删除"), id="board.delete"),
        Binding("o", "file", tr("edit the file", "编辑文件"), id="board.file"),
        Binding("right,l,tab", "column(1)", tr("next column", "下一列"), False, id="board.next"),
        Binding(
            "left,h,shift+tab", "column(-1)", tr("previous column", "上一列"), False, id="board.previous"
        ),
        Binding("escape,q,f4", "dismiss", tr("back to the chat", "返回对话"), False, id="board.close"),
    ]

    def __init__(self, project: Path) -> None:
        super().__init__()
        self._project = project
        self._columns = [Column(state) for state in STATES]
        self._details = Details()
        self._problem = Static(id="problem")
        self._turn = asyncio.Lock()  # or an older reading could be shown after a newer one
        self.flash = Flash()

    def compose(self) -> ComposeResult:
        yield Horizontal(*self._columns)
        yield self._details
        yield self._problem
        yield self.flash
        yield Footer()

    async def on_mount(self) -> None:
        await self._reload()
        next((column for column in self._columns if column.items), self._columns[0]).focus()
        folders = [(self._project / FILE).parent, sessions_folder(self._project)]
        self.run_worker(watch_folders(folders, lambda: self.call_later(self._reload)))

    # What is shown

    @property
    def _column(self) -> Column:
        return self.focused if isinstance(self.focused, Column) else self._columns[0]

    @property
    def _session(self) -> Summary | None:
        card = self._column.current
        return self._column.sessions.get(card.session) if card else None

    def _read(self) -> tuple[list[Card], dict[str, Summary]]:
        cards, sessions = store.read_cards(self._project), {}
        for id in {card.session for card in cards if card.session}:
            with contextlib.suppress(UserError, OSError):
                if (files := SessionFiles(self._project, id)).log.exists():
                    sessions[id] = files.read_summary()
        return cards, sessions

    async def _reload(self, follow: Card | None = None) -> None:
        """A broken file leaves the last good cards on screen."""
        async with self._turn:
            try:
                cards, sessions = await asyncio.to_thread(self._read)
            except (UserError, OSError) as error:
                key = key_for("board.file")
                self._problem.update(
                    plain(explain(error) + tr(f" Press {key} to edit it.", f"按 {key} 编辑该文件。"))
                )
                self._problem.display = True
                return
            self._problem.display = False
            self._columns[0].advice = "" if cards else _advice()
            for column in self._columns:
                column.sessions = sessions
                column.show_cards(cards, follow.id if follow else "")
                if follow and follow.state == column.state:
                    self.set_focus(column)
            self._show_details()

    def _show_details(self) -> None:
        self._details.show(self._column.current, self._session)
        self.refresh_bindings()

    def on_column_moved(self) -> None:
        self._show_details()

    def on_descendant_focus(self) -> None:
        self._show_details()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("start", "open"):
            return bool(self._column.current) and bool(self._session) == (action == "open")
        return bool(self._column.current) or action not in ("edit", "shift", "delete")

    def action_column(self, step: int) -> None:
        self.set_focus(self._columns[(self._columns.index(self._column) + step) % len(STATES)])

    # Changes

    async def _update(self, edit: Callable[[Board], Card | None]) -> None:
        self.flash.show("")
        await self._reload(await asyncio.to_thread(store.update, self._project, edit))

    async def _fill_in(self, heading: str, title: str, notes: str, save: Callable[..., Card]) -> None:
        """If the card cannot be saved, the form comes back with what was typed."""
        problem = ""
        while typed := await self.app.push_screen_wait(CardForm(heading, title, notes, problem)):
            title, notes = typed
            try:
                await self._update(partial(save, title=title, notes=notes))
                return
            except (UserError, OSError) as error:
                problem = explain(error)

    def action_add(self) -> None:
        add = partial(Board.add, state=self._column.state)
        self.flash.attempt(self._fill_in(tr("New card", "新建卡片"), "", "", add))

    def action_edit(self) -> None:
        if not (card := self._column.current):
            return
        id, old_title, old_notes = card.id, printable(card.title), printable(card.notes)

        def save(board: Board, title: str, notes: str) -> Card:
            """Only what was edited, since a session may have changed the rest meanwhile."""
            return board.change(
                id, None if title == old_title else title, None if notes == old_notes else notes
            )

        self.flash.attempt(self._fill_in(tr("Edit the card", "编辑卡片"), old_title, old_notes, save))

    async def action_shift(self, step: int) -> None:
        index = self._columns.index(self._column) + step
        if (card := self._column.current) and 0 <= index < len(STATES):
            try:
                await self._update(lambda board: board.move(card.id, STATES[index]))
            except (UserError, OSError) as error:
                self.flash.show(explain(error), "error")

    def action_delete(self) -> None:
        async def delete(card: Card) -> None:
            title, verb = tr("Delete this card?", "删除这张卡片？"), tr("Delete", "删除")
            if await confirm(self.app, title, one_line(card.title), verb, careful=True):
                await self._update(lambda board: board.remove(card.id))

        if card := self._column.current:
            self.flash.attempt(delete(card))

    def action_file(self) -> None:
        async def edit() -> None:
            if not (path := self._project / FILE).exists():
                await self._update(lambda _: None)
            await edit_file(self.app, path)

        self.flash.attempt(edit())

    def action_open(self) -> None:
        if session := self._session:
            self.dismiss(Start(session.id, ""))

    async def action_start(self) -> None:
        if not (shown := self._column.current):
            return

        def take(board: Board) -> Start:
            card = board.card(shown.id)
            if card.session and SessionFiles(self._project, card.session).log.exists():  # taken just now
                return Start(card.session, "")
            board.move(card.id, "in_progress", SessionFiles.new(self._project).id)
            source = tr(f"(Card {card.id} on the task board.)", f"（任务看板上的卡片 {card.id}）")
            return Start(card.session, storable("\n\n".join(filter(None, (card.title, card.notes, source)))))

        try:
            self.dismiss(await asyncio.to_thread(store.update, self._project, take))
        except (UserError, OSError) as error:
            self.flash.show(explain(error), "error")


def _advice() -> str:
    add, start = key_for("board.add"), key_for("board.start")
    return tr(
        f"No cards yet.\n\nPress {add} to add one, then {start} to start a session on it.",
        f"还没有卡片。\n\n按 {add} 新建一张，再按 {start} 交给智能体。",
    )
