"""Removing the debug hooks that a session has left in the project."""

from typing import Any

from textual.app import App

from zhiling_tui.api import Session
from zhiling_tui.api import commands as do
from zhiling_tui.base.language import count_hooks, tr
from zhiling_tui.ui.widgets.dialogs import Choice, pick


async def remove_hooks(app: App[Any], session: Session) -> str | None:
    """Hooks that are on disk go only by an apply, so review opens for them."""
    from zhiling_tui.ui.review.screen import ReviewScreen

    had_hooks = session.state.hooks
    await session.request(do.RemoveHooks())
    await session.pending.refresh()
    return await app.push_screen_wait(ReviewScreen(session)) if had_hooks and session.state.hooks else None


async def offer_to_remove_hooks(app: App[Any], session: Session) -> None:
    state = session.state
    if state.hooks:
        choices = [
            Choice(True, tr("Remove them first", "先移除")),
            Choice(False, tr("Leave them in", "保留")),
        ]
        later = tr("`zhiling debug clean` removes them at any time.", "随时可用 `zhiling debug clean` 移除。")
        title = tr(f"Still there: {count_hooks(state.hooks)}", f"还有 {count_hooks(state.hooks)}")
        if await pick(app, title, choices, later, start=state.status != "idle"):
            await remove_hooks(app, session)
