"""The file tools in /tmp, which they share with commands. Nothing there is reviewed."""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.files import write_atomically
from zhiling_tui.changes.operations import edit
from zhiling_tui.settings.keys import child_environment
from zhiling_tui.shell.temporary import TemporaryFolders
from zhiling_tui.tools.context import ALLOW, DENY, ToolContext
from zhiling_tui.tools.hidden_keys import keeping_keys
from zhiling_tui.tools.tool import Effect, Result, Tool

_PATH_TO_READ = {"list_files": ("path", "pattern"), "plot_data": ("data",)}
_PREFIXES = ("/tmp", "/var/tmp", "/private/tmp")


async def run_with_shared_tmp(tool: Tool, context: ToolContext, arguments: dict[str, Any]) -> Result:
    """A tool that reads is given the real place of a file in the session's /tmp, and its result the other."""
    names = _PATH_TO_READ.get(tool.schema.name, ("path",) if tool.effect is Effect.READ else ())
    given = {name: path for name in names if (path := str(arguments.get(name))).startswith(_PREFIXES)}
    if not given or tool.schema.name.startswith("mcp_"):
        return await tool.function(context, **arguments)
    folders = await asyncio.to_thread(TemporaryFolders, context.changes)
    real = await asyncio.to_thread(lambda: {name: _to_read(folders, path) for name, path in given.items()})
    try:
        result = await tool.function(context, **arguments | real)
    except Refusal as refusal:
        refusal.args = (folders.as_commands_see(str(refusal)),)
        raise
    result.output = folders.as_commands_see(result.output)
    return result


def _to_read(folders: TemporaryFolders, path: str) -> str:
    """What the session does not have is looked for on the machine, where the user may have put it."""
    path, own = folders.follow(path)
    if own is None or folders.is_mount_point(path):
        return path
    before_glob = re.sub(r"/[^/]*[*?\[].*", "", str(own))
    return (
        str(own) if os.path.lexists(own) or (before_glob != str(own) and os.path.isdir(before_glob)) else path
    )


async def temporary_file(context: ToolContext, path: str) -> Path | None:
    """The real file to change, if this path lies in /tmp as commands see it."""
    if not path.startswith(_PREFIXES):
        return None
    place = await asyncio.to_thread(context.changes.locate, path)
    if place.is_relative_to(context.project):
        return None
    shell = context.jobs.shell
    sandbox = await shell.sandbox(child_environment(context.settings, context.keys))
    folders = await asyncio.to_thread(TemporaryFolders, context.changes)
    if sandbox:
        path, own = await asyncio.to_thread(folders.follow, path)
        is_ours = own and (folders.is_scratch(Path(path)) or await asyncio.to_thread(own.is_file))
        return own if is_ours else None
    if not (top := folders.top_of(place)) or not folders.is_scratch(place):
        return None
    # With no sandbox this is the machine's /tmp, where what exists may be the user's.
    if not await asyncio.to_thread(os.path.lexists, top):
        shell.made_in_tmp.add(top)
    elif top not in shell.made_in_tmp and (context.planning or not context.shell_allowed):
        await context.request("tool", f"{context.call.name} {place}", [ALLOW, DENY])
    return place


async def change_temporary(
    context: ToolContext, path: str, file: Path, given: list[str], change: Callable[[bytes], bytes]
) -> Result:
    """`given` is the model's text for the change."""

    def write() -> Result:
        if path.endswith("/") or (file.exists() and not file.is_file()):
            raise Refusal(f"{path} is not a regular file.")
        if file.exists() and file.stat().st_size > edit.EDIT_LIMIT:
            raise Refusal(f"{path} is over {edit.EDIT_LIMIT >> 20} MB, too large to edit. Use a command.")
        after, remark = keeping_keys(
            context, path, file.read_bytes() if file.exists() else b"", given, change
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, after)
        return Result(f"Wrote {path}. It is temporary, and no part of the review.{remark}")

    return await asyncio.to_thread(write)
