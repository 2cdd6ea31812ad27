"""A plan as it was read, and the words for its states."""

import re
from dataclasses import dataclass, field

from zhiling_tui.base.language import tr

TODO_STATES = ("pending", "in_progress", "completed", "cancelled")
BOX_MARKS = {"pending": " ", "in_progress": "~", "completed": "x", "cancelled": "-"}
GLYPHS = {"pending": "○", "in_progress": "▸", "completed": "✓", "cancelled": "✗"}
_SYNONYMS = {
    word: state
    for state, words in {
        "draft": "草稿",
        "pending": "todo 待办 未开始",
        "in_progress": "inprogress 进行中",
        "completed": "done complete 完成 已完成",
        "cancelled": "canceled 取消 已取消",
    }.items()
    for word in words.split()
}


@dataclass(frozen=True)
class Spot:
    """The place in a plan's text where a status is written.

    To change the status, `text[start:end]` is replaced by `before + state + after`.
    """

    start: int
    end: int
    before: str = ""
    after: str = ""
    box: bool = False


@dataclass
class Todo:
    """One item of a plan's todo list."""

    id: str
    content: str
    status: str
    spots: list[Spot] = field(default_factory=list)

    @property
    def open(self) -> bool:
        return self.status in ("pending", "in_progress")


@dataclass
class Plan:
    """A parsed plan file: its overview, todos and body, and any faults found in it."""

    name: str = ""
    overview: str = ""
    status: str = ""
    session_id: str = ""
    body: str = ""
    todos: list[Todo] = field(default_factory=list)
    body_todos: dict[int, Todo] = field(default_factory=dict)  # by their line in the body, from 0
    faults: list[str] = field(default_factory=list)
    status_spot: Spot | None = None

    @property
    def closed(self) -> int:
        return sum(not todo.open for todo in self.todos)

    @property
    def progress(self) -> str:
        return f"{self.closed}/{len(self.todos)}" if self.todos else ""


def plain_state(word: str) -> str:
    state = re.sub(r"[\s-]", "_", word.strip().lower())
    return _SYNONYMS.get(state, state)


def status_label(status: str) -> str:
    labels = {
        "draft": tr("draft", "草稿"),
        "in_progress": tr("in progress", "进行中"),
        "completed": tr("completed", "已完成"),
        "pending": tr("pending", "未开始"),
        "cancelled": tr("cancelled", "已取消"),
    }
    return labels.get({"done": "completed", "todo": "pending"}.get(status, status), status)
