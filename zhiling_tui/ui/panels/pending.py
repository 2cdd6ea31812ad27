"""The side panel that lists the pending files."""

from rich.segment import Segment
from textual.binding import Binding
from textual.message import Message

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store.blobs import is_folder
from zhiling_tui.changes.store.changeset import Change
from zhiling_tui.changes.store.records import OutputRow
from zhiling_tui.ui.panels.outputs import output_row
from zhiling_tui.ui.text.wrap import Row, cells
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.dialogs import set_title
from zhiling_tui.ui.widgets.listing import Listing, spread


class PendingList(Listing[Change | OutputRow]):
    """The side panel that lists the files and build output waiting for review."""

    BINDINGS = [Binding("enter", "choose", tr("review", "审阅"), id="pending.review")]

    class Chosen(Message):
        """Posted when the user picks a row to review."""

        def __init__(self, item: Change | OutputRow) -> None:
            super().__init__()
            self.item = item

    def present(self, changes: list[Change], outputs: list[OutputRow]) -> None:
        files = [change for change in changes if not change.moved_to]
        self.show([*files, *outputs])
        set_title(self, tr("Pending", "待审阅") + (f"  {count_files(len(files))}" if files else ""))

    def when_empty(self) -> str:
        return tr(
            "The agent's changes wait here until you review them.", "智能体的更改会先列在这里，等你审阅。"
        )

    def draw(self, item: Change | OutputRow, width: int) -> list[Row]:
        if isinstance(item, OutputRow):
            return [output_row(item, width)]
        letter, role = (
            ("!", "error") if item.conflict
            else ("R", "accent") if item.moved_from
            else ("A", "added") if item.base is None
            else ("D", "removed") if item.proposed is None
            else ("M", "warning")
        )  # fmt: skip
        counts = [Segment(f"+{item.added}", style("added"))] if item.added else []
        counts += [Segment(f" −{item.removed}", style("removed"))] if item.removed else []
        if item.conflict:
            counts = [Segment(tr("conflict", "冲突"), style("error"))]
        slash = "/" if is_folder(item.proposed or item.base) else ""
        path = Segment(one_line(item.path) + slash)
        if cells([path, *counts]) + 3 > width:
            path = Segment(one_line(item.path).rpartition("/")[2] + slash)
        return [spread([Segment(f"{letter} ", style(role)), path], counts, width)]

    def choose(self, item: Change | OutputRow) -> None:
        self.post_message(self.Chosen(item))
