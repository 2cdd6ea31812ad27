"""`/mcp`: each server's state, reconnecting it, signing in, and its prompts."""

from typing import cast

from zhiling_tui.api import commands as do
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions.results import McpServers, McpServerState
from zhiling_tui.ui.widgets.dialogs import Choice, ask_text, pick
from zhiling_tui.ui.workspace import Workspace


async def show_mcp_servers(workspace: Workspace) -> str | None:
    command: do.ManageMcp | str | None = do.ManageMcp()
    while isinstance(command, do.ManageMcp):
        workspace.composer.flash.show(tr("Asking the MCP servers…", "正在联系 MCP 服务器…"))
        found = cast(McpServers, await workspace.session.request(command))
        workspace.composer.flash.show("")
        if not found.servers:
            return tr(
                "No MCP server is set up and trusted. Add one under mcpServers, or in .mcp.json.",
                "还没有已设置并受信任的 MCP 服务器。可在 mcpServers 或 .mcp.json 中添加。",
            )
        if found.sign_in_address:
            pasted = await _ask_for_address(workspace, found.sign_in_address)
            command = do.ManageMcp(command.server, True, pasted) if pasted else None
        else:
            problems = "\n".join(f"{each.name}: {each.problem}" for each in found.servers if each.problem)
            choices = [choice for server in found.servers for choice in _choices(server)]
            command = await pick(workspace.app, tr("MCP servers", "MCP 服务器"), choices, problems)
    if command:
        workspace.composer.prompt.set_text(f"/{command} ")
    return None


def _choices(server: McpServerState) -> list[Choice[do.ManageMcp | str]]:
    name = one_line(server.name, 30)
    if server.state == "disabled":
        return [Choice(do.ManageMcp(), name, tr("disabled in the settings", "已在设置中停用"), role="muted")]
    state, role = {
        "connected": (tr(f"connected, tools: {server.tools}", f"已连接，{server.tools} 个工具"), "success"),
        "starting": (tr("starting", "正在启动"), "warning"),
        "failed": (tr("not connected", "未连接"), "error"),
    }[server.state]
    choices: list[Choice[do.ManageMcp | str]] = [
        Choice(do.ManageMcp(server.name), name, state, tr("enter: reconnect", "enter：重新连接"), role)
    ]
    if server.is_remote:
        choices.append(Choice(do.ManageMcp(server.name, sign_in=True), tr("  Sign in…", "  登录…")))
    return choices + [Choice(each, f"  /{each}", one_line(about)) for each, about in server.prompts.items()]


async def _ask_for_address(workspace: Workspace, address: str) -> str | None:
    workspace.app.copy_to_clipboard(address)
    how = tr(
        "Open this in any browser (it is copied; /save writes it to a file). After signing in you reach a "
        "localhost page that fails to load. Paste that page's address here.",
        "请在任意浏览器中打开以下地址（已复制；/save 可存为文件）。登录后会跳到一个打不开的 localhost 页面，"
        "把该页面的地址粘贴到这里。",
    )
    title = tr("Sign in", "登录")
    return await ask_text(workspace.app, title, f"{how}\n{address}", placeholder="http://localhost:…")
