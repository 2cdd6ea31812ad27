"""The configuration as the screen has it, kept current with its files."""

import asyncio
import contextlib
from pathlib import Path
from typing import Protocol

from zhiling_tui.agent.configuration import Configuration, load_configuration
from zhiling_tui.api import Session
from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.watch import watch_folders
from zhiling_tui.settings.document import plain_key
from zhiling_tui.settings.endpoint import Endpoint, NoModel, choose_endpoint
from zhiling_tui.settings.load import settings_folders
from zhiling_tui.settings.save import save_setting
from zhiling_tui.ui.internals import OrderlyApp
from zhiling_tui.ui.keymap import load_screens, use_keys
from zhiling_tui.ui.prompt.composer import Composer
from zhiling_tui.ui.theme import Palette, colours_of, load_theme, palette, themes_folder, use_theme
from zhiling_tui.ui.widgets.bars import Flash


class _Workspace(Protocol):
    """What `Setup` needs of the screen that owns it."""

    app: OrderlyApp
    project: Path
    session: Session
    composer: Composer

    def show_state(self) -> None: ...


class Setup:
    """The screen's copy of the configuration, reloaded when its files change."""

    def __init__(self, workspace: _Workspace, configuration: Configuration) -> None:
        self.configuration = configuration
        self.endpoint: Endpoint | None = None
        self.theme = palette()  # the last good one; a preview may be on screen instead
        self._workspace = workspace
        self._reported: list[str] = []
        self._one_at_a_time = asyncio.Lock()

    async def follow_files(self) -> None:
        folders = [
            each
            for folder in settings_folders(self._workspace.project)
            for each in (folder, folder / "modes")
        ]
        await watch_folders(
            [*folders, themes_folder()], lambda: self._workspace.composer.flash.attempt(self.reload())
        )

    async def save(self, key: str, value: object) -> None:
        """In the user's file, unless the project's would go over it."""
        if place := self.configuration.set_by_project.get(plain_key(key)):
            raise UserError(
                tr(
                    f"This project sets that itself. Change it at {place}.",
                    f"此项由项目设置指定，请在 {place} 修改。",
                )
            )
        await asyncio.to_thread(save_setting, [key], value)
        await self.reload()

    def show_theme(self, theme: Palette) -> None:
        if theme is not palette():
            use_theme(self._workspace.app, theme)
            self._workspace.show_state()

    async def _reload_theme(self, name: str) -> list[str]:
        try:
            theme = await asyncio.to_thread(load_theme, name, colours_of(self._workspace.app))
        except (UserError, OSError) as error:
            return [explain(error)]
        if vars(theme) != vars(self.theme):
            self.theme = theme
            self.show_theme(theme)
        return []

    async def reload(self) -> None:
        workspace = self._workspace
        async with self._one_at_a_time:
            last = self.configuration
            now = self.configuration = await asyncio.to_thread(load_configuration, workspace.project, last)
            endpoint, warnings = None, list(now.warnings)
            workspace.app.use_mouse(now.settings.mouse)
            warnings += await self._reload_theme(now.settings.theme)
            if now.settings.keys:
                await asyncio.to_thread(load_screens)
            warnings += use_keys(workspace.app, now.settings.keys)
            try:
                with contextlib.suppress(NoModel):
                    endpoint = await asyncio.to_thread(
                        choose_endpoint, now.settings, workspace.session.state.model
                    )
            except UserError as error:
                warnings.append(str(error))
            self.endpoint = endpoint  # only now, or others would meanwhile see no model
            workspace.show_state()
            if warnings != self._reported:
                self._reported = warnings
                for flash in {workspace.composer.flash, *workspace.app.screen.query(Flash)}:
                    flash.show("\n".join(warnings), "warning")
        if (now.settings, now.modes.by_id) != (last.settings, last.modes.by_id):
            await workspace.session.request(do.Reload())
