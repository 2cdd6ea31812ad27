"""The workspace in `zhiling demo`: a last row names the next key, and the prompt holds the next message."""

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from zhiling_tui.agent.configuration import load_configuration
from zhiling_tui.agent.request_wording import REPRODUCE, REVIEW_FIRST
from zhiling_tui.base.language import tr
from zhiling_tui.demo.script import Script
from zhiling_tui.demo.steps import TESTS, holds
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui.app import ZhilingApp
from zhiling_tui.ui.review.recheck import RecheckDialog
from zhiling_tui.ui.review.screen import ReviewScreen
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.lines import Lines
from zhiling_tui.ui.widgets.listing import spread

Hint = tuple[str, str]  # a key, and what it does


class _Guide(Lines):
    DEFAULT_CSS = "_Guide { height: 1; padding: 0 1; background: $surface; }"
    app: "TourApp"

    def rows(self, width: int, height: int) -> list[Strip]:
        key, what = self.app.hint
        cap = Segment(f" {key} " if key else "", style("accent") + Style(bold=True, reverse=True))
        left = [cap, Segment(f" {what}", style("text" if key else "muted"))]
        return [Strip(spread(left, [Segment(self.app.progress, style("accent"))], width))]


class TourApp(ZhilingApp):
    """The app as `zhiling demo` runs it, with a guide that names the next key to press."""

    def __init__(self, script: Script) -> None:
        super().__init__(SessionFiles.new(script.project), load_configuration(script.project))
        self.hint: Hint = "", ""
        self._script, self._shown_step = script, 0
        self._offered: tuple[str, object] = "", None  # the session and last turn when the prompt was filled

    @property
    def progress(self) -> str:
        steps, at = self._script.steps, self._shown_step
        count = f"{at + 1}/{len(steps) - 1} " if at < len(steps) - 1 else ""
        return tr("demo · ", "演示 · ") + count + steps[at].title

    def terminal_ended(self) -> None:
        self.exit(return_code=1)  # so that no workspace is opened after it

    def on_mount(self) -> None:
        self.set_interval(0.05, self._guide)

    def _guide(self) -> None:
        if not self.screen_stack:  # the timer can fire once more while the app closes
            return
        screen = self.screen
        if not (screen.is_mounted and self.workspace.session.loaded.is_set()):
            return
        if isinstance(screen, ReviewScreen):
            self.hint = _in_review(screen)
        elif isinstance(screen, RecheckDialog):
            is_over = screen.has_ended
            self.hint = (
                ("esc", tr("now what you apply is what was tested", "现在，要应用的正是测试过的"))
                if is_over
                else ("", "")
            )
        else:
            self.hint = self._in_workspace() if screen is self.workspace else ("", "")
        if (screen is self.workspace or isinstance(screen, ReviewScreen)) and not screen.query(_Guide):
            screen.mount(_Guide())
        for each in self.screen_stack:
            for guide in each.query(_Guide):
                guide.redraw()

    def _in_workspace(self) -> Hint:
        workspace, script = self.workspace, self._script
        state, prompt = workspace.session.state, workspace.composer.prompt
        if not prompt.has_focus:
            return "esc", tr("back to the prompt", "回到输入框")
        if state.requests:
            return self._at_request()
        if state.status != "idle":
            return "", tr("The script speaks; the tools are real.", "脚本在扮演模型，工具都是真的。")
        if state.pending and state.hooks and not script.begun:
            return "ctrl+r", tr("review the clean-up", "审阅清理结果")
        if state.pending:
            return "ctrl+r", tr(
                "review: nothing is written until you apply", "审阅更改：应用之前不会写入文件"
            )
        self._shown_step = script.at
        if not script.step.mode:
            return "ctrl+q", tr("leave the demo, and start for real", "退出演示，正式开始")
        if not script.message:
            return "f5" if workspace.panes.plan.followed.path else "", tr("implement the plan", "实施计划")
        if state.parent or (script.step.fresh and state.messages and not script.begun):
            return "ctrl+n", tr("start a new session for the next task", "为下一件事新建一个会话")
        session, turn = self._offered
        if session != state.id or turn is not state.last_turn:
            self._offered = state.id, state.last_turn
            workspace.select_mode(workspace.configuration.modes.named(script.step.mode))
            prompt.set_text(prompt.text or script.message)
        if not prompt.text:
            return "", tr("Type anything, and press enter.", "随便输入点什么，再按 enter。")
        if not script.at:
            return "enter", tr("send this; a script plays the model", "发送这条消息；模型由脚本扮演")
        name = workspace.mode.name.lower()
        return "enter", tr(f"send this, in {name} mode", f"以{name}模式发送这条消息")

    def _at_request(self) -> Hint:
        request, session = self.workspace.composer.request, self.workspace.session
        if not (request.settled_id and request.current) or session.state.jobs:
            return "", ""
        answer = "mark_as_fixed" if self._script.fix_proposed else "proceed"
        wishes = {
            REVIEW_FIRST: tr("review and apply the changes first", "先审阅并应用更改"),
            "allow": tr("run it: with no sandbox, commands ask first", "运行：没有沙箱时，命令要先经你同意"),
            REPRODUCE: tr("run the program, and watch the log", "运行程序，观察日志"),
            "proceed": tr("proceed: the agent reads the log", "继续：让智能体分析日志"),
            "mark_as_fixed": tr(
                "mark as fixed, if the log has g near 9.8", "日志里的 g 接近 9.8，就标记为已修复"
            ),
        }
        order = [REVIEW_FIRST, "allow", REPRODUCE if request.current == REPRODUCE else answer]
        wanted = next((each for each in order if each in request.items), request.current)
        away = request.items.index(wanted) - request.cursor
        return "↓" if away > 0 else "↑" if away else "enter", wishes.get(wanted, "")


def _in_review(screen: ReviewScreen) -> Hint:
    changes, document = screen.review.changes, screen.browser.document
    if not changes:
        return "esc", tr("back to the chat", "返回对话")
    if not (document and screen.browser.trusted):
        return "", ""
    hunk = document.hunk_at(screen.view.cursor)
    if TESTS not in changes or all(map(screen.review.is_decided, changes.values())):
        if TESTS in changes and screen.review.session.state.checks and not screen.header.is_current:
            return "", ""
        if TESTS in changes and screen.header.checks and screen.header.checks[0].standing.is_stale:
            return "r", tr(
                "run the tests again: they saw the rejected hunk", "重新运行测试：上次测试包含被拒绝的那一处"
            )
        return "enter", tr("apply: only now are files written", "应用：到这一步才写入文件")
    if hunk and holds(document.diff.excerpt(hunk.units), "rounding"):
        return "n", tr("reject this hunk: it rounds a measured value", "拒绝这一处：它把实测值取整了")
    return "y", tr("accept this hunk", "接受这一处")
