"""Every setting, with its type and default. In files the keys are in camel case."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Api = Literal["chat"]
Tokens = Annotated[int, Meta(ge=512)]


class Provider(Struct, rename="camel"):
    base_url: str
    api: Api = "chat"
    api_key_env: str = ""


class LocalModel(Struct, rename="camel"):
    context: Tokens = 16384
    template: str = ""


class Settings(Struct, rename="camel"):
    language: Literal["en", "zh"] | None = None
    theme: str = "dark"
    provider: str = ""
    model: str = ""
    providers: dict[str, Provider] = {}
    local_model: LocalModel | None = None
    context_window: Tokens | None = None


# What a stranger's project may set without being trusted.
HARMLESS_KEYS = {"language", "theme", "contextWindow"}
