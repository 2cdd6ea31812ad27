"""Changing one project file in a way that can be taken back, at any point and any number of times.

New content is first written to a hidden file nearby and then renamed into place, and the old file
waits under another hidden name. So no step but the first needs room on the disk. A file that a
rename would rob of its hard links, owner or attributes is overwritten where it lies instead.
"""

import contextlib
import errno
import os
import stat
from pathlib import Path
from typing import Literal

import msgspec

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import copy_file, naming
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.applying.attributes import COPIES_EXTENDED, give
from zhiling_tui.changes.diffing.words import shared_start
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Content, Version, status_of, version_of
from zhiling_tui.changes.store.identity import inode_stamp, note_identity
from zhiling_tui.changes.store.records import Attributes, Name, Step


class JournalStep(msgspec.Struct):
    """One step of an apply, with what the journal needs to take it back after a crash."""

    step: Step
    scratch: Name  # of its two hidden files, without their suffix
    way: Literal["rename", "overwrite"] = "rename"
    attributes: Attributes | None = None  # for a folder that is made, or that a roll-back makes again
    # Large files by their inode stamps, since writing moves the ctimes by which they are otherwise known.
    stamps: dict[str, Version] = {}


class FileWriter:
    """Carries out one step on a file or link, and can take it back."""

    def __init__(self, changeset: Changeset, job: JournalStep) -> None:
        self.changeset, self.job = changeset, job
        self.file = changeset.project / job.step.path
        self.new = changeset.project / f"{job.scratch}.new"
        self.old = changeset.project / f"{job.scratch}.old"

    def note_stamp(self) -> None:
        """Call it for every file before any is linked."""
        if (before := self.job.step.before) and before.large:
            if version_of(Content.at(self.file)) != before:
                raise changed_meanwhile(self.job.step.path)
            self.job.stamps[inode_stamp(self.file.lstat())] = before

    def prepare(
        self, attributes: Attributes | None, source: "FileWriter | None", *, may_overwrite: bool
    ) -> None:
        """Do all that takes time or room, and choose the way. The file itself is not touched.

        `source` is the step that removes the very bytes which arrive here, if there is one.
        """
        before, after = self.job.step.before, self.job.step.after
        if after is None:
            return
        regular = before and not before.link and not after.link
        if before and regular and before.blob == after.blob:
            self.job.way = "overwrite"
            return
        if not (source or self.changeset.blobs.holds(after)):
            raise changed_meanwhile(self.job.step.moved_from or self.job.step.path)
        if before and regular and may_overwrite and not before.large and not after.large:
            with contextlib.suppress(PermissionError):  # a file may be writable in a folder that is not
                if COPIES_EXTENDED and self.file.stat().st_nlink == 1 and self._make(after, attributes, None):
                    return
            self.tidy()
            self.job.way = "overwrite"
            return
        self._make(after, attributes, source)
        if after.large:
            self.job.stamps[inode_stamp(self.new.lstat())] = after

    def perform(self) -> None:
        before, after = self.job.step.before, self.job.step.after
        if not self._reachable() or not self._holds_old_content():
            raise changed_meanwhile(self.job.step.path)
        if after and self.job.way == "overwrite":
            self._overwrite(after)
            return
        # With a second name for the old file, readers never find the first one missing.
        if before and not (after and _linked(self.file, self.old)):
            os.replace(self.file, self.old)
        if after:
            os.replace(self.new, self.file)

    def take_back(self) -> bool:
        """Restore the file, unless somebody else has changed it since. Returns whether it is as before."""
        before, after = self.job.step.before, self.job.step.after
        if not self._reachable():
            return before is None
        now = self._now()
        if self.job.way == "overwrite":
            if before and now != before and self._is_half_written():
                self._overwrite(before)
        elif now in (None, after):
            if before is None and now:
                self.file.unlink()
            if status_of(self.old):
                self.file.parent.mkdir(parents=True, exist_ok=True)
                os.replace(self.old, self.file)
        if before and before.large and self._holds_old_content():
            return True
        if before and before.large and status_of(self.old):  # there is no other copy of it
            os.replace(self.old, self.old.with_name(f"{self.file.name[:200]}.before{self.old.stem}"))
        return self._now() == before

    def tidy(self) -> None:
        for hidden in (self.new, self.old):
            status = status_of(hidden)
            if status and stat.S_ISDIR(status.st_mode):  # format 1 moved a folder that gave way to a file
                for folder, _, _ in os.walk(hidden, topdown=False):
                    os.rmdir(folder)
            elif status:
                hidden.unlink()

    def finish(self, done: bool) -> None:
        """Once every hidden name is gone, a large file can be known by its ctime again."""
        version = self.job.step.after if done else self.job.step.before
        if (
            version
            and version.large
            and self._reachable()
            and (now := self._now())
            and now.blob == version.blob
        ):
            _set_mode(self.file, version.mode)  # it may have been given another under its new name
            stored = self.changeset.blob_path(version).resolve()
            self.changeset.blobs.point_at(version, self.file)  # or the store would hold its room for good
            if stored.parent == self.changeset.large_folder:
                stored.unlink(missing_ok=True)
            note_identity(self.file, version.blob)

    def _holds_old_content(self) -> bool:
        before, now = self.job.step.before, self._now()
        if before is None:
            return status_of(self.file) is None
        if before.large:
            return now is not None and now.blob == before.blob
        return now is not None and now in (before, self.job.step.after)

    def _now(self) -> Version | None:
        """None for a folder too."""
        status, step = status_of(self.file), self.job.step
        if status is None or stat.S_ISDIR(status.st_mode):
            return None
        # In format 1 a large file's blob was named by its inode stamp.
        known = {version.blob: version for version in (step.before, step.after) if version} | self.job.stamps
        if version := known.get(inode_stamp(status)):
            return msgspec.structs.replace(version, mode=stat.S_IMODE(status.st_mode))
        return version_of(Content.at(self.file))

    def _reachable(self) -> bool:
        return os.path.realpath(self.file.parent) == str(self.file.parent)

    def _make(self, version: Version, attributes: Attributes | None, source: "FileWriter | None") -> bool:
        """Write the hidden new file. Returns whether it could be given the attributes."""
        blob = self.changeset.blob_path(version)
        if version.link:
            os.symlink(os.fsdecode(blob.read_bytes()), self.new)
            return True
        if source and (version.large or source.job.step.before == version) and _linked(source.file, self.new):
            _set_mode(self.new, version.mode)
            return True
        stored = blob.resolve()
        ours = stored.parent in (self.changeset.blobs.folder.resolve(), self.changeset.large_folder)
        if not (version.large and ours and stored.stat().st_nlink == 1 and _linked(stored, self.new)):
            with naming(self.file):
                copy_file(source.file if source and version.large else blob, self.new, durable=True)
            if not version.large:
                os.utime(self.new)
        complete = attributes is None or give(self.new, attributes)
        _set_mode(self.new, version.mode)  # last, as a change of owner clears the special bits
        return complete

    def _overwrite(self, version: Version) -> None:
        now = self._now()
        if now and now.blob != version.blob:
            data = self.changeset.content(version)
            if not os.access(self.file, os.W_OK):
                _set_mode(self.file, now.mode | stat.S_IWUSR)
            # Not emptied first: the old bytes keep their room, so they can go back on a full disk.
            with naming(self.file), open(os.open(self.file, os.O_WRONLY | os.O_NOFOLLOW), "wb") as file:
                file.write(data)
                file.flush()
                os.ftruncate(file.fileno(), len(data))
                os.fsync(file.fileno())
        _set_mode(self.file, version.mode)

    def _is_half_written(self) -> bool:
        """Whether the file holds nothing but stretches of its old and new bytes, each in their place."""
        now, before, after = Content.at(self.file), self.job.step.before, self.job.step.after
        if not (now and before and after) or now.version.link:
            return False
        if now.version.blob in (before.blob, after.blob):
            return True
        if before.large or not min(before.size, after.size) <= now.version.size <= max(
            before.size, after.size
        ):
            return False
        rest, at = now.read(), 0
        for data in [self.changeset.content(before), self.changeset.content(after)] * 2:
            at += shared_start(rest[at:], data[at:])
        return at == len(rest)


def _linked(file: Path, name: Path) -> bool:
    try:
        os.link(file, name, follow_symlinks=False)
    except OSError:
        return False
    return True


def _set_mode(file: Path, mode: int) -> None:
    if stat.S_IMODE(file.stat().st_mode) != mode:
        try:
            os.chmod(file, mode)
        except OSError as error:
            # A file system without modes shows the same one for every file, and refuses any other.
            if error.errno not in (errno.ENOTSUP, errno.EPERM) or not file.name.startswith(".zhiling-"):
                raise


def changed_meanwhile(path: str) -> UserError:
    return UserError(
        tr(
            f"Nothing was written: {one_line(path)} changed meanwhile. Try again, or discard its change.",
            f"未写入任何文件：{one_line(path)} 在此期间发生了变化。请重试，或放弃它的更改。",
        )
    )
