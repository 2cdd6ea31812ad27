"""Actions on the screen itself."""

from typing import TYPE_CHECKING

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.ui.actions.action import action
from zhiling_tui.ui.dialogs import Choice, pick
from zhiling_tui.ui.editor import edit_bytes

if TYPE_CHECKING:
    from zhiling_tui.ui.workspace import Workspace


@action("sessions", tr("show or hide the sessions", "显示或隐藏会话列表"), "ctrl+l,f2")
async def show_sessions(workspace: "Workspace", _: str) -> None:
    workspace.panes.toggle(workspace.panes.sessions)


@action("todos", tr("show or hide the plan and pending files", "显示或隐藏计划与待审阅文件"), "ctrl+t,f3")
async def show_todos(workspace: "Workspace", _: str) -> None:
    workspace.panes.toggle(workspace.panes.plan)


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


@action("picture", tr("enlarge the latest picture", "放大最近的图片"))
async def picture(workspace: "Workspace", _: str) -> None:
    from zhiling_tui.ui.pictures.screen import enlarge_latest

    enlarge_latest(workspace.app, workspace.panes.chat)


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
