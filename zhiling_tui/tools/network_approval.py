"""Asking the user before a command in the sandbox gets the network."""

import asyncio

from zhiling_tui.shell.prefixes import allowed_prefixes, prefix_of, set_allowed
from zhiling_tui.tools.context import ALLOW, ALWAYS, DENY, SESSION, ToolContext


async def approve_network(context: ToolContext, command: str) -> None:
    """Returns once it may run. Leave to use the network is never leave to run outside."""
    shell, prefix = context.jobs.shell, prefix_of(command)
    if context.planning or context.ruling == "ask":
        await context.request("network", command, [ALLOW, DENY])
        return
    if context.call.id not in context.requests.resumed:
        if context.shell_allowed or shell.network_allowed or context.ruling == "allow":
            return
        if prefix in await asyncio.to_thread(allowed_prefixes, context.project, network=True):
            return
    options = [ALLOW, SESSION, ALWAYS, DENY] if prefix else [ALLOW, SESSION, DENY]
    answer = (await context.request("network", command, options)).answer
    if answer == ALWAYS:
        await asyncio.to_thread(set_allowed, context.project, prefix, True, network=True)
    if answer == SESSION:
        shell.allow_network()
