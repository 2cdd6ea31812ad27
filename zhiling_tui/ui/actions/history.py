"""Actions on a long conversation, and on earlier ones."""

import asyncio
import time
from pathlib import Path

from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.events import UserMessage
from zhiling_tui.sessions.export import as_markdown, search_sessions
from zhiling_tui.sessions.store import SessionFiles, list_sessions
from zhiling_tui.ui.actions.action import action
from zhiling_tui.ui.prompt.status import mode_label, model_label, usage_report
from zhiling_tui.ui.text.wrap import fit
from zhiling_tui.ui.widgets.dialogs import Choice, ask_text, pick
from zhiling_tui.ui.workspace import Workspace


@action("compact", tr("summarise the conversation to make room", "压缩对话，腾出上下文"))
async def compact(workspace: Workspace, _: str) -> None:
    await workspace.session.request(do.Compact())


@action("usage", tr("show tokens, cache hits and cost", "查看 token 用量、缓存命中和费用"))
async def usage(workspace: Workspace, _: str) -> str:
    return usage_report(workspace.session.state)


@action("status", tr("show the session, model, branch and sandbox", "查看会话、模型、分支和沙箱"))
async def status(workspace: Workspace, _: str) -> str:
    state = workspace.session.state
    labels = mode_label(state, workspace.mode, workspace.mode), model_label(state, "")
    facts = [
        tr(f"Session {state.id} in {workspace.project}", f"会话 {state.id}，位于 {workspace.project}"),
        workspace.branch and f"git: {workspace.branch}",
        *("".join(segment.text for segment in label) for label in labels),
        tr(f"{state.pending} to review", f"{state.pending} 个待审阅"),
    ]
    return " · ".join(filter(None, facts))


@action("resume", tr("open an earlier session", "打开先前的会话"))
async def resume(workspace: Workspace, _: str) -> str | None:
    stored = await asyncio.to_thread(list_sessions, workspace.project)
    choices = [
        Choice(
            each.id,
            one_line(each.title, 60),
            hint=time.strftime("%m-%d %H:%M", time.localtime(each.last_active)),
        )
        for each in stored
        if not each.parent and each.id != workspace.session.id
    ]
    if not choices:
        return tr("This project has no other session.", "本项目没有其他会话。")
    if chosen := await pick(workspace.app, tr("Sessions", "会话"), choices):
        await workspace.open(SessionFiles(workspace.project, chosen))
    return None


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
