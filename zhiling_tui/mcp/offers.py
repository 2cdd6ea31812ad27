"""What a server offers: tools, prompts and resources."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from zhiling_tui.base.text import one_line

MOST_LISTED = 500
READ_RESOURCE = "read_resource"  # the tool that we add for a server with resources


@dataclass(frozen=True)
class Listed:
    """A tool as an MCP server lists it."""

    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool
    is_ours: bool = False  # it stands for the server's resources


@dataclass(frozen=True)
class Prompt:
    """A prompt as an MCP server lists it."""

    name: str
    description: str
    arguments: list[str]


async def _all(list_page: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    found, cursor = list[Any](), None
    for _ in range(MOST_LISTED):
        page = await list_page(cursor=cursor)
        found += getattr(page, field)
        if not (cursor := page.next_cursor) or len(found) >= MOST_LISTED:
            break
    return found[:MOST_LISTED]


async def _all_if_served(list_page: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """Many a server announces what it then has no method for."""
    from mcp import MCPError

    try:
        return await _all(list_page, field)
    except MCPError:
        return []


async def list_tools(client: Any) -> list[Listed]:
    found = {}
    for tool in (
        await _all(client.list_tools, "tools") if client.server_capabilities.tools is not None else ()
    ):
        read_only = bool(tool.annotations and tool.annotations.read_only_hint)
        found[tool.name] = Listed(tool.name, tool.description or "", tool.input_schema, read_only)
    if READ_RESOURCE not in found and await list_resources(client):
        description = "Read one of this server's resources by its `uri`. With no `uri`, list them."
        schema = {"type": "object", "properties": {"uri": {"type": "string"}}}
        found[READ_RESOURCE] = Listed(READ_RESOURCE, description, schema, read_only=True, is_ours=True)
    return [found[name] for name in sorted(found)]


async def list_resources(client: Any) -> list[str]:
    if client.server_capabilities.resources is None:
        return []
    fixed = [(each.uri, each) for each in await _all_if_served(client.list_resources, "resources")]
    templates = await _all_if_served(client.list_resource_templates, "resource_templates")
    named = [*fixed, *((each.uri_template, each) for each in templates)]
    return [f"{uri}: {one_line(each.description or each.name, 200)}" for uri, each in named]


async def list_prompts(client: Any) -> list[Prompt]:
    if client.server_capabilities.prompts is None:
        return []
    return [
        Prompt(each.name, each.description or "", [argument.name for argument in each.arguments or ()])
        for each in await _all_if_served(client.list_prompts, "prompts")
    ]
