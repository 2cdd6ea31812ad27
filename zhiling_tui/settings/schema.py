"""Every setting, with its type and default. In files the keys are in camel case."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

Api = Literal["chat", "responses", "anthropic"]
Effort = Literal["default", "none", "low", "medium", "high", "max"]
Tokens = Annotated[int, Meta(ge=512)]


class Provider(Struct, rename="camel"):
    """A model server that the user has configured."""

    base_url: str
    api: Api = "chat"
    api_key_env: str = ""


class Price(Struct, rename="camel"):
    """A model's prices for a million tokens."""

    input: float
    output: float
    cached: float | None = None


class LocalModel(Struct, rename="camel"):
    """The settings of the model that Zhiling serves itself."""

    context: Tokens = 16384
    template: str = ""


class WebSearch(Struct, rename="camel"):
    """The settings of web search."""

    service: Literal["auto", "searxng", "brave", "tavily", "bocha"] = "auto"
    base_url: str = ""
    api_key_env: str = ""


class Scholar(Struct, rename="camel"):
    """The settings of the services that look up papers."""

    email: str = ""
    base_urls: dict[str, str] = {}  # a mirror for a service, by the service's name


class ImageModel(Struct, rename="camel"):
    """The settings of the model that generates pictures."""

    model: str
    provider: str = ""  # else the session's
    api: Literal["auto", "openai", "ark", "siliconflow", "zhipu", "openrouter"] = "auto"
    size: str = ""


class McpServer(Struct, omit_defaults=True):
    """The settings that start or reach one MCP server."""

    type: str = ""  # only `sse` matters: `url` or `command` tells the others apart
    command: str = ""
    args: list[str] = []
    env: dict[str, Any] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, Any] = {}
    disabled: bool = False
    timeout: Annotated[int, Meta(ge=1)] = 120
    allow: Any = None  # true, or the tools that need not ask
    for_modes: Any = None


class ProjectMcpServer(McpServer):
    """An MCP server that a project names. It is never given a key."""


class ToolSettings(Struct):
    """The setting that says which modes offer a tool."""

    for_modes: Any = None


class Settings(Struct, rename="camel"):
    """All settings, each with its default."""

    language: Literal["en", "zh"] | None = None
    theme: str = "dark"
    keys: dict[str, Any] = {}  # by binding id; the screen checks them one by one
    mouse: bool = True
    bell: bool = False
    notify: bool = True
    foreground: bool = False
    provider: str = ""
    model: str = ""
    providers: dict[str, Provider] = {}
    local_model: LocalModel | None = None
    context_window: Tokens | None = None
    max_output_tokens: Annotated[int, Meta(ge=1)] | None = None
    reasoning_effort: Effort = "default"
    prices: dict[str, Price] = {}  # by model
    mcp_servers: dict[str, McpServer] = {}
    shell_init: str | list[str] = ""
    additional_directories: list[str] = []
    permissions: Any = None  # these three add up over all files, and are read in policy_files.py
    hooks: Any = None
    disable_all_hooks: bool = False
    background_agent_model: str = ""
    custom_agent_modes: list[Any] = []  # checked one by one, so that a wrong one spoils no other
    tools: dict[str, ToolSettings] = {}
    agent_task_board_mode_enabled: bool = False
    agent_allow_web_access: bool | None = None
    agent_allow_web_search: bool = False
    agent_allow_network_access: bool = False
    web_search: WebSearch = field(default_factory=WebSearch)
    allowed_hosts: list[str] = []  # that may be fetched though their address is not public
    scholar: Scholar = field(default_factory=Scholar)
    image_model: ImageModel | None = None

    @property
    def web_access(self) -> bool:
        older = self.agent_allow_web_search or self.agent_allow_network_access
        return older if self.agent_allow_web_access is None else self.agent_allow_web_access
