"""Every setting, with its type and default. In files the keys are in camel case."""

from typing import Annotated, Any, Literal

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


class ToolSettings(Struct):
    for_modes: Any = None


class Settings(Struct, rename="camel"):
    language: Literal["en", "zh"] | None = None
    theme: str = "dark"
    provider: str = ""
    model: str = ""
    providers: dict[str, Provider] = {}
    local_model: LocalModel | None = None
    context_window: Tokens | None = None
    background_agent_model: str = ""
    custom_agent_modes: list[Any] = []  # checked one by one, so that a wrong one spoils no other
    tools: dict[str, ToolSettings] = {}
    agent_task_board_mode_enabled: bool = False
    agent_allow_web_access: bool | None = None
    agent_allow_web_search: bool = False
    agent_allow_network_access: bool = False

    @property
    def web_access(self) -> bool:
        older = self.agent_allow_web_search or self.agent_allow_network_access
        return older if self.agent_allow_web_access is None else self.agent_allow_web_access
