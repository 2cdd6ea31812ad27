"""Asking an image model for a picture, in each provider's own way."""

import base64
import contextlib
import re
from collections.abc import Awaitable, Callable
from typing import Any

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import config_home
from zhiling_tui.providers.errors import rejection
from zhiling_tui.providers.http import post_for_events
from zhiling_tui.providers.messages import ProviderError
from zhiling_tui.settings.endpoint import Endpoint, choose_endpoint
from zhiling_tui.settings.schema import ImageModel, Settings

# By the provider's name or address first, since one provider may serve another's models.
_SIGNS = {
    "openrouter": "openrouter",
    "siliconflow": "siliconflow",
    "ark": r"volces\.com|bytepluses\.com|^ark |^doubao|^seedream",
    "zhipu": r"bigmodel\.cn|api\.z\.ai|^zhipu |^cogview|^glm-image",
}


def image_endpoint(settings: Settings, session_model: str) -> tuple[ImageModel, Endpoint]:
    model = settings.image_model
    if model and model.model.strip():
        if model.provider and model.provider not in settings.providers:
            raise _not_set_up(
                f"imageModel names the provider {model.provider}, which is not under `providers`."
            )
        chosen = f"{model.provider}:{model.model}" if model.provider else session_model
        if (endpoint := choose_endpoint(settings, chosen)).base_url:
            return model, endpoint
        raise _not_set_up("imageModel names no provider, and the session's local model makes no pictures.")
    raise _not_set_up("No image model is set up.")


def _not_set_up(cause: str) -> Refusal:
    refusal = Refusal(
        f"{cause} Tell the user to set `imageModel: {{provider: NAME, model: MODEL}}` in "
        f"{config_home() / 'settings.yaml'}, where NAME is one of their `providers`. OpenAI, Ark, "
        "SiliconFlow, Zhipu (cogview-3-flash is free) and OpenRouter are supported."
    )
    refusal.summary = tr("no model for pictures is set up", "还没有设置用于生成图片的模型")
    return refusal


async def generate(
    model: ImageModel, endpoint: Endpoint, prompt: str, download: Callable[[str], Awaitable[bytes]]
) -> bytes:
    """A request that fails is not sent again, since it may have been billed."""
    reply = await _ask(model, endpoint, prompt)
    found = _picture_in(reply)
    if not found:
        raise rejection(endpoint, 200, _excuse(reply))
    if re.match("https?://", found, re.IGNORECASE):
        return await download(found)
    try:
        return base64.b64decode(found.rpartition(",")[2] + "==")
    except ValueError:
        raise Refusal("The image model's answer is not valid base64.") from None


def _api(model: ImageModel, endpoint: Endpoint) -> str:
    if model.api != "auto":
        return model.api
    clues = f"{endpoint.provider} {endpoint.base_url}".lower(), model.model.lower()
    return next((api for clue in clues for api, sign in _SIGNS.items() if re.search(sign, clue)), "openai")


async def _ask(model: ImageModel, endpoint: Endpoint, prompt: str) -> Any:
    api = _api(model, endpoint)
    body: dict[str, Any] = {"model": model.model, "prompt": prompt}
    if api == "ark":
        body |= {"size": model.size or "2K", "response_format": "b64_json", "watermark": False}
    elif api == "siliconflow":
        body["image_size"] = model.size or "1024x1024"
    elif model.size:
        body["aspect_ratio" if api == "openrouter" and ":" in model.size else "size"] = model.size
    if api != "openrouter":
        return await _post(endpoint, "/images/generations", body)
    try:
        return await _post(endpoint, "/images", body)
    except ProviderError as error:
        if error.status not in (404, 405):  # only a missing route is sure to have cost nothing
            raise
    chat = {"messages": [{"role": "user", "content": prompt}], "modalities": ["image", "text"]}
    return await _post(endpoint, "/chat/completions", {"model": model.model, **chat})


async def _post(endpoint: Endpoint, path: str, body: dict[str, Any]) -> Any:
    async with contextlib.aclosing(post_for_events(endpoint, path, body)) as events:
        return await anext(events, None)


def _at(value: Any, *keys: str | int) -> Any:
    with contextlib.suppress(LookupError, TypeError):
        for key in keys:
            value = value[key]
        return value
    return None


def _picture_in(reply: Any) -> str:
    """Base64, a data URL or an address."""
    lists = _at(reply, "data"), _at(reply, "images"), _at(reply, "choices", 0, "message", "images")
    items = (item for each in lists if isinstance(each, list) for item in each)
    values = (_at(item, *keys) for item in items for keys in (["b64_json"], ["url"], ["image_url", "url"]))
    return next((value.strip() for value in values if isinstance(value, str) and value.strip()), "")


def _excuse(reply: Any) -> Any:
    said = _at(reply, "data", 0, "error") or _at(reply, "choices", 0, "message", "content")
    return said or reply or tr("no picture", "没有图片")
