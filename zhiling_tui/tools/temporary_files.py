"""The file tools in /tmp, which they share with commands. Nothing there is reviewed."""

import asyncio
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.files import write_atomically
from zhiling_tui.changes.operations import edit
from zhiling_tui.changes.syntax.remark import syntax_remark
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
    file, on_machine = await _find(context, path, follow=True)
    if file and on_machine:
        await _ask_if_users(context, [file])
    return file


async def _find(context: ToolContext, path: str, follow: bool) -> tuple[Path | None, bool]:
    """Also says whether that is the machine's /tmp. Without `follow`, a last link stands for itself."""
    if not path.startswith(_PREFIXES):
        return None, False
    place = await asyncio.to_thread(context.changes.locate, path, follow=follow)
    if place.is_relative_to(context.project):
        return None, False
    sandbox = await context.jobs.shell.sandbox(child_environment(context.settings, context.keys))
    folders = await asyncio.to_thread(TemporaryFolders, context.changes)
    if not sandbox:
        return place if folders.is_scratch(place) else None, True
    path, name = (path, "") if follow else (str(Path(path).parent), Path(path).name)
    path, own = await asyncio.to_thread(folders.follow, path)
    own = own and own / name
    is_ours = own and (folders.is_scratch(Path(path, name)) or await asyncio.to_thread(own.is_file))
    return own if is_ours else None, False


async def _ask_if_users(context: ToolContext, places: list[Path]) -> None:
    """With no sandbox this is the machine's /tmp, where what exists may be the user's."""
    folders = await asyncio.to_thread(TemporaryFolders, context.changes)
    tops, made = set(filter(None, map(folders.top_of, places))), context.jobs.shell.made_in_tmp
    new = await asyncio.to_thread(lambda: {top for top in tops if not os.path.lexists(top)})
    if tops - new - made and (context.planning or not context.shell_allowed):
        await context.request("tool", " ".join([context.call.name, *map(str, places)]), [ALLOW, DENY])
    made |= new


async def change_temporary(
    context: ToolContext, path: str, file: Path, given: list[str], change: Callable[[bytes], bytes]
) -> Result:
    """`given` is the model's text for the change."""

    def write() -> Result:
        if path.endswith("/") or (file.exists() and not file.is_file()):
            raise Refusal(f"{path} is not a regular file.")
        if file.exists() and file.stat().st_size > edit.EDIT_LIMIT:
            raise Refusal(f"{path} is over {edit.EDIT_LIMIT >> 20} MB, too large to edit. Use a command.")
        before = file.read_bytes() if file.exists() else b""
        after, remark = keeping_keys(context, path, before, given, change)
        remark += syntax_remark(path, before, after)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, after)
        return Result(f"Wrote {path}. It is temporary, and no part of the review.{remark}")

    return await asyncio.to_thread(write)


async def delete_temporary(context: ToolContext, path: str) -> Result | None:
    """None if the path does not lie in /tmp."""
    file, on_machine = await _find(context, path, follow=False)
    if file is None:
        return None
    await asyncio.to_thread(_require_file, path, file)
    if on_machine:
        await _ask_if_users(context, [file])
    await asyncio.to_thread(file.unlink)
    return Result(f"Deleted {path}. It was temporary, and no part of the review.")


async def move_temporary(context: ToolContext, path: str, to: str) -> Result | None:
    """None if neither path lies in /tmp."""
    (file, on_machine), (target, _) = [await _find(context, each, follow=False) for each in (path, to)]
    if not (file or target):
        return None
    if not (file and target):
        raise Refusal("To move a file into or out of /tmp, use a command such as mv.")
    await asyncio.to_thread(_require_file, path, file)
    if on_machine:
        await _ask_if_users(context, [file, target])

    def move() -> Result:
        if to.endswith("/") or os.path.lexists(target):
            raise Refusal(f"{to} exists already, or is a folder. Give the file's new path.")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, target)
        return Result(f"Moved {path} to {to}. It is temporary, and no part of the review.")

    return await asyncio.to_thread(move)


def _require_file(path: str, file: Path) -> None:
    if not os.path.lexists(file):
        raise Refusal(f"{path} does not exist in the /tmp that commands see.")
    if path.endswith("/") or (file.is_dir() and not file.is_symlink()):
        raise Refusal(f"{path} is a folder. Use a command.")
