"""A whole plan laid out as rows: its heading, its todos and its body."""

from collections.abc import Mapping
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.plans.plan import Plan, Todo, status_label
from zhiling_tui.ui.plan.parts import fault_rows, progress_bar, todo_rows
from zhiling_tui.ui.text.inline import inline
from zhiling_tui.ui.text.markdown import hang, render_markdown, render_piece
from zhiling_tui.ui.text.mermaid import diagram_row
from zhiling_tui.ui.text.pieces import Piece, Splitter
from zhiling_tui.ui.text.wrap import Row, fit_row, wrap
from zhiling_tui.ui.theme import style

_BAR_WIDTH = 24
_TODO_LIMIT = 2000  # characters
_STATUS_ROLES = {"in_progress": "accent", "completed": "success"}


class CursorStop(NamedTuple):
    """The rows of one todo, where the plan reader's cursor can stop."""

    start: int
    end: int
    todo: Todo


class PlanPage:
    """A whole plan laid out as rows for one width."""

    def __init__(self, plan: Plan, width: int, diagrams: Mapping[str, list[str]]) -> None:
        """`diagrams` has the art for each Mermaid source. Those that it lacks are listed in `undrawn`."""
        self.rows: list[Row] = []
        self.stops: list[CursorStop] = []
        self.undrawn: list[str] = []
        self._width, self._diagrams = width, diagrams
        self._add_heading(plan)
        body = _body(plan)
        if len({todo.id for _, todo in body if todo}) < len(plan.todos):
            self.rows += [[], [Segment(tr("Todos", "待办"), style("accent") + Style(bold=True))], []]
            for todo in plan.todos:
                self._add_todo(todo, 0)
        self._add_body(body)

    def _add_heading(self, plan: Plan) -> None:
        self.rows += wrap([Segment(one_line(plan.name), Style(bold=True))], self._width)
        role = _STATUS_ROLES.get(plan.status, "muted")
        state = [Segment(one_line(status_label(plan.status)), style(role))]
        if plan.todos:
            state = [*progress_bar(plan, _BAR_WIDTH), Segment(f"  {plan.progress}  "), *state]
        self.rows.append(fit_row(state, self._width))
        if plan.overview:
            self.rows += [[], *render_markdown(plan.overview, self._width)]
        if plan.faults:
            self.rows += [[], *(row for fault in plan.faults for row in fault_rows(fault, self._width))]

    def _add_todo(self, todo: Todo, indent: int) -> None:
        text = inline(one_line(todo.content, _TODO_LIMIT))
        rows = hang(Segment(" " * indent), todo_rows(todo, text, self._width - indent))
        self.stops.append(CursorStop(len(self.rows), len(self.rows) + len(rows), todo))
        self.rows += rows

    def _add_body(self, body: list[tuple[Piece, Todo | None]]) -> None:
        for index, (piece, todo) in enumerate(body):
            if piece.gap or not index:
                self.rows.append([])
            if todo:
                self._add_todo(todo, min(piece.indent, self._width // 2))
                if rest := piece.text.partition("\n")[2].strip():
                    self.rows += render_piece(Piece("prose", rest, piece.indent + 2), self._width)
            else:
                self.rows += self._diagram(piece) or render_piece(piece, self._width)

    def _diagram(self, piece: Piece) -> list[Row]:
        if not _is_diagram(piece):
            return []
        if piece.text not in self._diagrams:
            self.undrawn.append(piece.text)
        return [diagram_row(line) for line in self._diagrams.get(piece.text, [])]


def _body(plan: Plan) -> list[tuple[Piece, Todo | None]]:
    """Its pieces, each with the todo that it opens with."""
    lines, todo_of = plan.body.split("\n"), {}
    for number, todo in plan.body_todos.items():
        # As a list item, a todo opens a piece of its own, and what is indented below hangs from it.
        item = f"- [{number + 1}] {one_line(todo.content)}".rstrip()
        indent = len(lines[number]) - len(lines[number].lstrip())
        lines[number], todo_of[item] = " " * min(indent, 3) + item, todo
    pieces = _pieces("\n".join(lines))
    if pieces and pieces[0].text.strip() == f"# {printable(plan.name)}":
        del pieces[0]
    return [(each, todo_of.get(each.text.partition("\n")[0])) for each in pieces]


def _is_diagram(piece: Piece) -> bool:
    return piece.kind == "code" and piece.language.lower() == "mermaid"


def _pieces(text: str) -> list[Piece]:
    """With each diagram in one piece."""
    splitter = Splitter()
    splitter.feed(text)
    pieces: list[Piece] = []
    for piece in splitter.pieces():
        if _is_diagram(piece) and not piece.gap:
            pieces[-1] = pieces[-1]._replace(text=f"{pieces[-1].text}\n{piece.text}")
        else:
            pieces.append(piece)
    return pieces
