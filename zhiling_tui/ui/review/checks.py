"""Review's header: what the checks say about the changes as they are now decided."""

import asyncio
import contextlib
import time

from rich.segment import Segment
from textual.strip import Strip

from zhiling_tui.api import Session
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.checks.summary import Check, CheckReader
from zhiling_tui.checks.wording import describe_check, shows_a_pass
from zhiling_tui.sessions import events as ev
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.text.wrap import wrap
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.lines import Lines

_LOOK_S = 1.0  # for the user's own edits; a slow disk is looked at less often
_ROWS_PER_CHECK, _MOST_SHOWN = 12, 3  # a screen shows one check for so many rows of its height


class CheckHeader(Lines):
    """The most telling checks, one a line, each with its standing. It takes no room while there are none."""

    DEFAULT_CSS = "CheckHeader { height: 1; padding: 0 1; display: none; }"

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.checks: list[Check] = []
        self._session = session
        self._reader = CheckReader(session.files)
        self._outdated = asyncio.Event()
        self._read_from: object = None
        self._lines: list[list[Segment]] = []

    @property
    def is_current(self) -> bool:
        """Whether `checks` takes in the latest decision and the latest run."""
        read_from = self._session.pending.changeset, len(self._session.state.checks)
        return self._read_from == read_from

    def on_mount(self) -> None:
        self._session.listeners.append(self._on_session_event)
        self._session.pending.listeners.append(self._outdated.set)
        self.run_worker(self._keep_current())

    def on_unmount(self) -> None:
        self._session.listeners.remove(self._on_session_event)
        self._session.pending.listeners.remove(self._outdated.set)

    def _on_session_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.CommandEnded | ev.JobStarted | ev.JobEnded):
            self._outdated.set()

    async def _keep_current(self) -> None:
        while True:
            self._outdated.clear()
            began = time.monotonic()
            runs, changeset = list(self._session.state.checks), self._session.pending.changeset
            try:
                if runs and changeset:
                    self.checks = await asyncio.to_thread(self._reader.most_telling, runs, changeset)
            except (UserError, OSError):  # the changes have moved on, and are about to be read again
                self.checks = []
            self._read_from = changeset, len(runs)
            self._show()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._outdated.wait(), max(_LOOK_S, 10 * (time.monotonic() - began)))

    def _show(self) -> None:
        if not self.is_attached:  # the review closed while the checks were read
            return
        width, height = self.screen.size
        most = max(1, min(_MOST_SHOWN, height // _ROWS_PER_CHECK))
        lines = [[_line(check, max(24, width // 3))] for check in self.checks[:most]]
        if job := running_recheck(self._session):
            command = one_line(job.command, 60)
            lines.insert(0, [Segment(tr(f"… {command} is running", f"… 正在运行 {command}"), style("muted"))])
        elif lines and self.checks[0].standing.is_stale and (key := key_for("review.check")):
            # A narrow footer has no room for this key.
            lines[0].append(Segment(tr(f" · {key} recheck", f" · {key} 重新检查"), style("muted")))
        self._lines = lines
        self.styles.height = len(self.rows(width - 2, height))
        self.display = bool(lines)
        self.redraw()

    def rows(self, width: int, height: int) -> list[Strip]:
        return [Strip(row) for line in self._lines for row in wrap(line, max(width, 10))]


def running_recheck(session: Session) -> ev.JobStarted | None:
    return next((job for job in session.state.jobs.values() if job.by_user and job.sandboxed), None)


def _line(check: Check, longest_command: int) -> Segment:
    mark, role = ("✓", "success") if check.run.ok else ("✗", "error")
    if check.run.ok and not shows_a_pass(check.run):
        mark, role = "·", "muted"
    if check.run.dropped or check.standing.state not in ("current", "accepted"):
        mark, role = "!", "warning"
    return Segment(printable(f"{mark} {describe_check(*check, longest_command)}"), style(role))
