"""Our tools and calls in other agents' terms, which users' rules, hooks and agent files are written in."""

import os
import shlex
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from zhiling_tui.changes.operations.patch import parse_patch
from zhiling_tui.changes.store import Changeset
from zhiling_tui.settings.rules import Use
from zhiling_tui.tools.tool import Tool

# For each tool: its other name, and the other names of its arguments.
_TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "run_shell": ("Bash", {"background": "run_in_background"}),
    "submit_job": ("Bash", {}),
    "read_file": ("Read", {"path": "file_path"}),
    "write_file": ("Write", {"path": "file_path"}),
    "edit_file": (
        "Edit",
        {"path": "file_path", "old": "old_string", "new": "new_string", "all": "replace_all"},
    ),
    "delete_file": ("Edit", {"path": "file_path"}),
    "move_file": ("Edit", {"path": "file_path"}),
    "apply_patch": ("Edit", {}),
    "list_files": ("Glob", {}),
    "search": ("Grep", {}),
    "fetch_page": ("WebFetch", {}),
    "web_search": ("WebSearch", {}),
    "delegate_to_sub_session": ("Agent", {"task": "prompt", "mode": "subagent_type"}),
    "use_skill": ("Skill", {"name": "skill"}),
    "write_todos": ("TodoWrite", {}),
    "ask_user": ("AskUserQuestion", {}),
}
_REPORTED_BY_FILE = ("apply_patch", "move_file", "submit_job")  # their foreign input cannot be turned back


@dataclass(frozen=True)
class ForeignCall:
    """A call, or one file's part of it, as a hook's script expects it."""

    use: Use
    input: dict[str, Any]


def names_of(tool: Tool) -> tuple[str, ...]:
    other = tool.foreign_name or _TOOLS.get(tool.name, ("", {}))[0]
    return tuple(filter(None, (other, "Task" if other == "Agent" else "", tool.name)))


def foreign_calls(tool: Tool, arguments: dict[str, Any], changes: Changeset) -> list[ForeignCall]:
    """It may touch the disk, so call it from a thread."""
    names = names_of(tool)
    if not tool.is_builtin:
        return [ForeignCall(Use(names), arguments["arguments"])]
    renamed = _TOOLS.get(tool.name, ("", {}))[1]
    given = {renamed.get(key, key): value for key, value in arguments.items() if value is not None}
    if tool.name == "apply_patch":
        inputs = []
        for file in parse_patch(arguments["patch"]):
            old, new = ("".join(hunk.texts[side] for hunk in file.hunks) for side in (0, 1))
            edit = (
                {"content": file.content} if file.action == "Add" else {"old_string": old, "new_string": new}
            )
            inputs += [{"file_path": path, **edit} for path in filter(None, (file.path, file.move_to))]
    elif tool.name == "move_file":
        inputs = [{"file_path": arguments["path"]}, {"file_path": arguments["to"]}]
    elif tool.name == "submit_job":
        more = arguments["args"] or ""
        inputs = [
            {"command": f"sbatch {given['script']} {more if isinstance(more, str) else shlex.join(more)}"}
        ]
    else:
        inputs = [given | ({"timeout": round(given["timeout"] * 1000)} if "timeout" in given else {})]
    return [_located(("Write", tool.name) if "content" in each else names, each, changes) for each in inputs]


def _located(names: tuple[str, ...], given: dict[str, Any], changes: Changeset) -> ForeignCall:
    paths: tuple[str, ...] = ()
    if isinstance(path := given.get("file_path") or given.get("path") or ("Grep" in names and "."), str):
        places = (changes.locate(path, follow=follow) for follow in (False, True))
        paths = tuple(f"{place}/" if os.path.isdir(place) else str(place) for place in places)
        given = given | ({"file_path": paths[0].rstrip("/")} if "file_path" in given else {})
    subject = given.get("command") or given.get("subagent_type") or given.get("skill") or ""
    return ForeignCall(Use(names, paths, host_of(given["url"]) if "url" in given else subject), given)


def host_of(url: str) -> str:
    try:
        return (urlsplit(url.strip() if "//" in url else f"//{url.strip()}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def own_arguments(tool: Tool, arguments: dict[str, Any], updated: dict[str, Any]) -> dict[str, Any] | None:
    """A hook's new input for the call, in the tool's own terms. None if it has no such form."""
    if tool.name in _REPORTED_BY_FILE:
        return None
    if not tool.is_builtin:
        return updated
    own = {other: name for name, other in _TOOLS.get(tool.name, ("", {}))[1].items()}
    given = {own.get(key, key): value for key, value in updated.items() if own.get(key, key) in arguments}
    if isinstance(given.get("timeout"), int | float):
        given["timeout"] /= 1000
    return arguments | given
