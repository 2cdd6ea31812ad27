"""Actions on sessions and turns."""

import asyncio
import contextlib
import os
import shlex

from zhiling_tui.api import commands as do
from zhiling_tui.api import ends_with_this_process
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui.actions.action import action
from zhiling_tui.ui.debug.leftovers import offer_to_remove_hooks
from zhiling_tui.ui.widgets.dialogs import Choice, ask_text, pick
from zhiling_tui.ui.workspace import Workspace

_STOP_S = 8


@action("new", tr("start a new session", "新建会话"), "ctrl+n")
async def new_session(workspace: Workspace, _: str) -> None:
    await workspace.open(SessionFiles.new(workspace.project))


@action("rename", tr("rename this session", "重命名当前会话"), takes=".+")
async def rename(workspace: Workspace, title: str) -> None:
    await rename_session(workspace, workspace.session.files, workspace.session.state.title, title)


async def rename_session(workspace: Workspace, files: SessionFiles, old: str, new: str = "") -> None:
    if title := new or await ask_text(workspace.app, tr("Rename the session", "重命名会话"), value=old):
        await workspace.request_of(files, do.Rename(title))


@action("delete", tr("delete this session", "删除当前会话"))
async def delete(workspace: Workspace, _: str) -> None:
    state = workspace.session.state
    await delete_session(workspace, workspace.session.files, state.title, state.pending)


async def delete_session(workspace: Workspace, files: SessionFiles, title: str, pending: int) -> None:
    held = count_files(pending)
    loss = (
        tr(f"\nIts pending changes ({held}) go with it.", f"\n其中待审阅的更改（{held}）也会一并删除。")
        if pending
        else ""
    )
    choices: list[Choice[do.Delete | None]] = [Choice(do.Delete(), tr("Delete", "删除"))]
    if live := (await asyncio.to_thread(lambda: files.fold(files.read().events))).followed:
        ids = one_line(", ".join(live))
        loss += tr(f"\nStill on the cluster: {ids}.", f"\n仍在集群上的作业：{ids}。")
        choices = [
            Choice(do.Delete("cancel"), tr("Cancel its jobs and delete", "取消作业并删除")),
            Choice(do.Delete("leave"), tr("Delete, and leave its jobs running", "删除，作业继续运行")),
        ]
    choices.append(Choice(None, tr("Keep the session", "保留会话") if live else tr("Cancel", "取消")))
    question = tr("Delete this session?", "删除这个会话？")
    if wish := await pick(workspace.app, question, choices, title + loss, start=len(choices) - 1):
        if files == workspace.session.files:
            await workspace.open(SessionFiles.new(workspace.project))
        await workspace.request_of(files, wish)


@action("retry", tr("try the failed turn again", "重试上一轮"))
async def retry(workspace: Workspace, _: str) -> None:
    await workspace.session.request(do.Retry())


@action("quit", tr("quit", "退出"), "ctrl+q")
async def leave(workspace: Workspace, _: str) -> None:
    await workspace.composer.save_draft()
    working = await asyncio.to_thread(_at_work, list(workspace.visited))
    choice = await _ask_about(workspace, working) if working else "stop"
    if choice is None:
        return
    if choice == "stop":
        stopping = asyncio.gather(*(workspace.request_of(files, do.Stop()) for files in working))
        try:
            await asyncio.wait_for(stopping, _STOP_S)
        except TimeoutError:
            choice = "leave"  # a frozen worker must not hold the screen; the way back is printed
    if not workspace.session.elsewhere:
        await offer_to_remove_hooks(workspace.app, workspace.session)
    back = (
        workspace.session.files.main if workspace.session.files.main in working else next(iter(working), None)
    )
    lines = [_way_back(back)] if back and choice == "leave" else []
    if ids := one_line(", ".join(workspace.session.state.followed)):
        lines.append(
            tr(
                f"Still on the cluster: {ids}. See zhiling jobs.",
                f"仍在集群上：{ids}。可用 zhiling jobs 查看。",
            )
        )
    workspace.app.exit(message="\n".join(lines) or None)


def _at_work(sessions: list[SessionFiles]) -> dict[SessionFiles, str]:
    """Those with work under way on this host, and their titles. A turn that only waits needs no process."""
    working = {}
    for files in sessions:
        with contextlib.suppress(UserError, OSError):
            if (owner := files.owner()) and owner.here and files.read_summary().state != "idle":
                state = files.fold(files.read().events)
                if state.works_here:
                    working[files] = state.title
    return working


async def _ask_about(workspace: Workspace, working: dict[SessionFiles, str]) -> str | None:
    choices: list[Choice[str | None]] = [
        Choice("stop", tr("Stop it and quit", "停止并退出")),
        Choice(None, tr("Cancel", "取消")),
    ]
    lines = [f"● {one_line(title, 60)}" for title in working.values()]
    if workspace.configuration.settings.foreground or any(map(ends_with_this_process, working)):
        lines.append(
            tr("In the foreground, work ends with the screen.", "前台模式下，任务会随界面一同结束。")
        )
    else:
        choices.insert(0, Choice("leave", tr("Leave it running and quit", "退出，任务继续运行")))
    return await pick(workspace.app, tr("Work is still running", "仍有任务在运行"), choices, "\n".join(lines))


def _way_back(files: SessionFiles) -> str:
    folder = [] if str(files.project) == os.path.realpath(os.curdir) else [str(files.project)]
    command, host = shlex.join(["zhiling", *folder, "--session", files.id]), os.uname().nodename
    return printable(
        tr(f"Still running on {host}. Come back: {command}", f"仍在 {host} 上运行。返回：{command}")
    )
