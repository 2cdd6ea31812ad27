"""Making, removing or changing the mode of one project folder, in a way that can be taken back."""

import contextlib
import errno
import os
import stat

from zhiling_tui.changes.applying.attributes import give
from zhiling_tui.changes.applying.file_writer import JournalStep, changed_meanwhile
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import status_of
from zhiling_tui.changes.store.records import Attributes


class FolderWriter:
    """Carries out one step on a folder. Its owner can write in it until `finish` gives it its real mode."""

    def __init__(self, changeset: Changeset, job: JournalStep) -> None:
        self.job = job
        self.file = changeset.project / job.step.path

    def unlock(self) -> None:
        if (mode := self._mode()) is not None and not os.access(self.file, os.R_OK | os.W_OK | os.X_OK):
            self.file.chmod(mode | stat.S_IRWXU)

    def perform(self) -> None:
        before, after = self.job.step.before, self.job.step.after
        if not self._reachable() or (before is None) != (status_of(self.file) is None):
            raise changed_meanwhile(self.job.step.path)
        if after is None:
            self.file.rmdir()
        elif before is None:
            self._make(after.mode, self.job.attributes)
        else:
            self.file.chmod(after.mode | stat.S_IRWXU)

    def take_back(self) -> bool:
        """Returns whether it is as before. A folder that somebody has filled since stays."""
        before = self.job.step.before
        if not self._reachable():
            return before is None
        with contextlib.suppress(OSError):
            if before is None:
                self.file.rmdir()
            elif status_of(self.file) is None:
                self._make(before.mode, self.job.attributes)
        return (before is None) == (self._mode() is None)

    def finish(self, done: bool) -> None:
        step = self.job.step
        wanted = step.after if done else step.before
        ours = {version.mode | stat.S_IRWXU for version in (step.before, step.after) if version}
        if wanted and self._mode() in ours - {wanted.mode}:
            self.file.chmod(wanted.mode)

    def _make(self, mode: int, attributes: Attributes | None) -> None:
        self.file.mkdir(stat.S_IRWXU)
        if attributes:
            give(self.file, attributes)
        try:
            self.file.chmod(mode | stat.S_IRWXU)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EPERM):  # some file systems have no modes
                raise

    def _mode(self) -> int | None:
        status = status_of(self.file) if self._reachable() else None
        return stat.S_IMODE(status.st_mode) if status and stat.S_ISDIR(status.st_mode) else None

    def _reachable(self) -> bool:
        return os.path.realpath(self.file.parent) == str(self.file.parent)
