"""Which model to talk to, where, and with what key."""

import os
from dataclasses import dataclass, field

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.settings.keys import keys_file, stored_keys
from zhiling_tui.settings.schema import Api, Effort, Settings

LOCAL = "local"


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    base_url: str = ""
    key: str = field(default="", repr=False)
    key_source: str = ""  # where the user would change the key
    api: Api = "chat"
    vendor: str = ""  # the id of the preset that this is known to be; empty for a relay or the like
    effort: Effort = "default"


class NoModel(UsageError):
    def __init__(self) -> None:
        super().__init__(
            tr(
                "No model is set up. Choose one with /model in the workspace, "
                "or set ZHILING_BASE_URL and ZHILING_MODEL.",
                "尚未配置模型。请在工作区中用 /model 选择，或设置 ZHILING_BASE_URL 和 ZHILING_MODEL。",
            )
        )


def choose_endpoint(settings: Settings, session_model: str = "") -> Endpoint:
    """The session's model, else the environment's, else the settings'. A model may be `provider:name`."""
    base_url = os.environ.get("ZHILING_BASE_URL", "").strip()
    model = session_model or os.environ.get("ZHILING_MODEL", "").strip() or settings.model
    prefix, _, rest = model.partition(":")
    if rest and (prefix == LOCAL or prefix in settings.providers):
        return _configured(settings, prefix, rest)
    if not model:
        raise NoModel
    if base_url:
        api = os.environ.get("ZHILING_API", "").strip().lower() or "chat"
        if api != "chat":
            raise UsageError(
                tr(f"ZHILING_API is {api}; it must be chat.", f"ZHILING_API 是 {api}，应为 chat。")
            )
        key = os.environ.get("ZHILING_API_KEY", "").strip()
        return Endpoint("", model, base_url, key, "ZHILING_API_KEY")
    if model.lower().endswith(".gguf"):
        return Endpoint(LOCAL, model)
    only = next(iter(settings.providers)) if len(settings.providers) == 1 else ""
    if not (settings.provider or only):
        raise NoModel
    return _configured(settings, settings.provider or only, model)


def _configured(settings: Settings, name: str, model: str) -> Endpoint:
    provider = settings.providers.get(name)
    if provider is None and name == LOCAL:
        return Endpoint(LOCAL, model)
    if provider is None:
        raise UsageError(
            tr(
                f"The provider {name} is not under `providers` in your settings. Add it, or use /model.",
                f"设置的 providers 中没有 {name}。请添加，或用 /model 重新选择。",
            )
        )
    if key := os.environ.get(provider.api_key_env, "").strip():
        return Endpoint(name, model, provider.base_url, key, provider.api_key_env)
    return Endpoint(name, model, provider.base_url, stored_keys().get(name, ""), str(keys_file()))
