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
    return replace(_chosen(settings, session_model), effort=settings.reasoning_effort)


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
        provider = Provider(preset.base_url, preset.api)
    if provider is None and name == LOCAL:
        return Endpoint(LOCAL, model)
    if provider is None:
        raise UsageError(
            tr(
                f"The provider {name} is not under `providers` in your settings. Add it, or use /model.",
                f"设置的 providers 中没有 {name}。请添加，或用 /model 重新选择。",
            )
        )
    host_vendor = vendor_at(provider.base_url)
    vendor = host_vendor or (name if preset else "")
    # A usual variable's key goes only to its own vendor's host, whatever the provider is called.
    usual = presets()[host_vendor] if host_vendor else None
    if key := _variable(provider.api_key_env):
        source = provider.api_key_env
    elif (key := stored_keys().get(name, "")) or usual is None:
        source = str(keys_file())
    else:
        source = usual.key_variable() or usual.keys[0]
        key = _variable(source)
    return Endpoint(name, model, provider.base_url, key, source, provider.api, vendor)
