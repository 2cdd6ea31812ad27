"""What the keys, the prompt and the panes' messages do in the workspace."""

import asyncio
import re

from textual.binding import Binding

from zhiling_tui.agent.configuration import Configuration
from zhiling_tui.agent.request_wording import REPRODUCE, REVIEW_FIRST
from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store.records import OutputRow
from zhiling_tui.modes.mode import Mode
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui import actions
from zhiling_tui.ui.actions import ACTIONS
from zhiling_tui.ui.actions.action import ALIASES
from zhiling_tui.ui.chat.transcript import Transcript
from zhiling_tui.ui.keymap import NO_KEY
from zhiling_tui.ui.panels.jobs import JobsPanel
from zhiling_tui.ui.panels.outputs import decide_on_output
from zhiling_tui.ui.panels.pending import PendingList
from zhiling_tui.ui.panels.sessions import SessionList
from zhiling_tui.ui.plan.panel import PlanPanel
from zhiling_tui.ui.prompt.box import Prompt
from zhiling_tui.ui.prompt.completion import Suggestion
from zhiling_tui.ui.prompt.memory import PromptText
from zhiling_tui.ui.prompt.request import RequestBar
from zhiling_tui.ui.workspace import Workspace

_SLASH_COMMAND = re.compile(r"/([A-Za-z][\w:-]*)(?:\s+(.*))?", re.DOTALL)


class MainScreen(Workspace):
    """The workspace with its controls: it turns what the user does into actions and commands."""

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

    def __init__(self, files: SessionFiles, configuration: Configuration, mode: str, model: str) -> None:
        super().__init__(files.project, configuration, mode)
        self._opening = files, mode, model
        self._mark_shown = (False, False)
        self._sending = asyncio.Lock()

    def on_mount(self) -> None:
        self.start(self._opening[0])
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
        await self.setup.reload()
        await self._ask_before_work()

    async def _ask_before_work(self) -> None:
        if self.configuration.untrusted:
            from zhiling_tui.ui.settings.trusting import ask_for_trust

            await ask_for_trust(self, again=False)
        if self.setup.endpoint is None:
            await actions.modes.choose_model(self, "")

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
        elif self.session.state.works_here or self.session.state.requests:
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
            for name, skill in self.configuration.commands.items()
            if name not in ACTIONS
        ]
        commands += [
            Suggestion(f"/{alias}", ACTIONS[name].description)
            for alias, name in ALIASES.items()
            if alias not in self.configuration.commands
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
            name = command[1].lower() if command else ""
            name = name if name in self.configuration.commands else ALIASES.get(name, name)
            if command and (known := ACTIONS.get(name)):
                return await known.run_typed(self, command[2] or "")
            is_prompt = command and (
                command[1].lower() in self.configuration.commands or "mcp__" in command[1]
            )
            if command and not command[2] and not is_prompt:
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

    def on_jobs_panel_wanted(self, message: JobsPanel.Wanted) -> None:
        act = actions.jobs.stop_job if message.to_stop else actions.jobs.show_output
        self.attempt(act(self, message.job.id))

    def on_plan_panel_implement(self, message: PlanPanel.Implement) -> None:
        self.attempt(actions.modes.start_plan(self, message.path, message.todos, message.fresh))

    def on_plan_panel_chosen(self, message: PlanPanel.Chosen) -> None:
        self.attempt(self.session.request(do.ChoosePlan(message.path)))

    def on_transcript_copy(self, message: Transcript.Copy) -> None:
        self.attempt(actions.view.copy(self, message.text))
