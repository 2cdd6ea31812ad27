"""The main screen. It only connects: the session's events to the panes, and the user's wishes back."""

import asyncio
import re

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen

from zhiling_tui.agent.configuration import Configuration
from zhiling_tui.api import Session, request_once
from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store.records import OutputRow
from zhiling_tui.modes.mode import Mode
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import SessionFiles, Summary
from zhiling_tui.settings.redaction import redact
from zhiling_tui.ui import actions
from zhiling_tui.ui.actions import ACTIONS
from zhiling_tui.ui.chat.transcript import Transcript
from zhiling_tui.ui.internals import OrderlyApp
from zhiling_tui.ui.keymap import NO_KEY, key_for
from zhiling_tui.ui.panels.outputs import decide_on_output
from zhiling_tui.ui.panels.panes import NARROW, Panes
from zhiling_tui.ui.panels.pending import PendingList
from zhiling_tui.ui.panels.sessions import SessionList
from zhiling_tui.ui.plan.panel import PlanPanel
from zhiling_tui.ui.prompt import status
from zhiling_tui.ui.prompt.box import Prompt
from zhiling_tui.ui.prompt.completion import Suggestion
from zhiling_tui.ui.prompt.composer import Composer
from zhiling_tui.ui.prompt.memory import PromptText
from zhiling_tui.ui.prompt.options import REPRODUCE, REVIEW_FIRST
from zhiling_tui.ui.prompt.request import RequestBar
from zhiling_tui.ui.settings.setup import Setup
from zhiling_tui.ui.terminal.attention import Attention
from zhiling_tui.ui.text.wrap import Row, cells
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.bars import hints, shown_bindings
from zhiling_tui.ui.widgets.dialogs import set_title

_SLASH_COMMAND = re.compile(r"/([A-Za-z][\w-]*)(?:\s+(.*))?", re.DOTALL)


class Workspace(Screen[None]):
    """The main screen. It connects the open session with the chat, the prompt and the side panels."""

    AUTO_FOCUS = "Prompt"
    BINDINGS = [
        Binding("shift+tab", "cycle_mode", tr("next mode", "切换模式"), False, priority=True, id="mode.next"),
        Binding(
            "escape",
            "back",
            tr("interrupt, or back to the prompt", "中断，或回到输入框"),
            False,
            id="interrupt",
        ),
        Binding("tab", "app.focus_next", tr("next pane", "下一个窗格"), False, id="pane.next"),
        Binding(
            "pageup",
            "page(-1)",
            tr("scroll the chat up", "向上翻看对话"),
            False,
            priority=True,
            id="scroll.up",
        ),
        Binding(
            "pagedown",
            "page(1)",
            tr("scroll the chat down", "向下翻看对话"),
            False,
            priority=True,
            id="scroll.down",
        ),
        *(
            Binding(
                each.keys or NO_KEY,
                f"do('{each.name}')",
                each.description,
                False,
                priority=True,
                id=each.name,
            )
            for each in ACTIONS.values()
        ),
    ]

    app: OrderlyApp
    session: Session

    def __init__(self, files: SessionFiles, configuration: Configuration, mode: str, model: str) -> None:
        super().__init__()
        self.project = files.project
        self.setup = Setup(self, configuration)
        self.mode = configuration.modes.stored(mode or "agent")
        self.panes = Panes(self.project)
        self.composer = Composer(self._above, self._below, lambda text: redact(text, self.configuration.keys))
        self.attempt = self.composer.flash.attempt
        self.visited: set[SessionFiles] = set()
        self._attention = Attention()
        self._opening = files, mode, model
        self._modes_under_way = 0
        self._mark_shown = (False, False)
        self._sending = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield self.panes
        yield self.composer

    def on_mount(self) -> None:
        self._clock = self.set_interval(1, self.show_state, pause=True)
        self._connect(self._opening[0])
        self.attempt(self._begin(*self._opening))

    async def _begin(self, files: SessionFiles, mode: str, model: str) -> None:
        if mode:
            self.select_mode(self.mode)
        async with self._sending:
            await self.composer.switch_to(files)
            if model:
                await self.session.request(do.SetModel(model))
        await self.session.loaded.wait()
        self.run_worker(self.setup.follow_files())
        await self.setup.begin()

    @property
    def configuration(self) -> Configuration:
        return self.setup.configuration

    async def open(self, files: SessionFiles) -> None:
        self.set_focus(self.composer.prompt)
        if files != self.session.files:
            if self.session.state.status == "idle":
                await actions.changes.offer_to_remove_hooks(self)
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

    # From the session to the panes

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
        self.show_state()

    def _receive(self, event: ev.Event) -> None:
        self.panes.chat.add(event)
        if isinstance(event, ev.PlanChosen):
            self.panes.plan.follow(event.path)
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
        self.composer.request.present(state)
        self.panes.show_round(next((asked for asked in state.requests.values() if asked.round), None))
        self.composer.redraw(f"mode.{self.mode.id}")

    def on_session_list_changed(self, message: SessionList.Changed) -> None:
        title, bell = self.session.state.title or self.project.name, self.configuration.settings.bell
        if signals := self._attention.signals(title, message.waiting, bell):
            self.app.write_to_terminal(signals)

    def _above(self, room: int) -> tuple[Row, Row]:
        state = self.session.state
        turn_mode = self.configuration.modes.stored(state.turn_mode)
        activity = status.activity_label(state, self.session.elsewhere)
        return status.mode_label(state, self.mode, turn_mode), activity

    def _below(self, room: int) -> tuple[Row, Row]:
        prompt = self.composer.prompt
        if prompt.starts_with_mark and self.focused is prompt:
            return _command_label(prompt.holds_command), []
        model = status.model_label(
            self.session.state, self.setup.endpoint.model if self.setup.endpoint else ""
        )
        keys = [("mode.next", tr("mode", "模式")), ("review", tr("review", "审阅"))]
        keys += [("help", tr("help", "帮助")), ("palette", tr("commands", "命令"))]
        if self.size.width < NARROW:
            keys += [("sessions", tr("sessions", "会话")), ("todos", tr("plan", "计划"))]
        keys = [(key_for(id), what) for id, what in keys]
        if self.focused is not self.composer.prompt:
            keys, model = [*shown_bindings(self), (key_for("interrupt"), tr("back", "返回"))], []
        return hints(keys, room - cells(model)), model

    def on_descendant_focus(self) -> None:
        self.show_state()

    # From the user to the session

    def action_do(self, name: str) -> None:
        self.attempt(ACTIONS[name].run(self, ""))

    def action_cycle_mode(self) -> None:
        self.select_mode(self.configuration.modes.after(self.mode.id))

    def action_page(self, direction: int) -> None:
        if not self.composer.request.page(direction):
            self.panes.chat.page(direction)

    def action_back(self) -> None:
        if self.focused is not self.composer.prompt:
            self.composer.prompt.focus()
        elif self.composer.completions.items:
            self.composer.completions.close()
        elif self.session.state.status != "idle":
            self.attempt(self.interrupt())

    async def interrupt(self) -> None:
        self.composer.prompt.give_back(await self.session.interrupt())

    def on_text_area_changed(self) -> None:
        commands = [Suggestion(f"/{each.name}", each.description) for each in ACTIONS.values()]
        commands += [
            Suggestion(f"/mode {mode.id}", mode.description)
            for mode in self.configuration.modes.by_id.values()
        ]
        commands += [
            Suggestion(f"/{name}", one_line(skill.description))
            for name, skill in self.configuration.skills.items()
        ]
        prompt = self.composer.prompt
        typed = "" if prompt.recalling else prompt.before_caret
        self.composer.completions.complete(typed, commands, self.session.pending.changeset)
        if (mark := (prompt.starts_with_mark, prompt.holds_command)) != self._mark_shown:
            self._mark_shown = mark
            self.composer.redraw(f"mode.{self.mode.id}")

    def on_prompt_submitted(self, message: Prompt.Submitted) -> None:
        self.composer.flash.show("")
        self.attempt(self._submit(message.entry, self.mode, message.answers))

    async def _submit(self, entry: PromptText, mode: Mode, answers: str) -> str | None:
        text = entry.text
        command, state = _SLASH_COMMAND.fullmatch(text.strip()), self.session.state
        try:
            if command and (known := ACTIONS.get(command[1].lower())):
                return await known.run_typed(self, command[2] or "")
            if command and not command[2] and command[1].lower() not in self.configuration.skills:
                raise UserError(
                    tr(
                        f"There is no {text}. Type / to see the commands.",
                        f"没有命令 {text}。输入 / 查看所有命令。",
                    )
                )
            if not text:
                if state.last_turn and state.last_turn.outcome == "failed":
                    await self.session.request(do.Retry())
                return None
            self.panes.chat.follow()
            async with self._sending:
                await self.composer.remember(entry)
                if entry.command and text[1:].strip():
                    await self.session.request(do.RunOwn(text[1:].strip()))
                elif asked := state.requests.get(answers):
                    await self.session.answer(
                        *self.composer.request.answer_for(asked, text), request=asked.id
                    )
                else:
                    await self.session.request(do.Send(text, mode.id))
            return None
        except UserError:
            self.composer.prompt.give_back(text, entry.command)
            raise

    def on_request_bar_chosen(self, message: RequestBar.Chosen) -> None:
        if message.asked.kind != "question" and message.option == REVIEW_FIRST:
            self.action_do("review")
        elif message.asked.round and message.option == REPRODUCE:
            self.attempt(self.session.request(do.RunOwn(message.asked.round.command)))
        else:
            self.attempt(self.session.answer(message.option, request=message.asked.id))

    def on_session_list_wanted(self, message: SessionList.Wanted) -> None:
        if message.session is None or message.action == "new":
            self.action_do("new")
            return
        session = message.session
        files = SessionFiles(self.project, session.id)
        if message.action == "rename":
            self.attempt(actions.sessions.rename_session(self, files, session.title))
        elif message.action == "delete":
            self.attempt(actions.sessions.delete_session(self, files, session.title, session.pending))
        else:
            self.attempt(self.open(files))

    def on_pending_list_chosen(self, message: PendingList.Chosen) -> None:
        if isinstance(message.item, OutputRow):
            self.attempt(decide_on_output(self.app, self.session, message.item))
        else:
            self.attempt(actions.changes.review(self, message.item.path))

    def on_plan_panel_implement(self, message: PlanPanel.Implement) -> None:
        self.attempt(actions.modes.start_plan(self, message.path, message.todos, message.fresh))

    def on_plan_panel_chosen(self, message: PlanPanel.Chosen) -> None:
        self.attempt(self.session.request(do.ChoosePlan(message.path)))

    def on_transcript_copy(self, message: Transcript.Copy) -> None:
        self.attempt(actions.view.copy(self, message.text))


def _command_label(is_command: bool) -> Row:
    """What sending will do with text that starts with `!`."""
    if is_command:
        return [
            Segment(tr("Shell command, on your real files", "Shell 命令，作用于真实文件"), style("warning"))
        ]
    english = "A message. To run it instead, type ! at its start"
    return [Segment(tr(english, "将作为消息发送。如需运行，请在开头键入 !"), style("muted"))]
