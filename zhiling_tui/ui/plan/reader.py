"""The plan on the whole screen."""

import asyncio
from collections.abc import Callable

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.strip import Strip

from zhiling_tui.base.language import tr
from zhiling_tui.plans.plan import Plan, Todo
from zhiling_tui.ui.plan.followed import FollowedPlan
from zhiling_tui.ui.plan.keys import PlanKeys
from zhiling_tui.ui.plan.page import CursorStop, PlanPage
from zhiling_tui.ui.plan.parts import as_picked
from zhiling_tui.ui.text.mermaid import draw_diagram
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.bars import Flash, Footer
from zhiling_tui.ui.widgets.dialogs import plain, set_title

_COLUMN = 104  # longer lines are hard to read
_GUTTER = 2


class _PageView(PlanKeys, can_focus=True):
    DEFAULT_CSS = """
    _PageView {
        border: round $border; border-title-color: $muted; border-subtitle-color: $muted; padding: 1 1 0 0;
    }
    """
    BINDINGS = [
        Binding("down,j", "step(1)", tr("down", "向下"), False, id="plan.down"),
        Binding("up,k", "step(-1)", tr("up", "向上"), False, id="plan.up"),
        Binding("tab", "jump(1)", tr("next todo", "下一项待办"), False, id="plan.next"),
        Binding("shift+tab", "jump(-1)", tr("previous todo", "上一项待办"), False, id="plan.previous"),
        Binding("pagedown", "page(1)", tr("page down", "下一页"), False, id="plan.page_down"),
        Binding("pageup", "page(-1)", tr("page up", "上一页"), False, id="plan.page_up"),
        Binding("home,g", "edge(False)", tr("start", "开头"), False, id="plan.start"),
        Binding("end,G", "edge(True)", tr("end", "末尾"), False, id="plan.end"),
    ]

    def __init__(self, followed: FollowedPlan, choose_plan: Callable[[str], object]) -> None:
        super().__init__()
        self.followed, self.choose_plan = followed, choose_plan
        self._page, self._path = PlanPage(Plan(), _COLUMN, {}), followed.path
        self._top = self._cursor = 0
        self._diagrams: dict[int, dict[str, list[str]]] = {}  # by width, then by source
        self._stale = asyncio.Event()

    def on_mount(self) -> None:
        self.followed.listeners.append(self._stale.set)
        self.run_worker(self._keep_laid_out())

    def on_unmount(self) -> None:
        self.followed.listeners.remove(self._stale.set)

    def on_resize(self) -> None:
        self._stale.set()

    async def _keep_laid_out(self) -> None:
        while True:
            await self._stale.wait()
            self._stale.clear()
            path, width = self.followed.path, max(min(self.size.width - _GUTTER, _COLUMN), 10)
            diagrams = self._diagrams.setdefault(width, {})
            page = await asyncio.to_thread(PlanPage, self.followed.plan, width, diagrams)
            if path != self._path:
                self._path, self._top, self._cursor = path, 0, 0
            self._present(page)
            if page.undrawn:
                self.run_worker(self._draw(page.undrawn, width), group="diagrams", exclusive=True)

    async def _draw(self, sources: list[str], width: int) -> None:
        """Until then, their sources show."""
        for source in sources:
            self._diagrams[width][source] = await draw_diagram(source, width)
        self._stale.set()

    def _present(self, page: PlanPage) -> None:
        if self._cursor < len(self._page.stops):
            was = self._page.stops[self._cursor].todo.id
            same = (index for index, stop in enumerate(page.stops) if stop.todo.id == was)
            self._cursor = min(same, key=lambda index: abs(index - self._cursor), default=self._cursor)
        self._page = page
        set_title(self, self.followed.reference if self.followed.path else "")
        self._show_from(self._top)
        self.refresh_bindings()

    def _visible(self) -> list[int]:
        end = self._top + self.size.height
        return [index for index, stop in enumerate(self._page.stops) if self._top <= stop.start < end]

    def _stop(self) -> CursorStop | None:
        return self._page.stops[self._cursor] if self._cursor in self._visible() else None

    def _show_from(self, top: int) -> None:
        """The cursor stays on a todo in view, so that no key changes one unseen."""
        last = max(len(self._page.rows) - self.size.height, 0)
        self._top = max(0, min(top, last))
        if visible := self._visible():
            self._cursor = max(visible[0], min(self._cursor, visible[-1]))
        picked = len(self.followed.picked_ids)
        notes = [tr(f"{picked} chosen", f"已选 {picked} 项")] if picked else []
        notes += [f"{100 * self._top // last}%"] if last else []
        self.border_subtitle = plain(" · ".join(notes))
        self.redraw()

    def rows(self, width: int, height: int) -> list[Strip]:
        rows = dict(enumerate(self._page.rows[self._top : self._top + height], self._top))
        for stop in (self._page.stops[index] for index in self._visible()):
            if stop.todo.id in self.followed.picked and stop.start in rows:
                rows[stop.start] = as_picked(rows[stop.start])
        margin = Segment(" " * max((width - _GUTTER - _COLUMN) // 2, 0))
        marked = range(at.start, at.end) if (at := self._stop()) else ()
        bar, blank = Segment("▌ ", style("accent")), Segment("  ")
        return [Strip([margin, bar if y in marked else blank, *row]) for y, row in rows.items()]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "read" and super().check_action(action, parameters)

    def todo_at_cursor(self) -> Todo | None:
        return stop.todo if (stop := self._stop()) else None

    def action_step(self, direction: int) -> None:
        """To the next todo if that is in view, else one row on."""
        if self._cursor + direction not in self._visible():
            self._show_from(self._top + direction)
        else:
            self.action_jump(direction)

    def action_jump(self, direction: int) -> None:
        stops, height = self._page.stops, self.size.height
        here = stop.start if (stop := self._stop()) else self._top
        ahead = [index for index, each in enumerate(stops) if (each.start - here) * direction > 0]
        if ahead:
            self._cursor = ahead[0 if direction > 0 else -1]
            start, end, _ = stops[self._cursor]
            self._show_from(min(start, max(self._top, end - height)))

    def action_page(self, pages: int) -> None:
        self._show_from(self._top + pages * max(self.size.height - 2, 1))

    def action_edge(self, last: bool) -> None:
        self._cursor = max(len(self._page.stops) - 1, 0) if last else 0
        self._show_from(len(self._page.rows) if last else 0)

    def action_implement(self, fresh: bool) -> None:
        self.screen.dismiss(fresh)

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            for index, stop in enumerate(self._page.stops):
                if stop.start <= self._top + offset.y < stop.end:
                    self._cursor = index
            self._show_from(self._top)

    def on_mouse_scroll_down(self) -> None:
        self._show_from(self._top + 3)

    def on_mouse_scroll_up(self) -> None:
        self._show_from(self._top - 3)


class PlanReader(Screen[bool | None], inherit_bindings=False):
    """The screen that shows a whole plan.

    It closes with None, or, if the plan is to be implemented, with whether to do so in a fresh session.
    """

    AUTO_FOCUS = "_PageView"
    BINDINGS = [Binding("escape,q", "dismiss", tr("back to the chat", "返回对话"), False, id="plan.close")]

    def __init__(self, followed: FollowedPlan, choose_plan: Callable[[str], object]) -> None:
        super().__init__()
        self._view = _PageView(followed, choose_plan)

    def compose(self) -> ComposeResult:
        yield self._view
        yield Flash()
        yield Footer()
