"""Folders in the overlay's format."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from zhiling_tui.changes.store.blobs import status_of

DEBUG_FOLDER = ".zhiling/debug"


def real_status(root: Path, path: str) -> os.stat_result | None:
    """Never through a link: what lies behind one is some other path's business."""
    parent = os.path.dirname(root / path)
    try:
        return status_of(root / path) if os.path.realpath(parent) == parent else None
    except OSError:
        return None


def is_real_folder(root: Path, path: str) -> bool:
    return bool((status := real_status(root, path)) and stat.S_ISDIR(status.st_mode))


def names_in(root: Path, folder: str) -> list[str]:
    try:
        return os.listdir(root / folder) if not folder or is_real_folder(root, folder) else []
    except OSError:
        return []


def everything_below(root: Path, folder: str, deep: bool = True) -> Iterator[tuple[str, os.stat_result]]:
    """A folder comes before what is in it."""
    ahead = [folder]
    while ahead:
        here = ahead.pop()
        for name in sorted(names_in(root, here)):
            path = os.path.join(here, name)
            if status := status_of(f"{root}/{path}"):
                yield path, status
                if deep and stat.S_ISDIR(status.st_mode):
                    ahead.append(path)


def changed_since(root: Path, path: str, moment: int) -> bool:
    """At the path or anywhere below it."""
    if (status := real_status(root, path)) and status.st_ctime_ns > moment:
        return True
    return any(status.st_ctime_ns > moment for _, status in everything_below(root, path))


def remove_empty_folders(root: Path) -> None:
    for path, status in reversed(list(everything_below(root, ""))):
        if stat.S_ISDIR(status.st_mode) and not names_in(root, path):
            (root / path).rmdir()
