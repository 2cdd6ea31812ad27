"""The chat between its side panels, which fold away on a narrow screen and while they have little to show."""

from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from zhiling_tui.sessions.events import Asked
from zhiling_tui.sessions.state import SessionState
from zhiling_tui.ui.chat.transcript import Transcript
from zhiling_tui.ui.panels.jobs import JobsPanel
from zhiling_tui.ui.panels.pending import PendingList
from zhiling_tui.ui.panels.sessions import SessionList
from zhiling_tui.ui.plan.panel import PlanPanel

NARROW = 100
_SHORT = 28  # with fewer rows, a debug round needs them all


class Panes(Horizontal):
    """The layout of the workspace: the chat between its side panels."""

    DEFAULT_CSS = """
    Panes { height: 1fr; }
    Panes Lines {
        border: round $border; border-title-color: $muted; border-subtitle-color: $muted; padding: 0 1;
    }
    Panes Lines:focus { border: round $accent; border-title-color: $accent; border-title-style: bold; }
    Panes Transcript { padding: 0; border-title-color: $foreground; height: 2fr; }
    Panes SessionList { width: 19%; min-width: 24; max-width: 34; }
    Panes #side { width: 23%; min-width: 28; max-width: 44; }
    Panes PlanPanel { height: 3fr; }
    Panes PendingList { height: 2fr; }
    """

    def __init__(self, project: Path) -> None:
        super().__init__()
        self.sessions = SessionList(project)
        self.chat = Transcript()
        self.plan = PlanPanel(project)
        self.jobs = JobsPanel()
        self.pending = PendingList()
        self.debug: Widget | None = None
        self._project, self._round, self._ran = project, "", False
        self._middle = Vertical(self.chat)
        self._side = Vertical(self.plan, self.jobs, self.pending, id="side")
        self._hidden: set[Widget] = set()
        self._filled: set[Widget] = set()  # the panels with something to show
        self._has_own_plan = self._is_working = False
        self.plan.followed.listeners.append(self._rearrange)

    def compose(self) -> ComposeResult:
        self._fold()
        yield self.sessions
        yield self._middle
        yield self._side

    def present(self, state: SessionState) -> None:
        self._has_own_plan, self._is_working = bool(state.plan or state.todos), state.turn_started is not None
        self.jobs.present(state)
        self._rearrange()

    def on_session_list_changed(self) -> None:
        self._rearrange()

    def _rearrange(self) -> None:
        """A new width rewraps the chat. So no panel comes while text streams, and none goes in a turn."""
        plan = self.plan.followed.plan
        holds = {
            self.sessions: self.sessions.total > 1,
            self.plan: self._has_own_plan or plan.faults or any(todo.open for todo in plan.todos),
            self.jobs: self.jobs.items,
            self.pending: self.pending.items,
        }
        filled: set[Widget] = {panel for panel, something in holds.items() if something}
        filled |= self._filled if self._is_working else set()
        if filled != self._filled and not self.chat.is_streaming and self.is_attached:
            self._filled = filled
            self._fold()

    def show_round(self, asked: Asked | None) -> None:
        """The debug pane stands under the chat while a round waits."""
        if (asked.id if asked else "") == self._round:
            return
        if self.debug:
            if self.debug.has_focus:
                self.screen.set_focus(self.screen.query_one("Prompt"))
            self.debug.remove()
        self.debug, self._round, self._ran = None, asked.id if asked else "", False
        if asked:
            from zhiling_tui.ui.debug.pane import DebugPane

            self.debug = DebugPane(self._project, asked)
            self._middle.mount(self.debug)
        self._fold()

    def show_own_command(self) -> None:
        """Its output tells whether the fault is gone, so even a short screen makes room for the chat."""
        self._ran = True
        self._fold()

    def toggle(self, pane: Widget) -> None:
        """Bring a pane up with the focus, or put it away if it has the focus already."""
        column = pane if pane is self.sessions else self._side
        if self._focused_in(column):
            self._hidden.add(column)
            self.screen.set_focus(self.screen.query_one("Prompt"))
        else:
            self._hidden.discard(column)
            column.display = pane.display = True
            self.screen.set_focus(pane)
            self._fold()

    def _focused_in(self, column: Widget) -> bool:
        focused = self.screen.focused
        return focused is not None and column in focused.ancestors_with_self

    def _fold(self) -> None:
        self.chat.display = self.debug is None or self._ran or self.app.size.height >= _SHORT
        wide = self.app.size.width >= NARROW
        for column, panels in (
            (self.sessions, {self.sessions}),
            (self._side, {self.plan, self.jobs, self.pending}),
        ):
            is_wanted = wide and column not in self._hidden and not self._filled.isdisjoint(panels)
            column.display = self._focused_in(column) or is_wanted
        for panel in (self.plan, self.pending):
            panel.display = panel in self._filled or self._focused_in(self._side)

    def on_resize(self) -> None:
        self._fold()

    def on_descendant_blur(self) -> None:
        self.call_next(self._fold)
