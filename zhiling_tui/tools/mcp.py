"""The tools of the user's MCP servers."""

from pathlib import Path

from zhiling_tui.settings.schema import Settings
from zhiling_tui.tools.tool import Tool


class McpTools:
    def __init__(self) -> None:
        self.tools: list[Tool] = []

    async def refresh(
        self, project: Path, settings: Settings, environment: dict[str, str], log_folder: Path
    ) -> list[str]:
        return []

    async def close(self) -> None:
        self.tools = []
