"""How much room the state takes, and what for."""

import contextlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.paths import state_home
from zhiling_tui.changes.store import Changeset
from zhiling_tui.storage.layers import layers_of, orphaned_layers
from zhiling_tui.storage.projects import StoredProject, stored_projects


@dataclass
class Sizes:
    """The disk space that stored sessions take, in bytes, by kind of data."""

    conversations: int = 0
    pending: int = 0
    undo: int = 0
    build_output: int = 0
    scratch: int = 0

    @property
    def total(self) -> int:
        return self.conversations + self.pending + self.undo + self.build_output + self.scratch


@dataclass
class DiskUsage:
    """The disk space that the whole state folder takes, by project."""

    projects: list[tuple[StoredProject, Sizes]]  # largest first
    orphaned: int  # layer folders that no session has any more
    other: int  # logs, and the caches of charts and local models

    @property
    def total(self) -> int:
        return sum(sizes.total for _, sizes in self.projects) + self.orphaned + self.other


class Meter:
    """Measures disk space. It counts a hard-linked file once, and follows no symbolic link."""

    def __init__(self) -> None:
        self._counted: set[tuple[int, int]] = set()

    def measure(self, paths: Iterable[Path]) -> int:
        size, ahead = 0, [str(path) for path in paths]
        while ahead:
            with contextlib.suppress(OSError):  # a worker may remove it meanwhile
                status = os.lstat(path := ahead.pop())
                if (identity := (status.st_dev, status.st_ino)) not in self._counted:
                    self._counted.add(identity)
                    size += status.st_blocks * 512
                    if stat.S_ISDIR(status.st_mode):
                        ahead += [os.path.join(path, name) for name in os.listdir(path)]
        return size


def measure_state() -> DiskUsage:
    meter = Meter()
    projects = [(project, measure_project(project, meter)) for project in stored_projects()]
    projects.sort(key=lambda row: row[1].total, reverse=True)
    return DiskUsage(projects, meter.measure(orphaned_layers()), meter.measure([state_home().resolve()]))


def measure_project(project: StoredProject, meter: Meter) -> Sizes:
    """From the parts to the whole, so that each folder counts for what is left in it."""
    sizes = Sizes()
    for session in project.session_folders():
        sizes.pending += meter.measure(_pending_contents(project, session))
        if layers := layers_of(session):
            sizes.pending += meter.measure([layers / "large"])
            sizes.build_output += meter.measure([layers / "outputs"])
            sizes.scratch += meter.measure([layers])
        sizes.undo += meter.measure([session / "changes"])
    sizes.conversations = meter.measure([project.state])
    return sizes


def _pending_contents(project: StoredProject, session: Path) -> list[Path]:
    with contextlib.suppress(UserError, OSError):  # an unreadable changeset counts as undo data
        if files := project.files(session):
            changeset = Changeset(files.project, files.changes, read_only=True)
            versions = (version for each in changeset.changes() for version in (each.base, each.proposed))
            return [changeset.blob_path(version) for version in versions if version]
    return []
