"""The file list beside the diff: which file is open, and moving by file, hunk and search."""

import asyncio
import contextlib
import re

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from zhiling_tui.api import Session
from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.changes.store.changeset import Change
from zhiling_tui.changes.store.records import OutputRow
from zhiling_tui.ui.panels.outputs import contents
from zhiling_tui.ui.pictures.screen import PictureScreen
from zhiling_tui.ui.review import facts
from zhiling_tui.ui.review.document import DiffDocument, DiffRow
from zhiling_tui.ui.review.files import FileList, counts, summary
from zhiling_tui.ui.review.state import ReviewState
from zhiling_tui.ui.review.view import DiffView
from zhiling_tui.ui.widgets.bars import Flash
from zhiling_tui.ui.widgets.dialogs import Choice, ask_text, pick, plain

NARROW = 100  # columns of the screen, below which the list goes on top
SPLIT_FROM = 130  # columns of the diff
LOOK_S = 0.8  # how long a version that came unasked is on screen before keys count for it
_BLANK_AFTER_S = 0.15
_COLOUR_AHEAD_AFTER_S, _READ_AHEAD_BYTES = 0.2, 200_000
_KEYS_WAIT_S = 0.5  # for a file that is being compared


class Browser(Container):
    """The body of the review screen: the file list, and the diff of the open file."""

    DEFAULT_CSS = """
    Browser { layout: horizontal; height: 1fr; }
    Browser.narrow { layout: vertical; }
    Browser > FileList { border: round $border; border-title-color: $text; }
    Browser > DiffView { border: round $accent; border-title-style: bold; }
    Browser > Lines { border-subtitle-color: $muted; }
    """
    BINDINGS = [
        Binding("o", "enlarge", tr("enlarge", "放大"), id="review.enlarge"),
        Binding(
            "J,right_square_bracket", "hunk(1)", tr("next hunk", "下一处更改"), False, id="review.next_hunk"
        ),
        Binding(
            "K,left_square_bracket",
            "hunk(-1)",
            tr("previous hunk", "上一处更改"),
            False,
            id="review.previous_hunk",
        ),
        Binding("tab,right", "file(1)", tr("next file", "下一个文件"), False, id="review.next_file"),
        Binding(
            "shift+tab,left", "file(-1)", tr("previous file", "上一个文件"), False, id="review.previous_file"
        ),
        Binding("p", "pick_file", tr("pick a file by name", "按名称选择文件"), False, id="review.pick_file"),
        Binding("slash", "search", tr("search all the files", "在所有文件中搜索"), False, id="review.search"),
        Binding("f", "find(1)", tr("next match", "下一个匹配"), False, id="review.next_match"),
        Binding("F", "find(-1)", tr("previous match", "上一个匹配"), False, id="review.previous_match"),
        Binding("t", "split", tr("unified or side by side", "切换单栏或并排"), False, id="review.split"),
    ]

    def __init__(self, session: Session, path: str, flash: Flash) -> None:
        super().__init__()
        self.review = ReviewState(session, self._follow)
        self.view = DiffView()
        self.files = FileList(self.review, lambda path: flash.attempt(self.open(path)))
        self.trusted = True  # False while a key may have been meant for what was there before
        self._flash = flash
        self._path = path
        self._revision = ""  # that is shown, or on its way
        self._loading: asyncio.Task[None] | None = None
        self._looking: asyncio.Task[None] | None = None
        self._split_chosen: bool | None = None
        self._banner: list[facts.Note] = []

    def compose(self) -> ComposeResult:
        yield self.files
        yield self.view

    async def on_mount(self) -> None:
        changes = self.review.changes
        self.review.session.pending.listeners.append(self.review.follow_session)
        moved = next((path for path, change in changes.items() if change.moved_from == self._path), "")
        self._fit()
        self._sum_up()
        await self.open(self._path if self._path in changes else moved or next(iter(self._listed()), ""))

    def on_unmount(self) -> None:
        self.review.session.pending.listeners.remove(self.review.follow_session)
        self._stop_loading()

    async def on_resize(self) -> None:
        self._fit()
        await self._match_split()

    @property
    def change(self) -> Change | None:
        return self.review.changes.get(self._path)

    @property
    def output(self) -> OutputRow | None:
        return None if self.change else self.review.outputs.get(self._path)

    def _listed(self) -> dict[str, Change | OutputRow]:
        return {**self.review.changes, **self.review.outputs}

    @property
    def document(self) -> DiffDocument | None:
        """The open file's, once it is on screen."""
        shown = self.view.document
        return (
            shown
            if shown and (shown.change.path, shown.change.revision) == (self._path, self._revision)
            else None
        )

    @property
    def unreadable(self) -> bool:
        """Whether the open file could not be compared."""
        return bool(self._loading and self._loading.done() and not self.document)

    async def open(self, path: str) -> None:
        """Keys that were typed ahead wait for the file, unless it takes long."""
        self.trusted = path not in self.review.changed
        self._begin(path)
        if self._loading:
            await asyncio.wait([self._loading], timeout=_KEYS_WAIT_S)

    async def opened(self, path: str) -> DiffDocument | None:
        if path != self._path or not self.document:
            await self.open(path)
            if self._loading:
                await asyncio.wait([self._loading])
        return self.document if path == self._path else None

    def paths_after(self, step: int, *, outputs: bool = False) -> list[str]:
        """The other files, going round from this one."""
        paths = list(self._listed())[::step]
        at = paths.index(self._path) if self._path in paths else 0
        return [path for path in paths[at + 1 :] + paths[:at] if outputs or path in self.review.changes]

    def _begin(self, path: str) -> None:
        self._stop_loading()
        shown = self.view.document
        line = shown.rows[self.view.cursor] if shown and path == self._path else None
        change = self.review.changes.get(path)
        had_pictures = shown and shown.pictures
        if had_pictures or not (change and self.change) or change.conflict != self.change.conflict:
            self.screen.refresh_bindings()
        item = self._listed().get(path)
        self._path, self._revision = path, item.revision if item else ""
        self._banner = [("muted", tr("Comparing…", "正在比较…"))] if item else facts.when_empty()
        self._loading = asyncio.create_task(self._load(change, line)) if change else None
        if self.output:
            self._loading = asyncio.create_task(self._load_output(self.output))
        # Most files take a moment, and an empty pane in between would flicker.
        self.set_timer(_BLANK_AFTER_S, self._blank_if_slow)
        if not change:
            self.view.show(None)
        self._refresh()

    def _blank_if_slow(self) -> None:
        if self.view.document and not self.document:
            self.view.show(None)
            self._refresh()

    async def _load(self, change: Change, line: DiffRow | None) -> None:
        try:
            document = await self.review.document(change, self._wants_split())
        except Exception as error:
            self.trusted = True  # no line is shown for a key to decide
            self._banner = [("error", explain(error))]
            self.view.show(None)
            self._refresh()
            return
        self._banner = facts.about_change() if change.path in self.review.changed else []
        if document.split != (self._wants_split() and document.has_two_sides()):
            document.lay_out(self._wants_split())
        self.view.show(document)
        if document.pictures:
            self.screen.refresh_bindings()
        if self.trusted:
            self.review.mark_opened(change)
        self._refresh()
        undecided = document.next_undecided(0)
        self.view.go(document.index_of(line) if line else undecided or document.hunks[0].first)
        self._looking = asyncio.create_task(self._look_at(change))

    async def _load_output(self, output: OutputRow) -> None:
        assert self.review.changeset
        most = max(self.view.size.height - 5, 8)
        self._banner = facts.about_output(
            await asyncio.to_thread(contents, self.review.changeset, output, most)
        )
        self._refresh()

    async def _look_at(self, change: Change) -> None:
        while not self.trusted:
            in_front = self.app.screen is self.screen
            await asyncio.sleep(LOOK_S)
            self.trusted = in_front and self.app.screen is self.screen
        if not self.review.is_opened(change) or change.path in self.review.changed:
            self.review.mark_opened(change)
            self.files.redraw()
        await self._read_ahead()

    async def _read_ahead(self) -> None:
        """So that the next file comes at once, and in colour."""
        painted = asyncio.Event()
        self.call_after_refresh(painted.set)
        await painted.wait()
        change = self.review.changes.get("".join(self.paths_after(1)[:1]))
        if change and all(v is None or v.size < _READ_AHEAD_BYTES for v in (change.base, change.proposed)):
            with contextlib.suppress(UserError, OSError):  # opening it will say so
                document = await self.review.document(change, self._wants_split())
                await asyncio.sleep(_COLOUR_AHEAD_AFTER_S)
                await document.colours.catch_up(lambda: None)

    def _stop_loading(self) -> None:
        for task in (self._loading, self._looking):
            if task:
                task.cancel()

    def _follow(self) -> None:
        """The changes, or their decisions, are not what they were."""
        if not self.is_attached:
            return
        self._sum_up()
        listed, paths = self._listed(), list(self.review.changes or self.review.outputs)
        item = listed.get(self._path)
        if (item.revision if item else "") == self._revision and (item or not paths):
            self._refresh()
            return
        self.trusted = not paths
        self._begin(self._path if item else next((p for p in paths if p > self._path), "".join(paths[-1:])))

    def _refresh(self) -> None:
        listed, change, document = self._listed(), self.change, self.document
        if len(listed) != len(self.files.items):
            self._fit()
        self.files.show(list(listed.values()), list(listed).index(self._path) if self._path in listed else 0)
        if change and document:
            document.take(change)
        if document is self.view.document:
            self.view.border_title = plain(
                facts.title(change) if change else facts.name_of(self._path) or tr("Review", "审阅")
            )
            standing = facts.standing(change) if change else []
            self.view.notes = [*self._banner, *standing, *(document.warnings if document else [])]
            self.view.redraw()

    def _sum_up(self) -> None:
        changes = list(self.review.changes.values())
        decided = sum(map(self.review.is_decided, changes))
        self.files.border_title = plain(summary(changes))
        self.files.border_subtitle = tr(f"{decided} decided", f"已处理 {decided} 个") if decided else ""
        self.screen.refresh_bindings()

    def _list_width(self) -> int:
        width = self.app.size.width
        return 0 if width < NARROW else max(28, min(width // 4, 48))

    def _fit(self) -> None:
        width, count = self._list_width(), len(self._listed())
        self.set_class(not width, "narrow")
        self.files.display = bool(count)
        self.files.styles.width = width or "1fr"
        self.files.styles.height = "1fr" if width else 2 + min(count, max(self.app.size.height // 7, 1))

    def _wants_split(self) -> bool:
        roomy = self.app.size.width - self._list_width() >= SPLIT_FROM
        return roomy if self._split_chosen is None else self._split_chosen

    async def _match_split(self) -> None:
        document, split = self.view.document, self._wants_split()
        if document and document.has_two_sides() and document.split != split:
            await asyncio.to_thread(document.prepare, split)
            if document is self.view.document:
                self.view.lay_out(split)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "enlarge" or bool(self.document and self.document.pictures)

    def action_enlarge(self) -> None:
        if self.document:
            self.app.push_screen(PictureScreen(self.document.pictures))

    async def action_split(self) -> None:
        self._split_chosen = not self._wants_split()
        await self._match_split()

    async def action_file(self, step: int) -> None:
        if others := self.paths_after(step, outputs=True):
            await self.open(others[0])

    async def action_hunk(self, step: int) -> None:
        document, cursor = self.document, self.view.cursor
        starts = [hunk.first for hunk in document.hunks][::step] if document else []
        if (ahead := next((start for start in starts if (start - cursor) * step > 0), None)) is not None:
            self.view.go(ahead)
        elif (others := self.paths_after(step)) and (others[0] > self._path) == (step > 0):
            await self.open(others[0])
            if document := self.document:
                self.view.go(document.hunks[0 if step > 0 else -1].first)

    def action_pick_file(self) -> None:
        async def choose() -> None:
            choices = [
                Choice(path, facts.name_of(path), hint="".join(s.text for s in counts(c.added, c.removed)))
                for path, c in self.review.changes.items()
            ]
            path = await pick(self.app, tr("Open a file", "打开文件"), choices, start=self.files.cursor)
            if path in self.review.changes:
                await self.open(path or "")

        self._flash.attempt(choose())

    def action_search(self) -> None:
        async def search() -> None:
            if (
                text := await ask_text(self.app, tr("Search the changed files", "在更改的文件中搜索"))
            ) is not None:
                case = re.IGNORECASE if text == text.lower() else re.NOFLAG
                self.view.search = re.compile(re.escape(text), case) if text else None
                self.view.redraw()
                await self._find(1)

        self._flash.attempt(search())

    def action_find(self, step: int) -> None:
        if self.view.search:
            self._flash.attempt(self._find(step))
        else:
            self.action_search()

    async def _find(self, step: int) -> None:
        pattern, document, start = self.view.search, self.document, self._path
        if not pattern or not document:
            return
        row = document.find(pattern, self.view.cursor, step)
        for path in [] if row else [*self.paths_after(step), start]:
            if self._path != start or not (change := self.review.changes.get(path)):
                return  # the user has gone elsewhere
            document = await self.review.document(change, self._wants_split())
            if (row := document.find(pattern, None, step)) and await self.opened(path) is document:
                break
        if row is None:
            raise UserError(tr("None of the changed files holds that.", "更改的文件中没有找到。"))
        self.view.lay_out(document.split, row)
