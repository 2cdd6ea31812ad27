"""Folders in the overlay's format, and which of a project's folders are only caches."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from zhiling_tui.changes.blobs import status_of

_CACHES = {
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
    *(".ipynb_checkpoints", "node_modules", ".gradle", ".next", ".parcel-cache", ".ccls-cache"),
}


def is_cache(written: Path, on_disk: Path) -> bool:
    """A folder that tools fill and nobody edits. A `target` may well be data, so it needs a sign."""
    if written.name in _CACHES or written.name.endswith(".egg-info"):
        return True
    if written.name == "target":
        builders = (on_disk.with_name(name) for name in ("Cargo.toml", "pom.xml", "build.sbt"))
        if not on_disk.exists() or any(map(os.path.exists, builders)):
            return True
    place = on_disk if on_disk.exists() else written
    if os.path.exists(place / "CMakeCache.txt"):  # unless it was built among its sources
        return not os.path.exists(place / "CMakeLists.txt")
    return any(os.path.exists(place / sign) for sign in ("CACHEDIR.TAG", "pyvenv.cfg"))


def is_whiteout(status: os.stat_result) -> bool:
    """The mark of a deletion."""
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == 0


def make_whiteout(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    os.mknod(path, stat.S_IFCHR, 0)


def is_opaque(folder: Path) -> bool:
    """Whether the folder was removed and made again, which hides all that it held."""
    try:
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    except OSError:
        return False


def real_status(root: Path, path: str) -> os.stat_result | None:
    """Never through a link: what lies behind one is some other path's business."""
    parent = os.path.dirname(root / path)
    try:
        return status_of(root / path) if os.path.realpath(parent) == parent else None
    except OSError:
        return None


def is_folder(root: Path, path: str) -> bool:
    return bool((status := real_status(root, path)) and stat.S_ISDIR(status.st_mode))


def names_in(root: Path, folder: str) -> list[str]:
    try:
        return os.listdir(root / folder) if not folder or is_folder(root, folder) else []
    except OSError:
        return []


def files_below(root: Path, folder: str, deep: bool = True) -> Iterator[tuple[str, os.stat_result]]:
    """Everything but folders."""
    ahead = [folder]
    while ahead:
        here = ahead.pop()
        for name in sorted(names_in(root, here)):
            path = os.path.join(here, name)
            if (status := status_of(root / path)) and not stat.S_ISDIR(status.st_mode):
                yield path, status
            elif deep:
                ahead.append(path)
