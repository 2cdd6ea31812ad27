"""The list of changed files, each with its counts and how far it is decided."""

from collections.abc import Callable
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.changes.store.changeset import Change
from zhiling_tui.changes.store.records import OutputRow
from zhiling_tui.ui.panels.outputs import output_row
from zhiling_tui.ui.review import facts
from zhiling_tui.ui.review.state import ReviewState
from zhiling_tui.ui.text.wrap import Row, cells, fit
from zhiling_tui.ui.theme import Palette, palette, style
from zhiling_tui.ui.widgets.listing import Listing, spread

_MARKS = {
    "accepted": ("success", "✓"),
    "rejected": ("error", "✗"),
    "mixed": ("success", "±"),
    "partly": ("warning", "◐"),
}


def counts(added: int, removed: int) -> Row:
    row = [Segment(f" +{added}", style("added"))] if added else []
    return [*row, Segment(f" −{removed}", style("removed"))] if removed else row


def summary(changes: list[Change]) -> str:
    if not changes:
        return tr("Commands' outputs", "命令的产物")
    total = counts(sum(change.added for change in changes), sum(change.removed for change in changes))
    return count_files(len(changes)) + "".join(segment.text for segment in total)


class FileList(Listing[Change | OutputRow], can_focus=False):
    """The review screen's list of changed files."""

    always_show_cursor = True

    def __init__(self, review: ReviewState, on_choose: Callable[[str], object]) -> None:
        super().__init__()
        self._review = review
        self._on_choose = on_choose

    def choose(self, item: Change | OutputRow) -> None:
        self._on_choose(item.name if isinstance(item, OutputRow) else item.path)

    def action_move(self, steps: int) -> None:
        super().action_move(steps)
        self.action_choose()

    def draw(self, item: Change | OutputRow, width: int) -> list[Row]:
        if isinstance(item, OutputRow):
            return [[Segment(" "), *output_row(item, width - 2)]]
        return [self._row(item, self._mark(item), width, palette())]

    @staticmethod
    @lru_cache(256)
    def _row(item: Change, mark: facts.Note, width: int, _: Palette) -> Row:
        right = counts(item.added, item.removed) or [Segment(f" {facts.without_lines(item)}", style("muted"))]
        if item.comments:
            right.insert(0, Segment(f" ✎{len(item.comments)}", style("warning")))
        if item.label:
            right.insert(0, Segment(" ⚑", style("warning")))
        right.append(Segment(" "))
        room = width - cells(right) - 6
        path = facts.shown_path(item)
        folder, slash, _name = path.removesuffix("/").rpartition("/")
        folder += slash
        name = fit(path.removeprefix(folder), room)
        folder = fit(folder[::-1], room - cell_len(name))[::-1]  # its end says more than its start
        left = [Segment(f" {text}", style(role)) for role, text in (mark, facts.letter(item))]
        return spread([*left, Segment(f" {folder}", style("muted")), Segment(name)], right, width)

    def _mark(self, change: Change) -> facts.Note:
        if change.conflict:
            return "error", "!"
        if change.path in self._review.changed:
            return "warning", "↻"
        unread = ("accent", " " if self._review.is_opened(change) else "•")
        return _MARKS.get(self._review.progress(change), unread)
