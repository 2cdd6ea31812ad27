"""The open session and the panes that show it. Actions work on this; `main_screen.py` adds the controls."""

import asyncio
import time
from pathlib import Path

from rich.segment import Segment
from textual.app import ComposeResult
from textual.screen import Screen

from zhiling_tui.agent.configuration import Configuration
from zhiling_tui.api import Session, request_once
from zhiling_tui.api import commands as do
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.git import head_name
from zhiling_tui.modes.mode import Mode
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import SessionFiles, Summary
from zhiling_tui.settings.redaction import redact
from zhiling_tui.ui.debug.leftovers import offer_to_remove_hooks
from zhiling_tui.ui.internals import OrderlyApp
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.panels.panes import Panes
from zhiling_tui.ui.panels.sessions import SessionList
from zhiling_tui.ui.prompt import status
from zhiling_tui.ui.prompt.composer import Composer
from zhiling_tui.ui.settings.setup import Setup
from zhiling_tui.ui.terminal.attention import AWAY_S, Attention, notification
from zhiling_tui.ui.text.wrap import Row, cells
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.bars import hints, shown_bindings
from zhiling_tui.ui.widgets.dialogs import plain, set_title

_BRANCH_EVERY_S = 3


class Workspace(Screen[None]):
    """The screen that shows the open session in the chat, the prompt and the side panels."""

    app: OrderlyApp
    session: Session

    def __init__(self, project: Path, configuration: Configuration, mode: str) -> None:
        super().__init__()
        self.project = project
        self.setup = Setup(self, configuration)
        self.mode = configuration.modes.stored(mode or "agent")
        self.panes = Panes(self.project)
        self.composer = Composer(self._above, self._below, lambda text: redact(text, self.configuration.keys))
        self.attempt = self.composer.flash.attempt
        self.visited: set[SessionFiles] = set()
        self._attention = Attention()
        self._modes_under_way = 0
        self.branch = ""

    def compose(self) -> ComposeResult:
        yield self.panes
        yield self.composer

    def start(self, files: SessionFiles) -> None:
        """Open the first session, once the screen is mounted."""
        self._clock = self.set_interval(1, self.show_state, pause=True)
        self._connect(files)
        self.run_worker(self._follow_branch())

    async def _follow_branch(self) -> None:
        while True:
            if (branch := one_line(await asyncio.to_thread(head_name, self.project), 40)) != self.branch:
                self.branch = branch
                self.panes.chat.border_subtitle = plain(f"git: {branch}" if branch else "")
            await asyncio.sleep(_BRANCH_EVERY_S)

    @property
    def configuration(self) -> Configuration:
        return self.setup.configuration

    async def open(self, files: SessionFiles) -> None:
        self.set_focus(self.composer.prompt)
        if files != self.session.files:
            if self.session.state.status == "idle":
                await offer_to_remove_hooks(self.app, self.session)
            self.session.close()
            self._connect(files)
            await self.composer.switch_to(files)
            await self.session.loaded.wait()
            await self.setup.reload()

    async def request_of(self, files: SessionFiles, command: do.Command) -> None:
        self.visited.add(files.main)
        if files == self.session.files:
            await self.session.request(command)
        else:
            await request_once(files, command)

    def select_mode(self, mode: Mode) -> None:
        async def tell_worker() -> None:
            try:
                await self.session.request(do.SetMode(mode.id))
            finally:
                self._modes_under_way -= 1
                self.show_state()

        self.mode = mode
        self._modes_under_way += 1
        self.show_state()
        self.attempt(tell_worker())

    def on_unmount(self) -> None:
        self.session.close()

    def _connect(self, files: SessionFiles) -> None:
        self.visited.add(files.main)
        self.session = Session(files)
        self.session.listeners.append(self._receive)
        self.session.stay_connected(self._load, self.show_state)
        self.session.pending.listeners.append(self._show_changes)

    def _show_changes(self) -> None:
        self.panes.pending.present(self.session.pending.changes, self.session.pending.outputs)
        self.show_state()

    def _load(self, events: list[ev.Event]) -> None:
        self.panes.chat.load(events)
        self.panes.plan.follow(self.session.state.plan)
        self.panes.plan.list_todos(self.session.state.todos)
        self.show_state()

    def _receive(self, event: ev.Event) -> None:
        self.panes.chat.add(event)
        if isinstance(event, ev.PlanChosen):
            self.panes.plan.follow(event.path)
            self.panes.plan.list_todos([])
        elif isinstance(event, ev.TodosSet):
            self.panes.plan.list_todos(event.todos)
        elif isinstance(event, ev.JobStarted) and event.by_user:
            self.panes.show_own_command()
        if not isinstance(event, ev.Text | ev.Reasoning | ev.ToolOutput):
            self.show_state()

    def show_state(self) -> None:
        state = self.session.state
        if not self._modes_under_way:
            self.mode = self.configuration.modes.stored(state.mode)
        if state.status == "running" and state.turn_started:
            self._clock.resume()
        else:
            self._clock.pause()
        set_title(self.panes.chat, state.title or self.project.name)
        self.panes.sessions.mark_open(Summary.of(state, self.session.elsewhere))
        self.panes.present(state)
        self.composer.request.present(state)
        self.panes.show_round(next((asked for asked in state.requests.values() if asked.round), None))
        self.composer.redraw(f"mode.{self.mode.id}")

    def on_session_list_changed(self, message: SessionList.Changed) -> None:
        title, bell = self.session.state.title or self.project.name, self.configuration.settings.bell
        signals = self._attention.signals(
            title, [each for each in message.sessions if each.state == "waiting"], bell
        )
        news = self._attention.news(message.sessions)
        if news and self.configuration.settings.notify and time.monotonic() - self.app.used_at > AWAY_S:
            signals += notification(news)
        if signals:
            self.app.write_to_terminal(signals)

    def _above(self, room: int) -> tuple[Row, Row]:
        state = self.session.state
        turn_mode = self.configuration.modes.stored(state.turn_mode)
        mode = status.mode_label(state, self.mode, turn_mode)
        activity = status.activity_label(state, self.session.elsewhere)
        spare = room - Segment.get_line_length(mode)
        return mode, activity or status.sandbox_reason(state, self.mode, spare)

    def _below(self, room: int) -> tuple[Row, Row]:
        prompt = self.composer.prompt
        if prompt.starts_with_mark and self.focused is prompt:
            return _command_label(prompt.holds_command), []
        model = status.model_label(
            self.session.state, self.setup.endpoint.model if self.setup.endpoint else ""
        )
        keys = [("mode.next", tr("mode", "模式")), ("review", tr("review", "审阅"))]
        keys += [("help", tr("help", "帮助")), ("palette", tr("commands", "命令"))]
        if not self.panes.sessions.display:
            keys += [("sessions", tr("sessions", "会话")), ("todos", tr("plan", "计划"))]
        keys = [(key_for(id), what) for id, what in keys]
        if self.focused is not self.composer.prompt:
            keys, model = [*shown_bindings(self), (key_for("interrupt"), tr("back", "返回"))], []
        return hints(keys, room - cells(model)), model

    def on_descendant_focus(self) -> None:
        self.show_state()


def _command_label(is_command: bool) -> Row:
    """What sending will do with text that starts with `!`."""
    if is_command:
        return [
            Segment(tr("Shell command, on your real files", "Shell 命令，作用于真实文件"), style("warning"))
        ]
    english = "A message. To run it instead, type ! at its start"
    return [Segment(tr(english, "将作为消息发送。如需运行，请在开头键入 !"), style("muted"))]
