"""The command palette and F1 help. Both are made from the real bindings, so neither can go stale."""

import re
from functools import partial
from typing import Any

from textual.screen import Screen

from zhiling_tui.base.language import tr
from zhiling_tui.ui.actions import ACTIONS
from zhiling_tui.ui.key_names import key_name
from zhiling_tui.ui.keymap import NO_KEY, key_for
from zhiling_tui.ui.widgets.dialogs import Choice, pick
from zhiling_tui.ui.workspace import Workspace


def _bound(screen: Screen[Any]) -> dict[str, tuple[list[str], partial[Any]]]:
    """By description: the keys, and what runs the action. Textual's own editing keys are left out."""
    found: dict[str, tuple[list[str], partial[Any]]] = {}
    for node, binding, enabled, _ in screen.active_bindings.values():
        if enabled and binding.description and binding.id and binding.key != NO_KEY:
            run = partial(screen.app.run_action, binding.action, node)
            found.setdefault(binding.description, ([], run))[0].append(key_name(binding.key))
    return dict(sorted(found.items(), key=lambda item: bool(re.match(r"ctrl|pg|f\d", item[1][0][0]))))


async def show_keys(screen: Screen[Any]) -> None:
    choices = [
        Choice(run, "  ".join(keys), description, role="accent")
        for description, (keys, run) in _bound(screen).items()
    ]
    note = tr(
        "Type / for commands, @ for files, ↑ for earlier messages. Text sent during a turn steers it.",
        "输入框中：/ 调出命令，@ 引用文件，↑ 翻看历史。运行中也可以发消息，随时调整方向。",
    )
    if run := await pick(
        screen.app, tr("Keys", "按键"), choices, note if isinstance(screen, Workspace) else ""
    ):
        await run()


async def show_palette(workspace: Workspace) -> None:
    screen = workspace.app.screen
    choices: list[Choice[partial[Any]]] = []
    if screen is workspace:
        choices = [
            Choice(partial(each.run, workspace, ""), f"/{each.name}", each.description, key_for(each.name))
            for each in ACTIONS.values()
        ]
    if screen is not workspace or screen.focused is not workspace.composer.prompt:
        listed = {choice.detail for choice in choices}
        bound = [
            Choice(run, what, "", keys[0])
            for what, (keys, run) in _bound(screen).items()
            if what not in listed
        ]
        choices = bound + choices
    if (run := await pick(workspace.app, tr("Commands", "命令"), choices)) and isinstance(
        line := await run(), str
    ):
        workspace.composer.flash.show(line)
