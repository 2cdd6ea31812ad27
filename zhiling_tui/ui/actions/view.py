"""Actions on the screen itself."""

import asyncio

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder, state_home
from zhiling_tui.base.text import storable
from zhiling_tui.ui.actions.action import action
from zhiling_tui.ui.terminal.editor import edit_bytes
from zhiling_tui.ui.workspace import Workspace


@action("sessions", tr("show or hide the sessions", "显示或隐藏会话列表"), "ctrl+l,f2")
async def show_sessions(workspace: Workspace, _: str) -> None:
    workspace.panes.toggle(workspace.panes.sessions)


@action("todos", tr("show or hide the plan and pending files", "显示或隐藏计划与待审阅文件"), "ctrl+t,f3")
async def show_todos(workspace: Workspace, _: str) -> None:
    workspace.panes.toggle(workspace.panes.plan)


@action("editor", tr("write the message in $EDITOR", "用 $EDITOR 编写消息"), "ctrl+g")
async def write_in_editor(workspace: Workspace, _: str) -> None:
    prompt = workspace.composer.prompt
    edited = await edit_bytes(workspace.app, "message.md", prompt.whole_text.encode())
    prompt.set_text(edited.decode("utf-8-sig", "replace").rstrip())


@action("unfold", tr("unfold or fold all tool calls", "展开或折叠所有工具调用"), "ctrl+o")
async def unfold(workspace: Workspace, _: str) -> None:
    workspace.panes.chat.toggle_all()


def _to_copy(workspace: Workspace, text: str) -> str:
    if not (text := text or workspace.panes.chat.last_answer()):
        raise UserError(tr("There is no answer to copy yet.", "还没有可复制的回复。"))
    return text


@action("copy", tr("copy the last answer", "复制上一条回复"))
async def copy(workspace: Workspace, text: str) -> str:
    workspace.app.copy_to_clipboard(_to_copy(workspace, text))
    return tr(
        "Sent to the terminal. If it cannot be pasted: /save writes it to a file, /mouse lets you select it.",
        "已发给终端。若无法粘贴：/save 存为文件，/mouse 改用鼠标直接选择。",
    )


@action("save", tr("write what was last copied to a file", "把上次复制的内容存为文件"))
async def save_copied(workspace: Workspace, _: str) -> str:
    text, path = _to_copy(workspace, workspace.app.clipboard), state_home() / "copied.txt"
    await asyncio.to_thread(private_folder, path.parent)
    await asyncio.to_thread(write_atomically, path, storable(text).encode(), mode=0o600)
    return tr(f"Saved {path}", f"已保存 {path}")


@action("mouse", tr("leave the mouse to the terminal, or take it back", "开关鼠标，关闭后可直接选中文字"))
async def toggle_mouse(workspace: Workspace, _: str) -> str:
    await workspace.setup.save("mouse", on := not workspace.configuration.settings.mouse)
    if on:
        return tr("The mouse clicks and scrolls here again.", "鼠标已恢复点击和滚动。")
    return tr(
        "The terminal selects with the mouse now. /mouse undoes this.",
        "现在可用鼠标在终端中选择；/mouse 恢复。",
    )


@action("picture", tr("enlarge the latest picture", "放大最近的图片"))
async def picture(workspace: Workspace, _: str) -> None:
    from zhiling_tui.ui.pictures.screen import enlarge_latest

    enlarge_latest(workspace.app, workspace.panes.chat.pictures)


@action("theme", tr("choose a theme", "选择主题"), takes=".+")
async def theme(workspace: Workspace, name: str) -> None:
    from zhiling_tui.ui.settings.preferences import choose_theme

    await choose_theme(workspace, name)


@action("help", tr("list the keys", "查看按键"), "f1")
async def show_help(workspace: Workspace, _: str) -> None:
    await workspace.app.run_action("help")
