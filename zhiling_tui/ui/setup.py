"""The configuration as the screen has it, kept current with its files."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from zhiling_tui.agent.configuration import Configuration, load_configuration
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.watch import watch_folders
from zhiling_tui.settings.document import plain_key
from zhiling_tui.settings.endpoint import Endpoint, NoModel, choose_endpoint
from zhiling_tui.settings.load import settings_folders
from zhiling_tui.settings.save import save_setting
from zhiling_tui.ui.theme import use_theme
from zhiling_tui.worker import protocol as do

if TYPE_CHECKING:
    from zhiling_tui.ui.workspace import Workspace


class Setup:
    def __init__(self, workspace: "Workspace", configuration: Configuration) -> None:
        self.configuration = configuration
        self.endpoint: Endpoint | None = None
        self._workspace = workspace
        self._reported: list[str] = []
        self._one_at_a_time = asyncio.Lock()

    async def begin(self) -> None:
        """Ask what must be asked before any work can be done."""
        await self.reload()
        if self.configuration.untrusted:
            from zhiling_tui.ui.preferences import ask_for_trust

            await ask_for_trust(self._workspace)
        if self.endpoint is None:
            await self.choose_model()

    async def follow_files(self) -> None:
        folders = [
            each
            for folder in settings_folders(self._workspace.project)
            for each in (folder, folder / "modes")
        ]
        await watch_folders(folders, lambda: self._workspace.attempt(self.reload()))

    async def choose_model(self, name: str = "") -> None:
        from zhiling_tui.ui.model_choice import choose_model

        if chosen := name or await choose_model(self._workspace.app, self.endpoint):
            await self._workspace.link.request(do.SetModel(chosen))
            await self.reload()

    async def save(self, key: str, value: object) -> None:
        """In the user's file, unless the project's would go over it."""
        if place := self.configuration.set_by_project.get(plain_key(key)):
            raise UserError(
                tr(
                    f"This project sets that itself. Change it at {place}.",
                    f"此项由本项目自行设置，请在 {place} 修改。",
                )
            )
        await asyncio.to_thread(save_setting, [key], value)
        await self.reload()

    async def reload(self) -> None:
        workspace = self._workspace
        async with self._one_at_a_time:
            last = self.configuration
            now = self.configuration = await asyncio.to_thread(load_configuration, workspace.project, last)
            self.endpoint, warnings = None, list(now.warnings)
            workspace.app.use_mouse(now.settings.mouse)
            try:
                if now.settings.theme != last.settings.theme:
                    use_theme(workspace.app, now.settings.theme)
                with contextlib.suppress(NoModel):
                    self.endpoint = await asyncio.to_thread(
                        choose_endpoint, now.settings, workspace.link.state.model
                    )
            except UserError as error:
                warnings.append(str(error))
            workspace.show_state()
            if warnings != self._reported:
                self._reported = warnings
                workspace.composer.flash.show("\n".join(warnings), "warning")
        if (now.settings, now.modes.by_id) != (last.settings, last.modes.by_id):
            await workspace.link.request(do.Reload())
