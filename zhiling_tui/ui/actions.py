"""What the user can ask of the workspace. Keys, the palette, help and `/commands` all read this."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import count_files, count_hooks, tr
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.shell.prefixes import allowed_prefixes, set_allowed
from zhiling_tui.ui.dialogs import Choice, ask_text, confirm, pick
from zhiling_tui.ui.editor import edit_bytes
from zhiling_tui.worker import protocol as do

if TYPE_CHECKING:
    from zhiling_tui.ui.workspace import Workspace

# Gets the text after the `/command`, and returns a line to flash, if any.
Run = Callable[["Workspace", str], Awaitable[str | None]]


@dataclass(frozen=True)
class Action:
    name: str
    description: str
    keys: str
    run: Run
    takes: str  # a pattern for what may follow the `/command`

    async def run_typed(self, workspace: "Workspace", text: str) -> str | None:
        if text and not re.fullmatch(self.takes, text, re.IGNORECASE):
            raise UserError(
                tr(
                    f"/{self.name} does not take that. To send it as a message, leave out the /.",
                    f"/{self.name} 不接受这样的参数。若要作为消息发送，请去掉开头的 /。",
                )
            )
        return await self.run(workspace, text)


ACTIONS: dict[str, Action] = {}


def action(name: str, description: str, keys: str = "", takes: str = "") -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        ACTIONS[name] = Action(name, description, keys, run, takes)
        return run

    return register


@action("review", tr("review the pending changes", "审阅更改"), "ctrl+r", takes=r"\S+")
async def review(workspace: "Workspace", path: str) -> str | None:
    from zhiling_tui.ui.review.screen import ReviewScreen

    return await workspace.app.push_screen_wait(ReviewScreen(workspace.link, path))


@action("mode", tr("choose a mode", "选择模式"), takes=".+")
async def choose_mode(workspace: "Workspace", name: str) -> None:
    from zhiling_tui.tools.registry import Offer
    from zhiling_tui.ui.preferences import powers, show_custom_modes

    modes = workspace.configuration.modes
    order = list(modes.by_id.values())
    settings = workspace.configuration.settings
    choices: list[Choice[str | bool]] = [
        Choice(mode.id, mode.name, mode.description, powers(Offer(mode, settings)), f"mode.{mode.id}")
        for mode in order
    ]
    choices.append(
        Choice(
            True,
            tr("Custom…", "自定义…"),
            tr("Make or edit a mode of your own", "新建或编辑自己的模式"),
            role="muted",
        )
    )
    start = order.index(workspace.mode)
    chosen: str | bool | None = name
    if not name:
        chosen = await pick(workspace.app, tr("Mode", "模式"), choices, start=start)
    if isinstance(chosen, str):
        workspace.select_mode(modes.named(chosen))
    elif chosen:
        await show_custom_modes(workspace)


@action("model", tr("choose a model", "选择模型"), takes=r"\S+|local:.+")
async def choose_model(workspace: "Workspace", name: str) -> None:
    await workspace.setup.choose_model(name)


@action("implement", tr("carry the plan out, in agent mode", "以智能体模式实施计划"), "f5")
async def implement(workspace: "Workspace", _: str) -> None:
    workspace.panes.plan.implement()


async def start_plan(workspace: "Workspace", path: str, todos: list[str], fresh: bool) -> None:
    await workspace.open(SessionFiles.new(workspace.project) if fresh else workspace.link.files.main)
    workspace.panes.chat.follow()
    await workspace.link.request(do.Implement(path, todos))


@action("plan", tr("read the plan", "阅读计划"))
async def read_plan(workspace: "Workspace", _: str) -> None:
    workspace.panes.plan.read()


@action("board", tr("open the task board", "打开任务看板"), "f4")
async def board(workspace: "Workspace", _: str) -> None:
    from zhiling_tui.ui.board.screen import BoardScreen

    if not workspace.configuration.settings.agent_task_board_mode_enabled:
        about = tr(
            "The agent then keeps cards that all of this project's sessions share.",
            "开启后，智能体会维护本项目所有会话共用的任务卡片。",
        )
        if not await confirm(
            workspace.app, tr("Switch the task board on?", "开启任务看板？"), about, tr("Switch on", "开启")
        ):
            return
        await workspace.setup.save("agentTaskBoardModeEnabled", True)
    if start := await workspace.app.push_screen_wait(BoardScreen(workspace.project)):
        await workspace.open(SessionFiles(workspace.project, start.session))
        if start.message:
            await workspace.link.request(do.Send(start.message))


@action("settings", tr("change the settings", "修改设置"))
async def settings(workspace: "Workspace", _: str) -> None:
    from zhiling_tui.ui.preferences import show_settings

    await show_settings(workspace)


@action("trust", tr("trust this project's settings", "信任此项目的设置"))
async def trust(workspace: "Workspace", _: str) -> str | None:
    from zhiling_tui.ui.preferences import ask_for_trust

    return await ask_for_trust(workspace)


@action("new", tr("start a new session", "新建会话"), "ctrl+n")
async def new_session(workspace: "Workspace", _: str) -> None:
    await workspace.open(SessionFiles.new(workspace.project))


@action("sessions", tr("show or hide the sessions", "显示或隐藏会话列表"), "ctrl+l,f2")
async def show_sessions(workspace: "Workspace", _: str) -> None:
    workspace.panes.toggle(workspace.panes.sessions)


@action("todos", tr("show or hide the plan and pending files", "显示或隐藏计划与待审阅文件"), "ctrl+t,f3")
async def show_todos(workspace: "Workspace", _: str) -> None:
    workspace.panes.toggle(workspace.panes.plan)


@action("rename", tr("rename this session", "重命名当前会话"), takes=".+")
async def rename(workspace: "Workspace", title: str) -> None:
    await rename_session(workspace, workspace.link.files, workspace.link.state.title, title)


async def rename_session(workspace: "Workspace", files: SessionFiles, old: str, new: str = "") -> None:
    if title := new or await ask_text(workspace.app, tr("Rename the session", "重命名会话"), value=old):
        await workspace.request_of(files, do.Rename(title))


@action("delete", tr("delete this session", "删除当前会话"))
async def delete(workspace: "Workspace", _: str) -> None:
    state = workspace.link.state
    await delete_session(workspace, workspace.link.files, state.title, state.pending)


async def delete_session(workspace: "Workspace", files: SessionFiles, title: str, pending: int) -> None:
    held = count_files(pending)
    loss = (
        tr(f"\nIts pending changes ({held}) go with it.", f"\n其中待审阅的更改（{held}）也会一并删除。")
        if pending
        else ""
    )
    if await confirm(
        workspace.app,
        tr("Delete this session?", "删除这个会话？"),
        title + loss,
        tr("Delete", "删除"),
        careful=True,
    ):
        if files == workspace.link.files:
            await workspace.open(SessionFiles.new(workspace.project))
        await workspace.request_of(files, do.Delete())


@action("undo", tr("take back the last apply", "撤销上一次应用"))
async def undo(workspace: "Workspace", _: str) -> None:
    await workspace.link.request(do.Undo())


@action("redo", tr("apply again what was undone", "重做已撤销的应用"))
async def redo(workspace: "Workspace", _: str) -> None:
    await workspace.link.request(do.Redo())


@action("auto", tr("switch auto-apply for this session", "开关本会话的自动应用"), takes="on|off")
async def switch_auto_apply(workspace: "Workspace", word: str) -> str:
    on = word.lower() == "on" if word else not workspace.link.state.auto_apply
    await workspace.link.request(do.SetAutoApply(on))
    if on:
        return tr(
            "Changes are now applied without review. /undo takes them back.",
            "更改将不经审阅直接应用，可用 /undo 撤销。",
        )
    return tr("Changes wait for your review again.", "更改将重新等待你的审阅。")


@action("jobs", tr("list the background jobs, or stop one", "查看或停止后台任务"))
async def jobs(workspace: "Workspace", _: str) -> str | None:
    choices = [
        Choice(job, job.command, hint=tr("enter: stop", "enter：停止"))
        for job in workspace.link.state.jobs.values()
    ]
    if not choices:
        return tr("No job is running.", "没有正在运行的任务。")
    job = await pick(workspace.app, tr("Running jobs", "运行中的任务"), choices)
    if job and await confirm(
        workspace.app, tr("Stop this job?", "停止这个任务？"), job.command, tr("Stop", "停止")
    ):
        await workspace.link.request(do.StopJob(job.id))
    return None


@action("sandbox", tr("see how commands run, and which never ask", "查看命令的运行方式和免询问的命令"))
async def sandbox(workspace: "Workspace", _: str) -> str | None:
    probed = workspace.link.state.sandbox
    line = tr(
        "Commands run in the sandbox, and what they write is reviewed.",
        "命令在沙箱中运行，其写入同样需要审阅。",
    )
    if probed and not probed.on:
        line = tr(
            f"Commands ask first. There is no sandbox: {probed.reason}.",
            f"命令会先询问。没有沙箱：{probed.reason}。",
        )
    prefixes = await asyncio.to_thread(allowed_prefixes, workspace.project)
    choices = [
        Choice(prefix, f"{prefix} …", hint=tr("enter: ask again", "enter：恢复询问")) for prefix in prefixes
    ]
    if not choices:
        return line
    if prefix := await pick(workspace.app, tr("Always allowed here", "本项目中总是允许"), choices, line):
        await asyncio.to_thread(set_allowed, workspace.project, prefix, False)
    return None


@action("log", tr("go to the debug log", "查看调试日志"), "f6")
async def debug_log(workspace: "Workspace", _: str) -> None:
    if (pane := workspace.panes.debug) is None:
        raise UserError(
            tr(
                "No debug round is waiting. Describe the fault in debug mode.",
                "当前没有调试轮次。请在调试模式下描述故障。",
            )
        )
    workspace.set_focus(workspace.composer.prompt if pane.has_focus else pane)


@action("clean", tr("remove this session's debug hooks", "移除本会话的调试钩子"))
async def clean(workspace: "Workspace", _: str) -> str | None:
    had_hooks = workspace.link.state.hooks
    await workspace.link.request(do.RemoveHooks())
    await workspace.link.read_changes()
    return await review(workspace, "") if had_hooks and workspace.link.state.hooks else None


async def offer_to_remove_hooks(workspace: "Workspace") -> None:
    state = workspace.link.state
    if state.hooks:
        choices = [
            Choice(True, tr("Remove them first", "先移除")),
            Choice(False, tr("Leave them in", "保留")),
        ]
        later = tr("`zhiling debug clean` removes them at any time.", "随时可用 `zhiling debug clean` 移除。")
        title = tr(f"Still there: {count_hooks(state.hooks)}", f"还有 {count_hooks(state.hooks)}")
        if await pick(workspace.app, title, choices, later, start=state.status != "idle"):
            await clean(workspace, "")


@action("retry", tr("try the failed turn again", "重试失败的一轮"))
async def retry(workspace: "Workspace", _: str) -> None:
    await workspace.link.request(do.Retry())


@action("editor", tr("write the message in $EDITOR", "用 $EDITOR 编写消息"), "ctrl+g")
async def write_in_editor(workspace: "Workspace", _: str) -> None:
    prompt = workspace.composer.prompt
    edited = await edit_bytes(workspace.app, "message.md", prompt.text.encode())
    prompt.set_text(edited.decode("utf-8-sig", "replace").rstrip())


@action("unfold", tr("unfold or fold all tool calls", "展开或折叠所有工具调用"), "ctrl+o")
async def unfold(workspace: "Workspace", _: str) -> None:
    workspace.panes.chat.toggle_all()


@action("copy", tr("copy the last answer", "复制上一条回答"))
async def copy(workspace: "Workspace", text: str) -> str:
    if not (text := text or workspace.panes.chat.last_answer()):
        raise UserError(tr("There is no answer to copy yet.", "还没有可复制的回答。"))
    workspace.app.copy_to_clipboard(text)
    return tr(
        "Sent to the terminal's clipboard. If nothing arrives, select with shift held down.",
        "已发往终端剪贴板。若未生效，请按住 shift 用鼠标选择。",
    )


@action("theme", tr("choose a theme", "选择主题"), takes=r"\S+")
async def choose_theme(workspace: "Workspace", name: str) -> None:
    from zhiling_tui.ui.theme import theme_names, use_theme

    choices = [Choice(theme, theme) for theme in theme_names()]
    if chosen := name or await pick(workspace.app, tr("Theme", "主题"), choices):
        use_theme(workspace.app, chosen)
        await workspace.setup.save("theme", chosen)


@action("help", tr("list the keys", "查看按键"))
async def show_help(workspace: "Workspace", _: str) -> None:
    await workspace.app.run_action("help")


@action("quit", tr("quit", "退出"), "ctrl+q")
async def leave(workspace: "Workspace", _: str) -> None:
    await workspace.composer.save_draft()
    await offer_to_remove_hooks(workspace)
    workspace.app.exit()
