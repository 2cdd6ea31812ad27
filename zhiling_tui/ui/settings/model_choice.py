"""The first screen and /model: where the model comes from, and how hard it thinks."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from textual.app import App

from zhiling_tui.api import commands as do
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.demo import DEMO_WANTED
from zhiling_tui.providers.listing import list_models
from zhiling_tui.providers.local.catalog import CHOICES
from zhiling_tui.settings.endpoint import Endpoint, provider_endpoint, with_preferences
from zhiling_tui.settings.keys import save_key, stored_keys
from zhiling_tui.settings.presets import presets
from zhiling_tui.settings.save import save_setting
from zhiling_tui.settings.schema import Effort, Provider, Settings
from zhiling_tui.ui.settings.connecting import (
    Step,
    ask_address,
    ask_format,
    ask_key,
    ask_region,
    ask_resource,
    connect,
    shown_address,
)
from zhiling_tui.ui.settings.model_download import choose_gguf
from zhiling_tui.ui.widgets.dialogs import Choice, pick
from zhiling_tui.ui.workspace import Workspace

Route = Callable[[], Awaitable[Endpoint | None]]
_LOCAL_PATIENCE_S = 1


async def switch_model(workspace: Workspace, name: str = "") -> None:
    """Without a name, the user is asked."""
    if chosen := name or await _ask_for_model(workspace):
        await workspace.session.request(do.SetModel(chosen))
        await workspace.setup.reload()


async def _ask_for_model(workspace: Workspace) -> str | None:
    """Saves the choice as the default and returns it as `provider:model`. A failure asks again."""
    app, current = workspace.app, workspace.setup.endpoint
    settings = workspace.setup.configuration.settings
    choices = await _Routes(workspace, settings).offered(current)
    if current:
        message = tr(f"Now: {current.model}", f"当前模型：{current.model}")
        choices.insert(
            1, Choice("effort", tr("Reasoning effort…", "推理强度…"), _effort_name(current.effort))
        )
    else:
        message = tr(
            "Zhiling needs a model. Use a provider or a server, or run a small one here, with no key.",
            "智灵需要一个模型。可以连接服务商或自己的服务，也可以在本机运行一个小模型，无需密钥。",
        )
    while route := await pick(app, tr("Choose a model", "选择模型"), choices, message):
        try:
            if isinstance(route, str):
                if effort := await _ask_effort(app, settings.reasoning_effort):
                    await workspace.setup.save("reasoningEffort", effort)
                    return None
            elif chosen := await route():
                if chosen.base_url:
                    said = tr(
                        f"✓ {chosen.model} answered a test request.", f"✓ {chosen.model} 已通过测试请求。"
                    )
                    workspace.composer.flash.show(said)
                return await asyncio.to_thread(_save, chosen, settings)
        except UserError as error:
            message = f"✗ {error}"
    return None


class _Routes:
    def __init__(self, workspace: Workspace, settings: Settings) -> None:
        self._workspace, self._app, self._settings = workspace, workspace.app, settings

    async def offered(self, current: Endpoint | None) -> list[Choice[Route | str]]:
        ready = await asyncio.to_thread(self._set_up, current)
        names = [endpoint.provider for endpoint in ready]
        others = {name: preset for name, preset in presets().items() if name not in names}
        listening = await asyncio.gather(*(_listening(name) for name in others if others[name].is_local))
        choices: list[Choice[Route | str]] = []

        def offer(title: str, detail: str, route: Route, hint: str = "") -> None:
            choices.append(Choice(route, title, detail, hint))

        for endpoint in ready:
            offer(_title(endpoint.provider), shown_address(endpoint.base_url), partial(self._again, endpoint))
        addresses = [endpoint.base_url for endpoint in ready]
        for name, preset in presets().items():
            paired = preset.paired_url()
            if (variable := preset.key_variable()) and (
                paired not in addresses if paired else name in others
            ):
                found = tr(f"Use the key found in {variable}", f"使用 {variable} 中的密钥")
                title = _host(paired) if paired else preset.title  # the user must see where the key will go
                offer(title, found, partial(self._preset, name, key_found=True))
        if current is None:
            tour = tr("A two-minute tour; no key or network", "两分钟上手，无需密钥和网络")
            offer(tr("See the demo first", "先看演示"), tour, self._demo)
        offer(
            tr("A provider…", "选择服务商…"),
            tr("DeepSeek, Kimi, Qwen, GLM, OpenAI, Anthropic…", "DeepSeek、Kimi、通义千问、智谱、OpenAI 等"),
            self._provider,
        )
        for endpoint in filter(None, listening):
            port = _host(endpoint.base_url)
            doubt = tr(f"{port} answers; it may be someone else's", f"{port} 有响应，但可能属于其他用户")
            offer(f"{_title(endpoint.provider)}?", doubt, partial(connect, self._app, endpoint, []))
        offer(tr("A server…", "连接服务…"), tr("Your own, or a relay", "自建服务或中转站"), self._server)
        for model in CHOICES:
            fetch = partial(choose_gguf, self._app, model.name)
            offer(model.title, model.description, fetch, f"{model.gigabytes} GB")
        offer(
            tr("Another GGUF…", "其他 GGUF…"),
            tr("By path or Hugging Face name", "本地路径或 Hugging Face 名称"),
            partial(choose_gguf, self._app, "gguf"),
        )
        return choices

    def _set_up(self, current: Endpoint | None) -> list[Endpoint]:
        """The one in use comes first."""
        addressed = [name for name, preset in presets().items() if not preset.needs_resource]
        names = [*self._settings.providers, *(name for name in stored_keys() if name in addressed)]
        ready = {current.provider: replace(current, model="")} if current and current.base_url else {}
        for name in names:
            ready.setdefault(name, provider_endpoint(self._settings, name))
        return list(ready.values())

    async def _demo(self) -> None:
        await self._workspace.composer.save_draft()
        self._app.exit(return_code=DEMO_WANTED)
        await asyncio.Future()  # until the app ends, or the question would be asked again

    async def _again(self, endpoint: Endpoint) -> Endpoint | None:
        preset = presets().get(endpoint.provider)
        takes_key = endpoint.provider and not (preset and preset.is_local)
        return await self._connect(endpoint, [], [ask_key] if takes_key else [])

    async def _provider(self) -> Endpoint | None:
        hosted = [Choice(name, each.title, each.base_url) for name, each in presets().items() if each.keys]
        name = await pick(self._app, tr("Which provider?", "使用哪个服务商？"), hosted)
        return await self._preset(name, key_found=False) if name else None

    async def _preset(self, name: str, key_found: bool) -> Endpoint | None:
        preset = presets()[name]
        paired = preset.paired_url() if key_found else ""
        where: list[Step] = [ask_region] if preset.has_regions else []
        if preset.needs_resource and not paired:
            where = [ask_resource]
        endpoint = Endpoint(name, "", paired or preset.base_url, api=preset.api, vendor=preset.vendor or name)
        if not key_found:
            return await self._connect(endpoint, [*where, ask_key], [ask_key, *where])
        variable = preset.key_variable()
        endpoint = replace(endpoint, key=os.environ[variable].strip(), key_source=variable)
        return await self._connect(endpoint, where, [ask_key, *([ask_format] if paired else where)])

    async def _server(self) -> Endpoint | None:
        questions: list[Step] = [ask_address, ask_format, ask_key]
        return await self._connect(Endpoint("", ""), questions, questions)

    async def _connect(self, endpoint: Endpoint, first: list[Step], to_mend: list[Step]) -> Endpoint | None:
        for question in first:
            if (answered := await question(self._app, endpoint)) is None:
                return None
            endpoint = answered
        return await connect(self._app, with_preferences(endpoint, self._settings), to_mend)


def _host(url: str) -> str:
    return shown_address(url).rpartition("//")[2].partition("/")[0]


def _title(provider: str) -> str:
    preset = presets().get(provider)
    return preset.title if preset else provider or "ZHILING_BASE_URL"


async def _listening(name: str) -> Endpoint | None:
    """Asked only for its list, and with no key: the host may be shared."""
    endpoint = Endpoint(name, "", presets()[name].base_url, vendor=name)
    try:
        return endpoint if await asyncio.wait_for(list_models(endpoint), _LOCAL_PATIENCE_S) else None
    except (UserError, TimeoutError):
        return None


def _effort_name(effort: Effort) -> str:
    chinese = {
        "default": "模型默认",
        "none": "不思考",
        "low": "低",
        "medium": "中",
        "high": "高",
        "max": "最高",
    }
    return tr(effort, chinese[effort])


async def _ask_effort(app: App[Any], now: Effort) -> Effort | None:
    efforts: tuple[Effort, ...] = get_args(Effort)
    note = tr("More thinking is slower and costs more.", "思考越多，速度越慢，费用越高。")
    choices = [Choice(effort, _effort_name(effort), hint="✓" if effort == now else "") for effort in efforts]
    return await pick(app, tr("Reasoning effort", "推理强度"), choices, note, efforts.index(now))


def _save(endpoint: Endpoint, settings: Settings) -> str:
    if not (name := endpoint.provider):
        return endpoint.model
    if endpoint.base_url:
        name = _save_provider(endpoint, settings)
    save_setting(["provider"], name)
    save_setting(["model"], endpoint.model)
    return f"{name}:{endpoint.model}"


def _save_provider(endpoint: Endpoint, settings: Settings) -> str:
    name, count = endpoint.provider, 1
    while (old := settings.providers.get(name)) and old.base_url != endpoint.base_url:
        count += 1
        name = f"{endpoint.provider}-{count}"  # another address under the same name is kept
    save_setting(["providers", name, "baseUrl"], endpoint.base_url)
    if endpoint.api != (old.api if old else "chat"):
        save_setting(["providers", name, "api"], endpoint.api)
    # A key from a variable stays there.
    provider = old or Provider(endpoint.base_url)
    if provider_endpoint(Settings(providers={name: provider}), name).key != endpoint.key:
        save_key(name, endpoint.key)
        if provider.api_key_env:
            save_setting(["providers", name, "apiKeyEnv"], "")
    return name
