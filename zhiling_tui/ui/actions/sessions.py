"""Actions on sessions and turns."""

from typing import TYPE_CHECKING

from zhiling_tui.base.language import count_files, tr
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui.actions.action import action
from zhiling_tui.ui.actions.changes import offer_to_remove_hooks
from zhiling_tui.ui.dialogs import ask_text, confirm
from zhiling_tui.worker import protocol as do

if TYPE_CHECKING:
    from zhiling_tui.ui.workspace import Workspace


@action("new", tr("start a new session", "新建会话"), "ctrl+n")
async def new_session(workspace: "Workspace", _: str) -> None:
    await workspace.open(SessionFiles.new(workspace.project))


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


@action("retry", tr("try the failed turn again", "重试失败的一轮"))
async def retry(workspace: "Workspace", _: str) -> None:
    await workspace.link.request(do.Retry())


@action("quit", tr("quit", "退出"), "ctrl+q")
async def leave(workspace: "Workspace", _: str) -> None:
    await workspace.composer.save_draft()
    await offer_to_remove_hooks(workspace)
    workspace.app.exit()
