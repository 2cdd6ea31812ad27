"""Finding the files of another owner or group, which an overlay in a user namespace cannot copy up."""

import contextlib
import itertools
import os
import stat
from collections import deque
from pathlib import Path

from zhiling_tui.changes.rebuildable import is_cache

# Bounds on the copies that stand in for them.
_MOST_LOOKED_AT, _MOST_STAND_INS, _LARGEST_STAND_IN, _STAND_IN_BYTES = 50_000, 5000, 2**20, 128 * 2**20


def has_foreign_top(project: Path) -> bool:
    with os.scandir(project) as top:
        some = [entry.stat(follow_symlinks=False) for entry in itertools.islice(top, 200)]
    return any(map(_is_foreign, [project.stat(), *some]))


def writable_foreign(project: Path) -> list[str]:
    """Folders and small files, nearest first."""
    found: list[str] = []
    looked_at, size, ahead = 0, 0, deque([""])
    while ahead and looked_at < _MOST_LOOKED_AT and len(found) < _MOST_STAND_INS:
        with contextlib.suppress(OSError), os.scandir(project / (folder := ahead.popleft())) as listing:
            for entry in itertools.islice(listing, _MOST_STAND_INS):
                looked_at += 1
                path, status = os.path.join(folder, entry.name), entry.stat(follow_symlinks=False)
                small = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_STAND_IN
                if stat.S_ISDIR(status.st_mode) and entry.name != ".git":
                    if entry.name == "__pycache__" or not is_cache(Path(entry.path), Path(entry.path)):
                        ahead.append(path)
                elif not small or size > _STAND_IN_BYTES:
                    continue
                if _is_foreign(status) and os.access(entry.path, os.W_OK):
                    found.append(path)
                    size += status.st_size
    return found


def _is_foreign(status: os.stat_result) -> bool:
    return (status.st_uid, status.st_gid) != (os.getuid(), os.getgid())
