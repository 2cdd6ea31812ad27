"""Choosing a model: a server's, or one that Zhiling downloads and serves itself."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from textual.app import App, ComposeResult
from textual.widgets import Static

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.providers.local.catalog import CHOICES, require_extra
from zhiling_tui.settings.endpoint import LOCAL, Endpoint
from zhiling_tui.settings.keys import save_key, without_keys
from zhiling_tui.settings.save import save_setting
from zhiling_tui.ui.dialogs import Choice, Dialog, ask_text, pick, plain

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


async def choose_model(app: App[Any], current: Endpoint | None) -> str | None:
    """Saves the choice as the default and returns it as `provider:model`. A failure asks again."""
    message = tr(
        "Zhiling needs a model. Use a server that you have, or run a small one here, with no key.",
        "智灵需要一个模型。可以连接你已有的服务，也可以在本机运行一个小模型，无需密钥。",
    )
    choices = [
        Choice(
            "server",
            tr("A server…", "连接服务…"),
            tr(
                "OpenAI-compatible: DeepSeek, Qwen, vLLM, Ollama…",
                "兼容 OpenAI 的接口：DeepSeek、通义千问、vLLM、Ollama 等",
            ),
        ),
        *(Choice(model.name, model.title, model.description, f"{model.gigabytes} GB") for model in CHOICES),
        Choice(
            "gguf",
            tr("Another GGUF…", "其他 GGUF…"),
            tr("By path or Hugging Face name", "本地路径或 Hugging Face 名称"),
        ),
    ]
    if current and current.base_url:
        choices.insert(0, Choice("same", tr("This server's models…", "当前服务的模型…"), current.base_url))
    while choice := await pick(app, tr("Choose a model", "选择模型"), choices, message):
        try:
            if choice in ("server", "same"):
                chosen = await _from_server(app, current if choice == "same" else None)
            else:
                chosen = await _from_file(app, choice)
        except UserError as error:
            message = f"✗ {error}"
        else:
            if chosen and chosen.provider:
                await asyncio.to_thread(_save, chosen, choice == "server")
                return f"{chosen.provider}:{chosen.model}"
            if chosen:
                return chosen.model
    return None


async def _from_file(app: App[Any], name: str | None) -> Endpoint | None:
    require_extra()
    if name == "gguf":
        example = "~/models/model.gguf  ·  org/repository:Q4_K_M"
        name = await ask_text(app, tr("Which GGUF?", "使用哪个 GGUF？"), placeholder=example)
    if not name or (outcome := await app.push_screen_wait(_Download(name))) is None:
        return None
    if isinstance(outcome, UserError):
        raise outcome
    return Endpoint(LOCAL, str(outcome.absolute()))


async def _from_server(app: App[Any], endpoint: Endpoint | None) -> Endpoint | None:
    from zhiling_tui.providers.listing import list_models

    if endpoint is None and (endpoint := await _ask_for_server(app)) is None:
        return None
    try:
        names, problem = list(await list_models(endpoint)), ""
    except UserError as error:
        names, problem = [], "✗ " + without_keys(str(error), [endpoint.key] if endpoint.key else [])
    title = tr("Which model?", "使用哪个模型？")
    if names:
        model = await pick(app, title, [Choice(name, name) for name in sorted(names)])
    else:
        hint = tr(
            "the model's name, if the server just has no list", "若服务只是不提供模型列表，可直接输入模型名称"
        )
        model = await ask_text(app, title, problem, placeholder=hint)
    return replace(endpoint, model=model) if model else None


async def _ask_for_server(app: App[Any]) -> Endpoint | None:
    example = "https://api.deepseek.com  ·  http://localhost:11434/v1"
    if not (url := await ask_text(app, tr("The server's address", "服务地址"), placeholder=example)):
        return None
    note = tr("It is kept in a file that only you can read.", "密钥保存在只有你能读取的文件中。")
    key = await ask_text(
        app, tr("Its API key", "API 密钥"), note, "", tr("empty if it needs none", "不需要则留空"), True
    )
    url = url.rstrip("/").removesuffix("/chat/completions")
    try:
        name = re.sub(r"[^\w.]+", "-", urlsplit(url).netloc.rpartition("@")[2]) or "server"
    except ValueError:
        name = "server"
    return (
        None if key is None else Endpoint(name, "", url, key, tr("the key that you entered", "你输入的密钥"))
    )


def _save(endpoint: Endpoint, is_new: bool) -> None:
    if is_new:
        save_setting(["providers", endpoint.provider, "baseUrl"], endpoint.base_url)
        save_key(endpoint.provider, endpoint.key)
    save_setting(["provider"], endpoint.provider)
    save_setting(["model"], endpoint.model)
