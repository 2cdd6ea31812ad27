"""`modes` and `trust`."""

import asyncio
from argparse import Namespace
from functools import partial

from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import project_state
from zhiling_tui.changes.git import repository_top
from zhiling_tui.cli.output import print_json, print_table, say
from zhiling_tui.guidance.skills import find_skills
from zhiling_tui.settings import trust as trusting
from zhiling_tui.tools.mcp import McpTools
from zhiling_tui.tools.registry import Toolset
from zhiling_tui.tools.tool import Tool


async def _mcp_tools(arguments: Namespace) -> list[Tool]:
    project, configuration, servers = arguments.project, arguments.configuration, McpTools()
    try:
        logs = project_state(project)
        for warning in await servers.refresh(
            project, configuration.settings, configuration.environment, logs
        ):
            say(warning)
        return servers.tools
    finally:
        await servers.close()


def modes(arguments: Namespace) -> int:
    configuration = arguments.configuration
    extra = asyncio.run(_mcp_tools(arguments))
    skilled = bool(find_skills(arguments.project)[0])
    in_git = repository_top(arguments.project) is not None
    toolset = partial(
        Toolset,
        settings=configuration.settings,
        extra=extra,
        has_skills=skilled,
        in_repository=in_git,
        on_cluster=configuration.on_cluster,
        rules=configuration.rules,
    )
    listed = [
        (mode, [tool.name for tool in toolset(mode).tools]) for mode in configuration.modes.by_id.values()
    ]
    if arguments.json:
        print_json(
            [
                {"id": m.id, "name": m.name, "base": m.base, "readonly": m.readonly, "tools": tools}
                for m, tools in listed
            ]
        )
    else:
        print_table([[mode.id, mode.name, " ".join(tools)] for mode, tools in listed])
    return 0


def trust(arguments: Namespace) -> int:
    if guarded := arguments.configuration.untrusted:
        trusting.trust(arguments.project, guarded)
        say(tr("Trusted, for as long as they stay as they are:", "已信任以下设置（内容改变后需重新信任）："))
        say("\n".join(f"  {line}" for line in trusting.describe(guarded)))
    else:
        say(tr("Nothing in this project's settings waits for trust.", "此项目的设置中没有需要信任的内容。"))
    return 0
