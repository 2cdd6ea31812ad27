"""Folders outside the project that the agent may read without asking."""

import contextlib
import json
import os
from pathlib import Path

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import private_folder, project_state
from zhiling_tui.settings.schema import Settings


def remembered_folders(state_folder: Path) -> list[str]:
    """Those allowed for one project or one session, given the folder that holds its state."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return [str(folder) for folder in json.loads((state_folder / "folders.json").read_bytes())["folders"]]
    return []


def remember_folder(state_folder: Path, folder: str, allowed: bool = True) -> None:
    others = set(remembered_folders(state_folder)) - {folder}
    stored = {"version": 1, "folders": sorted(others | {folder} if allowed else others)}
    write_atomically(private_folder(state_folder) / "folders.json", json.dumps(stored).encode(), mode=0o600)


def readable_folders(settings: Settings, project: Path, session_folder: Path) -> list[Path]:
    named = [
        os.path.realpath(project / os.path.expandvars(os.path.expanduser(folder.strip())))
        for folder in settings.additional_directories
        if "\0" not in folder
    ]
    return [
        *map(Path, named + remembered_folders(project_state(project)) + remembered_folders(session_folder))
    ]
