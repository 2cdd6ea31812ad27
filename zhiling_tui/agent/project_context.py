"""What the project and the user bring to a session: guidance, skills and MCP servers."""

import asyncio

from zhiling_tui.agent.configuration import Configuration
from zhiling_tui.guidance.agents_md import standing_guidance
from zhiling_tui.guidance.skills import catalogue
from zhiling_tui.sessions.events import Notice
from zhiling_tui.sessions.log import SessionLog
from zhiling_tui.settings.policy import closed_paths
from zhiling_tui.tools.mcp import McpTools


class ProjectContext:
    """The guidance for the model's instructions, and the MCP servers' tools, as of this turn."""

    def __init__(self) -> None:
        self.guidance = ""
        self.mcp = McpTools()

    async def refresh(self, log: SessionLog, configuration: Configuration) -> None:
        """Once a turn, so that the requests within one keep the same start."""
        project = log.files.project
        parts = (
            await asyncio.to_thread(standing_guidance, project, closed_paths(configuration.rules)),
            catalogue(configuration.skills),
        )
        self.guidance = "\n\n".join(filter(None, parts))
        for warning in await self.mcp.refresh(
            project, configuration.settings, configuration.environment, log.files.folder
        ):
            log.record(Notice(warning, "warning"))
