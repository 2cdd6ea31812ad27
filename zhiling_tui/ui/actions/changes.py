"""Actions on what the agent changed and runs."""

import asyncio
from pathlib import Path

from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import project_state
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.events import SandboxProbed
from zhiling_tui.settings.folders import remember_folder, remembered_folders
from zhiling_tui.shell.prefixes import allowed_prefixes, set_allowed
from zhiling_tui.ui.actions.action import action
from zhiling_tui.ui.debug.leftovers import remove_hooks
from zhiling_tui.ui.widgets.dialogs import Choice, pick
from zhiling_tui.ui.workspace import Workspace


@action("review", tr("review the pending changes", "审阅更改"), "ctrl+r", takes=r"\S+")
async def review(workspace: Workspace, path: str) -> str | None:
    from zhiling_tui.ui.review.screen import ReviewScreen

    return await workspace.app.push_screen_wait(ReviewScreen(workspace.session, path))


@action("undo", tr("take back the last apply", "撤销上次应用的更改"))
async def undo(workspace: Workspace, _: str) -> None:
    await workspace.session.undo()


@action("redo", tr("apply again what was undone", "恢复已撤销的更改"))
async def redo(workspace: Workspace, _: str) -> None:
    await workspace.session.redo()


@action("auto", tr("switch auto-apply for this session", "开启或关闭本会话的自动应用"), takes="on|off")
async def switch_auto_apply(workspace: Workspace, word: str) -> str:
    on = word.lower() == "on" if word else not workspace.session.state.auto_apply
    await workspace.session.request(do.SetAutoApply(on))
    if on:
        return tr(
            "Changes are now applied without review. /undo takes them back.",
            "更改将不经审阅直接应用，可用 /undo 撤销。",
        )
    return tr("Changes wait for your review again.", "已恢复为先审阅、后应用。")


@action("sandbox", tr("see how commands run, and which never ask", "查看命令的运行方式和免询问的命令"))
async def sandbox(workspace: Workspace, _: str) -> str | None:
    state = workspace.session.state
    summary, hint = _how_commands_run(state.sandbox), tr("enter: ask again", "enter：恢复询问")
    choices: list[Choice[tuple[str, bool] | Path | do.Command | None]] = []
    for network, scope in (
        (False, tr("in this project", "本项目")),
        (True, tr("network, in this project", "联网，本项目")),
    ):
        prefixes = await asyncio.to_thread(allowed_prefixes, workspace.project, network=network)
        choices += [Choice((prefix, network), f"{prefix} …", scope, hint) for prefix in prefixes]
    if state.network_allowed:
        scope = tr("network, in this session", "联网，本会话")
        choices.append(Choice(do.AskAgainForNetwork(), tr("Any command", "所有命令"), scope, hint))
    choices += [
        Choice(do.AskAgain(command), one_line(command), tr("in this session", "本会话"), hint)
        for command in sorted(state.allowed_commands)
    ]
    folders = await asyncio.to_thread(remembered_folders, project_state(workspace.project))
    choices += [Choice(Path(folder), one_line(folder), tr("read", "可读取"), hint) for folder in folders]
    configuration = workspace.configuration
    for kind in ("deny", "ask", "allow"):
        rules = (rule for rule in configuration.rules if rule.kind == kind)
        choices += [Choice(None, one_line(f"{kind} {rule.text}"), "", rule.place) for rule in rules]
    choices += [Choice(None, one_line(str(hook)), "", hook.place) for hook in configuration.hooks]
    if not choices:
        return summary
    chosen = await pick(
        workspace.app, tr("Permissions, rules and hooks", "权限、规则与钩子"), choices, summary
    )
    if isinstance(chosen, do.Command):
        await workspace.session.request(chosen)
    elif isinstance(chosen, Path):
        await asyncio.to_thread(remember_folder, project_state(workspace.project), str(chosen), False)
    elif chosen:
        await asyncio.to_thread(set_allowed, workspace.project, chosen[0], False, network=chosen[1])
    return None


def _how_commands_run(probed: SandboxProbed | None) -> str:
    if probed is None:
        return tr("The sandbox has not been tried yet.", "尚未检测沙箱。")
    if not probed.on:
        return tr(
            f"Commands ask first. There is no sandbox: {probed.reason}.",
            f"命令须经你同意。沙箱不可用：{probed.reason}。",
        )
    backend = tr(f" ({probed.backend})", f"（{probed.backend}）") if probed.backend else ""
    reason = tr(f" On this host: {probed.reason}.", f"本机情况：{probed.reason}。") if probed.reason else ""
    return tr(
        f"Commands run in the sandbox{backend}, and what they write is reviewed.{reason}",
        f"命令在沙箱{backend}中运行，写入的文件也要经过审阅。{reason}",
    )


@action("log", tr("go to the debug log", "查看调试日志"), "f6")
async def debug_log(workspace: Workspace, _: str) -> None:
    if (pane := workspace.panes.debug) is None:
        raise UserError(
            tr(
                "No debug round is waiting. Describe the fault in debug mode.",
                "当前没有进行中的调试。请切到调试模式，描述遇到的问题。",
            )
        )
    workspace.set_focus(workspace.composer.prompt if pane.has_focus else pane)


@action("clean", tr("remove this session's debug hooks", "移除本会话的调试钩子"))
async def clean(workspace: Workspace, _: str) -> str | None:
    return await remove_hooks(workspace.app, workspace.session)
