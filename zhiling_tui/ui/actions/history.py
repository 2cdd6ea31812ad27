"""Actions on a long conversation, and on earlier ones."""

import asyncio
from pathlib import Path

from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.sessions.events import UserMessage
from zhiling_tui.sessions.export import as_markdown, search_sessions
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui.actions.action import action
from zhiling_tui.ui.prompt.status import usage_report
from zhiling_tui.ui.text.wrap import fit
from zhiling_tui.ui.widgets.dialogs import Choice, ask_text, pick
from zhiling_tui.ui.workspace import Workspace


@action("compact", tr("summarise the conversation to make room", "压缩对话，腾出上下文"))
async def compact(workspace: Workspace, _: str) -> None:
    await workspace.session.request(do.Compact())


@action("usage", tr("show tokens, cache hits and cost", "查看 token 用量、缓存命中和费用"))
async def usage(workspace: Workspace, _: str) -> str:
    return usage_report(workspace.session.state)


@action("back", tr("branch from an earlier message", "回退到先前的消息，另开会话"))
async def back(workspace: Workspace, _: str) -> None:
    app, stored = workspace.app, await asyncio.to_thread(workspace.session.files.read)
    messages = [event for event in reversed(stored.events) if isinstance(event, UserMessage)]
    if not messages:
        raise UserError(tr("There is no message to go back to.", "还没有可回退的消息。"))
    note = tr(
        "A new session starts just before it. This one stays as it is.",
        "将从该消息之前另开一个会话，当前会话保持不变。",
    )
    if not (
        message := await pick(
            app, tr("Go back to", "回退到"), [Choice(m, m.text, hint=m.mode) for m in messages], note
        )
    ):
        return
    scopes = [
        Choice(
            False, tr("The conversation only", "只回退对话"), tr("files stay as they are now", "文件保持现状")
        ),
        Choice(
            True, tr("The files too", "文件也回退"), tr("undoes what was applied since", "撤销此后应用的更改")
        ),
    ]
    if (with_files := await pick(app, tr("Take back", "回退范围"), scopes)) is not None:
        branch = await workspace.session.branch(message.id, with_files=with_files)
        await workspace.open(SessionFiles(workspace.project, branch))
        workspace.composer.prompt.give_back(message.text)


@action("find", tr("search this project's sessions", "搜索本项目的会话"), takes=".+")
async def find(workspace: Workspace, words: str) -> str | None:
    title = tr("Search the sessions", "搜索会话")
    if not (words := words or await ask_text(workspace.app, title) or ""):
        return None
    if not (found := await asyncio.to_thread(search_sessions, workspace.project, words)):
        return tr(f"No session mentions {words}.", f"没有会话提到 {words}。")
    if chosen := await pick(
        workspace.app, title, [Choice(s.id, fit(s.title, 28), place) for s, place in found]
    ):
        await workspace.open(SessionFiles(workspace.project, chosen))
    return None


@action("export", tr("save this session as Markdown", "把当前会话导出为 Markdown"), takes=r".+\.md")
async def export(workspace: Workspace, name: str) -> str | None:
    files = workspace.session.files

    def write(name: str) -> Path:
        with (path := files.project / Path(name).expanduser()).open("x", encoding="utf-8") as file:
            file.write(as_markdown(files))
        return path

    if (
        name := name
        or await ask_text(workspace.app, tr("Export to", "导出到"), value=f"session-{files.id}.md")
        or ""
    ):
        path = await asyncio.to_thread(write, name)
        return tr(f"Saved {path}", f"已保存 {path}")
    return None
