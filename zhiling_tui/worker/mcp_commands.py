"""The commands behind `/mcp`."""

from zhiling_tui.agent.runtime import Runtime
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.mcp.schema import prompt_command
from zhiling_tui.sessions.results import McpServers, McpServerState
from zhiling_tui.worker import protocol as do


async def manage_mcp(runtime: Runtime, command: do.ManageMcp) -> McpServers:
    await runtime.reload()
    await runtime.project_context.refresh(runtime.log, runtime.configuration)
    connections, address = runtime.project_context.mcp.connections, ""
    if command.server:
        if not (connection := connections.get(command.server)):
            raise UserError(tr("That server is no longer in the settings.", "设置中已没有该服务器。"))
        if command.sign_in:
            address = await connection.sign_in(command.pasted)
        if not address:
            await connection.close()
            connection.start()
            await connection.settled.wait()
            await runtime.project_context.refresh(runtime.log, runtime.configuration)
    servers = [
        McpServerState(
            name=name,
            state="failed" if each.problem else "connected" if each.settled.is_set() else "starting",
            problem=each.problem,
            tools=len(each.listed),
            prompts={prompt_command(name, prompt.name): prompt.description for prompt in each.prompts},
            is_remote=bool(each.server.url),
        )
        for name, each in connections.items()
    ]
    disabled = (
        name for name, server in runtime.configuration.settings.mcp_servers.items() if server.disabled
    )
    return McpServers([*servers, *(McpServerState(name, "disabled") for name in disabled)], address)
