"""The application: the workspace, and the few keys that work on every screen."""

import gc
import sys
import time

from textual.actions import SkipAction
from textual.binding import Binding

from zhiling_tui.agent.configuration import Configuration
from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.ui.actions.view import copy
from zhiling_tui.ui.internals import OrderlyApp
from zhiling_tui.ui.keymap import key_for, use_keys
from zhiling_tui.ui.main_screen import MainScreen
from zhiling_tui.ui.theme import colours_of, default_theme, load_theme, use_theme
from zhiling_tui.ui.widgets.dialogs import Dialog
from zhiling_tui.ui.widgets.palette import show_keys, show_palette

_QUIT_WITHIN_S = 2


class ZhilingApp(OrderlyApp, inherit_bindings=False):
    """The Textual application. It holds the workspace and the keys that work on every screen."""

    ENABLE_COMMAND_PALETTE = False
    CSS = """
    ZhilingApp, Screen { color: $foreground; background: $background; }
    Dialog { background: transparent; }
    """
    BINDINGS = [
        Binding("ctrl+p", "palette", tr("all commands", "所有命令"), False, priority=True, id="palette"),
        Binding("f1", "help", tr("list the keys", "查看按键"), False, priority=True, id="help"),
        Binding(
            "ctrl+c",
            "cancel",
            tr("interrupt or clear; twice quits", "中断或清空；连按两次退出"),
            False,
            priority=True,
            id="cancel",
        ),
        Binding(
            "f7",
            "apply_and_run",
            tr("apply the changes and run the waiting command", "应用更改并运行等待中的命令"),
            False,
            priority=True,
            id="request.apply",
        ),
        Binding("ctrl+q", "leave", show=False, id="quit"),
        Binding(
            "ctrl+z",
            "suspend_process",
            tr("to the shell; fg returns", "挂起并回到 shell，用 fg 恢复"),
            False,
            priority=True,
            id="suspend",
        ),
    ]

    def __init__(
        self, files: SessionFiles, configuration: Configuration, mode: str = "", model: str = ""
    ) -> None:
        super().__init__()
        # Their faults are reported once the screen is up, by `Setup`.
        try:
            use_theme(self, load_theme(configuration.settings.theme, colours_of(self)))
        except (UserError, OSError):
            use_theme(self, default_theme(colours_of(self)))
        use_keys(self, configuration.settings.keys)
        self.use_mouse(configuration.settings.mouse)
        self.animation_level = "none"
        self._opening = files, configuration, mode, model
        self._cancelled_at = 0.0

    def get_default_screen(self) -> MainScreen:
        self.workspace = MainScreen(*self._opening)
        return self.workspace

    def on_ready(self) -> None:
        gc.freeze()  # what start-up made lives on, and scanning it would stall a stream
        gc.enable()

    def terminal_ended(self) -> None:
        async def leave() -> None:
            await self.workspace.composer.save_draft()
            self.exit()

        self.call_later(leave)

    def got_invalid_bytes(self) -> None:
        hint = tr(
            "The terminal sent text that is not UTF-8. Set its encoding to UTF-8.",
            "终端发来的文字不是 UTF-8，请把终端编码设为 UTF-8 (set the terminal's encoding to UTF-8)。",
        )
        self.workspace.composer.flash.show(hint, "warning")

    def action_palette(self) -> None:
        if not isinstance(self.screen, Dialog):
            self.workspace.attempt(show_palette(self.workspace))

    def action_help(self) -> None:
        if not isinstance(self.screen, Dialog):
            self.workspace.attempt(show_keys(self.screen))

    def action_apply_and_run(self) -> None:
        request = self.workspace.composer.request
        if self.screen is not self.workspace or not request.offers_apply:
            raise SkipAction  # the key keeps whatever other meaning it has
        request.choose("apply")

    def action_leave(self) -> None:
        self.workspace.action_do("quit")

    def action_cancel(self) -> None:
        workspace, prompt = self.workspace, self.workspace.composer.prompt
        if self.screen is not workspace:
            self.screen.dismiss()
        elif prompt.selected_text:
            workspace.attempt(copy(workspace, prompt.selected_text))
        elif prompt.text:
            prompt.set_text("")
        elif workspace.session.state.works_here or workspace.session.state.requests:
            workspace.attempt(workspace.interrupt())
        elif time.monotonic() - self._cancelled_at < _QUIT_WITHIN_S:
            self.action_leave()
        else:
            self._cancelled_at = time.monotonic()
            key = key_for("cancel")
            workspace.composer.flash.show(tr(f"Press {key} again to quit.", f"再按一次 {key} 退出。"))


def run_workspace(files: SessionFiles, configuration: Configuration, mode: str, model: str) -> int:
    sys.setswitchinterval(0.0005)  # or a thread that parses something holds up a key by 5 ms at each step
    app = ZhilingApp(files, configuration, mode, model)
    app.run()
    if app.failure:
        raise UserError(explain(app.failure))
    return app.return_code or 0
