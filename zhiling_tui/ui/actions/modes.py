"""Actions that choose how the agent works, and on what."""

from zhiling_tui.api import commands as do
from zhiling_tui.base.language import tr
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui.actions.action import action
from zhiling_tui.ui.widgets.dialogs import Choice, confirm, pick
from zhiling_tui.ui.workspace import Workspace


@action("mode", tr("choose a mode", "选择模式"), takes=".+")
async def choose_mode(workspace: Workspace, name: str) -> None:
    from zhiling_tui.tools.registry import Toolset
    from zhiling_tui.ui.settings.preferences import powers, show_custom_modes

    modes = workspace.configuration.modes
    order = list(modes.by_id.values())
    settings = workspace.configuration.settings
    choices: list[Choice[str | bool]] = [
        Choice(mode.id, mode.name, mode.description, powers(Toolset(mode, settings)), f"mode.{mode.id}")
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
    start = order.index(workspace.mode) if workspace.mode in order else 0
    chosen: str | bool | None = name
    if not name:
        chosen = await pick(workspace.app, tr("Mode", "模式"), choices, start=start)
    if isinstance(chosen, str):
        workspace.select_mode(modes.named(chosen))
    elif chosen:
        await show_custom_modes(workspace)


@action("model", tr("choose a model", "选择模型"), takes=r"\S+|local:.+")
async def choose_model(workspace: Workspace, name: str) -> None:
    from zhiling_tui.ui.settings.model_choice import switch_model

    await switch_model(workspace, name)


@action("implement", tr("carry the plan out, in agent mode", "以智能体模式实施计划"), "f5")
async def implement(workspace: Workspace, _: str) -> None:
    workspace.panes.plan.implement()


async def start_plan(workspace: Workspace, path: str, todos: list[str], fresh: bool) -> None:
    await workspace.open(SessionFiles.new(workspace.project) if fresh else workspace.session.files.main)
    workspace.panes.chat.follow()
    await workspace.session.request(do.Implement(path, todos))


@action("plan", tr("read the plan", "阅读计划"))
async def read_plan(workspace: Workspace, _: str) -> None:
    workspace.panes.plan.read()


@action("board", tr("open the task board", "打开任务看板"), "f4")
async def board(workspace: Workspace, _: str) -> None:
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
            await workspace.session.request(do.Send(start.message))


@action("settings", tr("change the settings", "修改设置"))
async def settings(workspace: Workspace, _: str) -> None:
    from zhiling_tui.ui.settings.preferences import show_settings

    await show_settings(workspace)


@action("mcp", tr("see and reconnect the MCP servers", "查看并重新连接 MCP 服务器"))
async def mcp(workspace: Workspace, _: str) -> str | None:
    from zhiling_tui.ui.settings.mcp_servers import show_mcp_servers

    return await show_mcp_servers(workspace)


@action("trust", tr("trust this project's settings", "信任此项目的设置"))
async def trust(workspace: Workspace, _: str) -> str | None:
    from zhiling_tui.ui.settings.trusting import ask_for_trust

    return await ask_for_trust(workspace, again=True)
