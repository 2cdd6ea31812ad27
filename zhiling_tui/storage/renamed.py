"""Which vanished projects a folder may once have been. That is only ever a suggestion to the user."""

import contextlib
import os
import threading
from dataclasses import dataclass
from pathlib import Path

from zhiling_tui.base.errors import UserError
from zhiling_tui.sessions.store import SessionFiles, Summary
from zhiling_tui.storage.projects import StoredProject, stored_projects

_PATIENCE_S = 3  # another project may lie on a network disk that does not answer
_FILES_COMPARED = 50


@dataclass(frozen=True)
class Vanished:
    """A project that has stored sessions, but whose folder no longer exists."""

    stored: StoredProject
    path: Path
    sessions: list[Summary]
    likely: bool  # something speaks for its being the folder that was asked about

    @property
    def pending(self) -> int:
        return sum(session.pending for session in self.sessions)

    @property
    def last_active(self) -> float:
        return self.sessions[0].last_active


def vanished_projects(project: Path) -> list[Vanished]:
    """The likely ones first, and then the newest."""
    found: list[Vanished] = []

    def look() -> None:
        for stored in stored_projects():
            with contextlib.suppress(OSError):
                if stored.path and not stored.exists and (sessions := stored.sessions()):
                    found.append(
                        Vanished(stored, stored.path, sessions, _fits(stored.path, sessions, project))
                    )

    looking = threading.Thread(target=look, daemon=True)
    looking.start()
    looking.join(_PATIENCE_S)
    return sorted(found, key=lambda each: (each.likely, each.last_active), reverse=True)


def _fits(old: Path, sessions: list[Summary], project: Path) -> bool:
    """By the files that its pending changes start from, and by the name or parent that a `mv` keeps."""
    if Path(os.path.realpath(old)) == project:
        return True
    sizes = list(_base_sizes(old, sessions).items())[:_FILES_COMPARED]
    present = [(project / path, size) for path, size in sizes if os.path.lexists(project / path)]
    if old.name == project.name or old.parent == project.parent:
        return bool(present) or not sizes
    return any(file.lstat().st_size == size for file, size in present)


def _base_sizes(old: Path, sessions: list[Summary]) -> dict[str, int]:
    from zhiling_tui.changes.store.changeset import Changeset  # most starts never get here

    sizes: dict[str, int] = {}
    for files in (SessionFiles(old, session.id) for session in sessions if session.pending):
        with contextlib.suppress(UserError):
            changes = Changeset(old, files.changes, read_only=True).changes()
            sizes |= {change.path: change.base.size for change in changes if change.base}
    return sizes
