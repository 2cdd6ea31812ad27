"""From a server to a model that is seen to answer. What fails is mended in place."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import urlsplit

from textual.app import App, ComposeResult
from textual.widgets import Static

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.providers.check import check_endpoint
from zhiling_tui.providers.listing import list_models
from zhiling_tui.settings.endpoint import Endpoint
from zhiling_tui.settings.presets import presets, vendor_at
from zhiling_tui.settings.redaction import redact
from zhiling_tui.settings.schema import Api
from zhiling_tui.ui.widgets.dialogs import Choice, Dialog, ask_text, pick, plain

T = TypeVar("T")
Step = Callable[[App[Any], Endpoint], Awaitable[Endpoint | None]]


class _Waiting(Dialog[T | UserError]):
    def __init__(self, title: str, endpoint: Endpoint, work: Callable[[Endpoint], Awaitable[T]]) -> None:
        super().__init__(title)
        self._endpoint, self._work = endpoint, work

    def keys(self) -> str:
        return tr("esc cancel", "esc 取消")

    def body(self) -> ComposeResult:
        yield Static(plain(f"{shown_address(self._endpoint.base_url)}  {self._endpoint.model}"))

    def on_mount(self) -> None:
        self.run_worker(self._run())

    async def _run(self) -> None:
        try:
            self.dismiss(await self._work(self._endpoint))
        except Exception as error:
            key = self._endpoint.key
            self.dismiss(UserError(redact(explain(error), [key] if len(key) > 3 else [])))


def shown_address(url: str) -> str:
    return re.sub(r"//[^/@]*@", "//", url)


async def connect(app: App[Any], endpoint: Endpoint, questions: list[Step]) -> Endpoint | None:
    """Gets a model chosen and tried. After a failure, any of `questions` may be answered anew."""
    while True:
        try:
            if not endpoint.model:
                if (chosen := await _pick_model(app, endpoint)) is None:
                    return None
                endpoint = chosen
            return await _wait(app, tr("Sending a test request…", "正在发送测试请求…"), endpoint, _tried)
        except UserError as error:
            if (mended := await _mend(app, endpoint, questions, error)) is None:
                return None
            endpoint = mended


async def _tried(endpoint: Endpoint) -> Endpoint:
    await check_endpoint(endpoint)
    return endpoint


async def _wait(app: App[Any], title: str, endpoint: Endpoint, work: Callable[[Endpoint], Awaitable[T]]) -> T:
    outcome: T | UserError | None = await app.push_screen_wait(_Waiting(title, endpoint, work))
    if outcome is None:
        raise UserError(tr("You stopped waiting.", "已停止等待。"))
    if isinstance(outcome, UserError):
        raise outcome
    return outcome


async def _mend(app: App[Any], endpoint: Endpoint, questions: list[Step], why: UserError) -> Endpoint | None:
    titles: dict[Step, str] = {
        ask_key: tr("Change the key…", "更换密钥…"),
        ask_region: tr("Change the region…", "更换站点…"),
        ask_resource: tr("Change the resource…", "更换资源…"),
        ask_address: tr("Change the address…", "修改地址…"),
        ask_format: tr("Change the format…", "更换接口格式…"),
    }
    choices: list[Choice[Step]] = [Choice(_unchanged, tr("Try again", "重试"))]
    choices += [Choice(step, titles[step]) for step in questions]
    if endpoint.model:
        choices.append(Choice(_without_model, tr("Choose another model…", "换一个模型…")))
    else:
        choices.append(Choice(_ask_model, tr("Type the model's name…", "直接输入模型名称…")))
    title = tr("That did not work; nothing is saved yet", "连接未成功，尚未保存任何内容")
    while step := await pick(app, title, choices, f"✗ {why}"):
        if mended := await step(app, endpoint):
            return mended
    return None


async def _unchanged(app: App[Any], endpoint: Endpoint) -> Endpoint:
    return endpoint


async def _without_model(app: App[Any], endpoint: Endpoint) -> Endpoint:
    return replace(endpoint, model="")


async def _pick_model(app: App[Any], endpoint: Endpoint) -> Endpoint | None:
    windows = await _wait(app, tr("Asking for its models…", "正在获取模型列表…"), endpoint, list_models)
    if not windows:
        return await _ask_model(app, endpoint)
    choices = [Choice(name, name, hint=f"{size:,}" if size else "") for name, size in sorted(windows.items())]
    choices.append(Choice("", tr("Another name…", "其他名称…")))
    while (model := await pick(app, tr("Which model?", "使用哪个模型？"), choices)) is not None:
        if chosen := replace(endpoint, model=model) if model else await _ask_model(app, endpoint):
            return chosen
    return None


async def _ask_model(app: App[Any], endpoint: Endpoint) -> Endpoint | None:
    if endpoint.vendor == "azure":
        model = await ask_text(app, tr("The deployment's name", "部署名称"))
    else:
        model = await ask_text(app, tr("The model's name", "模型名称"))
    return replace(endpoint, model=model) if model else None


async def ask_key(app: App[Any], endpoint: Endpoint) -> Endpoint | None:
    note = tr("It is kept in a file that only you can read.", "密钥保存在只有你能读取的文件中。")
    hint = (
        tr("paste it here", "在此粘贴") if endpoint.vendor else tr("empty if it needs none", "不需要则留空")
    )
    key = await ask_text(app, tr("Its API key", "API 密钥"), note, "", hint, secret=True)
    if key is None:
        return None
    return replace(endpoint, key=key, key_source=tr("the key that you entered", "你输入的密钥"))


async def ask_region(app: App[Any], endpoint: Endpoint) -> Endpoint | None:
    preset = presets()[endpoint.provider]
    mainland, international = (
        preset.mainland_url or preset.base_url,
        preset.international_url or preset.base_url,
    )
    choices = [
        Choice(mainland, tr("Mainland China", "中国大陆"), mainland),
        Choice(international, tr("International", "国际"), international),
    ]
    note = tr("A key works only where it was made.", "密钥只能在申请它的站点使用。")
    url = await pick(app, tr("Where is your account?", "你的账号在哪个站点？"), choices, note)
    return replace(endpoint, base_url=url) if url else None


async def ask_resource(app: App[Any], endpoint: Endpoint) -> Endpoint | None:
    preset = presets()[endpoint.provider]
    title = tr("Your resource's name or address", "你的资源名称或地址")
    known = preset.paired_url() if endpoint.base_url == preset.base_url else endpoint.base_url
    resource = await ask_text(app, title, value=known, placeholder=preset.base_url.replace("*", "NAME"))
    return replace(endpoint, base_url=preset.resource_url(resource)) if resource else None


async def ask_address(app: App[Any], endpoint: Endpoint) -> Endpoint | None:
    title, example = tr("The server's address", "服务地址"), "http://gpu01:8000/v1"
    if not (url := await ask_text(app, title, value=endpoint.base_url, placeholder=example)):
        return None
    url = re.sub(r"/(chat/completions|responses|messages)$", "", url.rstrip("/"))
    try:
        name = re.sub(r"[^\w.]+", "-", urlsplit(url).netloc.rpartition("@")[2]) or "server"
    except ValueError:
        name = "server"
    return replace(endpoint, provider=name, base_url=url, vendor=vendor_at(url))


async def ask_format(app: App[Any], endpoint: Endpoint) -> Endpoint | None:
    choices: list[Choice[Api]] = [
        Choice("chat", "Chat Completions", tr("OpenAI-compatible; the usual one", "兼容 OpenAI，最常见")),
        Choice("responses", "OpenAI Responses"),
        Choice("anthropic", "Anthropic Messages"),
    ]
    api = await pick(app, tr("Which format does it speak?", "使用哪种接口格式？"), choices)
    return replace(endpoint, api=api) if api else None
