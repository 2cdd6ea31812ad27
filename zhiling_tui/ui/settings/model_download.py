"""Getting a model that Zhiling serves itself."""

from pathlib import Path
from typing import Any

from textual.app import App, ComposeResult
from textual.widgets import Static

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.providers.local.catalog import require_extra
from zhiling_tui.settings.endpoint import LOCAL, Endpoint
from zhiling_tui.ui.widgets.dialogs import Dialog, ask_text, plain

_BAR_CELLS = 40


class _Download(Dialog[Path | UserError]):
    def __init__(self, name: str) -> None:
        super().__init__(tr("Getting the model", "正在获取模型"), name)
        self._model = name

    def keys(self) -> str:
        return tr("esc cancel", "esc 取消")

    def body(self) -> ComposeResult:
        self._bar = Static(plain(tr("Looking it up…", "正在查找…")))
        yield self._bar

    def on_mount(self) -> None:
        self.run_worker(self._fetch())

    async def _fetch(self) -> None:
        from zhiling_tui.providers.local.download import fetch

        try:
            self.dismiss(await fetch(self._model, self._progress))
        except Exception as error:
            self.dismiss(UserError(explain(error)))

    def _progress(self, done: int, total: int) -> None:
        filled = _BAR_CELLS * done // max(total, 1)
        self._bar.update(plain(f"{'█' * filled:░<{_BAR_CELLS}}  {done / 1e9:.2f} / {total / 1e9:.2f} GB"))


async def choose_gguf(app: App[Any], name: str | None) -> Endpoint | None:
    require_extra()
    if name == "gguf":
        example = "~/models/model.gguf  ·  org/repository:Q4_K_M"
        name = await ask_text(app, tr("Which GGUF?", "使用哪个 GGUF？"), placeholder=example)
    if not name or (outcome := await app.push_screen_wait(_Download(name))) is None:
        return None
    if isinstance(outcome, UserError):
        raise outcome
    return Endpoint(LOCAL, str(outcome.absolute()))
