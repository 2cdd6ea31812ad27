"""The questions of trust: in a project's settings, and in the hooks of `~/.claude`."""

import asyncio
import textwrap

from zhiling_tui.base.language import tr
from zhiling_tui.settings.trust import CLAUDE_HOOKS, decline, describe, is_declined, trust
from zhiling_tui.ui.widgets.dialogs import Choice, pick
from zhiling_tui.ui.workspace import Workspace

_COLUMNS = 68  # of a list's row on an 80-column screen


async def ask_for_trust(workspace: Workspace, *, again: bool) -> str | None:
    """With `again`, hooks that the user once declined are offered too."""
    project, guarded = workspace.project, dict(workspace.configuration.untrusted)
    if not guarded:
        return tr("Nothing in this project's settings waits for trust.", "此项目的设置中没有需要信任的内容。")
    own = {CLAUDE_HOOKS: guarded.pop(CLAUDE_HOOKS)} if CLAUDE_HOOKS in guarded else {}
    warning = tr(
        "These could send your code or keys elsewhere. Trust them only if you know where they come from.",
        "这些设置可能把你的代码或密钥发往别处。确认来源可靠后再信任。",
    )
    title = tr("Trust this project's settings?", "信任此项目的设置吗？")
    if guarded and await _agrees(workspace, title, warning, describe(guarded)):
        await asyncio.to_thread(trust, project, guarded)
    if own and (again or not await asyncio.to_thread(is_declined, project, own)):
        title = tr("Run your hooks from ~/.claude here too?", "在这里也运行 ~/.claude 中的钩子吗？")
        about = tr(
            "The answer holds for all projects. /trust asks again.",
            "此答复对所有项目有效；/trust 可重新询问。",
        )
        agreed = await _agrees(workspace, title, about, own[CLAUDE_HOOKS])
        await asyncio.to_thread(trust if agreed else decline, project, own)
    await workspace.setup.reload()
    return None


async def _agrees(workspace: Workspace, title: str, message: str, lines: list[str]) -> bool:
    """Every line is shown whole, in a list that scrolls. A stray Enter declines."""
    choices = [Choice(True, tr("Trust", "信任")), Choice(False, tr("Cancel", "取消"))]
    for line in lines:
        width = max(_COLUMNS // 2, _COLUMNS - sum(not character.isascii() for character in line))
        rows = textwrap.wrap(line, width, initial_indent="· ", subsequent_indent="  ")
        choices += [Choice(False, row, role="muted") for row in rows]
    return bool(await pick(workspace.app, title, choices, message, start=1))
