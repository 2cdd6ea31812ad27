"""Paths inside a project, as text with slashes, and which folders among changed ones go without saying."""

from collections.abc import Iterable, Mapping

from zhiling_tui.changes.store.blobs import Version, is_folder


def parent_of(path: str) -> str:
    """Empty for a path at the top of the project."""
    return path.rpartition("/")[0]


def parents_of(path: str) -> list[str]:
    """The folders above a relative path, outermost first."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def folders_above(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := parent_of(path)) and path not in folders:
            folders.add(path)
    return folders


def implied_folders(changed: Mapping[str, tuple[Version | None, Version | None]]) -> set[str]:
    """The folders that come or go with what is in them. `changed` has each path's old and new state."""
    return {
        path
        for path in folders_above(changed) & changed.keys()
        if None in changed[path] and any(map(is_folder, changed[path]))
    }
