"""Knowing a large file again without reading it.

Hashing a folder of checkpoints would take hours, so a large file is known by its inode, size, mtime and
ctime. No program can set a ctime, so a file that still has its identity still has its bytes. Two files
never share an identity unless one was made from the other by Zhiling.

Linking or renaming a file moves its ctime too. Zhiling notes when that was its own doing, in one symbolic
link for each file, which all sessions read.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from zhiling_tui.base.paths import private_folder, state_home

PREFIX = "large-"
_MOST_NOTES = 10_000  # a file whose note is gone only counts as changed


def inode_stamp(status: os.stat_result) -> str:
    """Survives a rename or a link, and so cannot prove that the bytes are unchanged."""
    return f"{PREFIX}{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def identity_of(status: os.stat_result) -> str:
    with contextlib.suppress(OSError):
        ctime, _, identity = os.readlink(_notes() / inode_stamp(status)).partition(" ")
        if ctime == str(status.st_ctime_ns):
            return identity
    return f"{inode_stamp(status)}-{status.st_ctime_ns}"


def note_identity(file: Path, identity: str) -> None:
    """Record that the file, as it is now, holds the bytes that are known by `identity`."""
    with contextlib.suppress(OSError):
        status = file.stat()
        if identity_of(status) == identity:
            return
        scratch = private_folder(_notes()) / f"new-{os.urandom(6).hex()}"
        scratch.symlink_to(f"{status.st_ctime_ns} {identity}")
        scratch.replace(_notes() / inode_stamp(status))
        if len(notes := list(_notes().iterdir())) > _MOST_NOTES:
            for note in sorted(notes, key=lambda note: note.lstat().st_mtime)[: _MOST_NOTES // 10]:
                note.unlink()


@contextlib.contextmanager
def keeping_identity(file: Path) -> Iterator[None]:
    """For adding or removing another name of the file."""
    before = file.stat()
    identity = identity_of(before)
    yield
    if inode_stamp(file.stat()) == inode_stamp(before):
        note_identity(file, identity)


def _notes() -> Path:
    return state_home() / "large-files"
