"""Which model to talk to, where, and with what key."""

import os
from dataclasses import dataclass, field, replace
from typing import cast, get_args

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.settings.keys import keys_file, stored_keys
from zhiling_tui.settings.presets import presets, vendor_at
from zhiling_tui.settings.schema import Api, Effort, Provider, Settings

LOCAL = "local"


@dataclass(frozen=True)
class Endpoint:
    """A model, with the address, key and wire format that reach it."""

    provider: str
    model: str
    base_url: str = ""
    key: str = field(default="", repr=False)
    key_source: str = ""  # where the user would change the key
    api: Api = "chat"
    vendor: str = ""  # the id of the preset that this is known to be; empty for a relay or the like
    effort: Effort = "default"
    max_output: int = 0  # tokens; with 0, the default of the format or the vendor
    # What the server's refusals have taught (`providers/fallbacks.py`).
    omitted: frozenset[str] = frozenset()  # optional parameters, as dotted paths
    demands: frozenset[str] = frozenset()  # switches of a `Vendor`


class NoModel(UsageError):
    """The error raised when no model is set up."""

    def __init__(self) -> None:
        super().__init__(
            tr(
                "No model is set up. Choose one with /model in the workspace, "
                "or set ZHILING_BASE_URL and ZHILING_MODEL.",
                "尚未配置模型。请在工作台中用 /model 选择，或设置 ZHILING_BASE_URL 和 ZHILING_MODEL。",
            )
        )


def choose_endpoint(settings: Settings, session_model: str = "") -> Endpoint:
    """The session's model, else the environment's, else the settings'. A model may be `provider:name`."""
    return with_preferences(_chosen(settings, session_model), settings)


def with_preferences(endpoint: Endpoint, settings: Settings) -> Endpoint:
    return replace(endpoint, effort=settings.reasoning_effort, max_output=settings.max_output_tokens or 0)


def _chosen(settings: Settings, session_model: str) -> Endpoint:
    base_url = _variable("ZHILING_BASE_URL")
    model = session_model or _variable("ZHILING_MODEL") or settings.model
    only = next(iter(settings.providers)) if len(settings.providers) == 1 else ""
    prefix, _, rest = model.partition(":")
    if prefix in presets():
        # Ollama has models such as `qwen:7b`. One given together with its server is that server's.
        if model == _variable("ZHILING_MODEL") or not session_model:
            names_provider = not (base_url or (model == settings.model and settings.provider))
        else:
            names_provider = prefix in settings.providers or not base_url
    else:
        names_provider = prefix == LOCAL or prefix in settings.providers
    if rest and names_provider:
        return provider_endpoint(settings, prefix, rest)
    if not model:
        raise NoModel
    if base_url:
        return _from_environment(base_url, model)
    if model.lower().endswith(".gguf"):
        return Endpoint(LOCAL, model)
    if not (settings.provider or only):
        raise NoModel
    return provider_endpoint(settings, settings.provider or only, model)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _from_environment(base_url: str, model: str) -> Endpoint:
    api = _variable("ZHILING_API").lower() or "chat"
    if api not in get_args(Api):
        raise UsageError(
            tr(
                f"ZHILING_API is {api}; it must be chat, responses or anthropic.",
                f"ZHILING_API 是 {api}，应为 chat、responses 或 anthropic。",
            )
        )
    source = "ZHILING_API_KEY"
    return Endpoint("", model, base_url, _variable(source), source, cast(Api, api), vendor_at(base_url))


def provider_endpoint(settings: Settings, name: str, model: str = "") -> Endpoint:
    """A provider from the settings, else a preset."""
    provider, preset = settings.providers.get(name), presets().get(name)
    if provider is None and preset:
        # A saved key was made for the vendor itself, wherever the environment points.
        paired = preset.paired_url() if preset.needs_resource or name not in stored_keys() else ""
        if preset.needs_resource and not paired:
            raise UsageError(
                tr(
                    f"{preset.title} needs your own address. Set {preset.url_variable}, or use /model.",
                    f"{preset.title} 需要你的资源地址。请设置 {preset.url_variable}，或用 /model 配置。",
                )
            )
        provider = Provider(paired or preset.base_url, preset.api)
    if provider is None and name == LOCAL:
        return Endpoint(LOCAL, model)
    if provider is None:
        raise UsageError(
            tr(
                f"The provider {name} is not under `providers` in your settings. Add it, or use /model.",
                f"设置的 providers 中没有 {name}。请添加，或用 /model 重新选择。",
            )
        )
    vendor = vendor_at(provider.base_url) or (preset.vendor or name if preset else "")
    key, source = _key(name, provider)
    return Endpoint(name, model, provider.base_url, key, source, provider.api, vendor)


def _key(name: str, provider: Provider) -> tuple[str, str]:
    """The key and its source. One in a usual variable goes only to the host that it belongs to."""
    if key := _variable(provider.api_key_env):
        return key, provider.api_key_env
    if key := stored_keys().get(name, ""):
        return key, str(keys_file())
    namesake_first = sorted(presets().items(), key=lambda each: each[0] != name)
    owners = [preset for _, preset in namesake_first if preset.keys_belong_to(provider.base_url)]
    if owners:
        source = next(filter(None, (preset.key_variable() for preset in owners)), owners[0].keys[0])
        return _variable(source), source
    for preset in presets().values():
        if preset.is_at(provider.base_url) and (withheld := preset.key_variable()):
            return "", tr(
                f"{keys_file()} ({withheld} was not sent: it belongs to {preset.url_variable})",
                f"{keys_file()}（{withheld} 属于 {preset.url_variable} 中的地址，因此没有发送）",
            )
    return "", str(keys_file())
