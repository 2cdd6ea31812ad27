"""Paths that some models cannot type: they put spaces between Chinese and digits, or change a width."""

import contextlib
import os
import unicodedata
from pathlib import Path

from zhiling_tui.changes.store import Changeset


def respelled(changes: Changeset, path: str) -> str | None:
    """The project's one path that differs from this missing one only in spaces or the width of characters."""
    place = changes.locate(path)
    if not place.is_relative_to(changes.project) or os.path.lexists(place):
        return None
    wanted = place.relative_to(changes.project)
    with changes.lock:
        pending = {Path(change.path): change.proposed for change in changes.all_changes()}
    found = [Path()]
    for part in wanted.parts:
        inside = {path for folder in found for path in _on_disk(changes.project, folder)}
        inside |= {path for path in pending if path.parent in found}
        found = [path for path in inside if _bare(path.name) == _bare(part)]
    if wanted in found:
        return None
    found = [path for path in found if pending.get(path, True)]
    return str(found[0]) if len(found) == 1 else None


def _on_disk(project: Path, folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return [folder / name for name in os.listdir(project / folder)]
    return []


def _bare(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).split())
