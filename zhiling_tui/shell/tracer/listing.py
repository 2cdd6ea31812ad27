"""Listing a folder that is made of several layers."""

import errno
import os
import stat
import struct

from zhiling_tui.shell.launcher.libc import failure
from zhiling_tui.shell.tracer.mounts import FolderEntry
from zhiling_tui.shell.tracer.rewrite import Rewrite, Verdict
from zhiling_tui.shell.tracer.thread import Thread
from zhiling_tui.shell.tracer.view import View

_FINISHED = 0x5A000000
_BOOKMARKS = range(_FINISHED + 2, _FINISHED + 2**24)  # positions that no file system is likely to use
_NO_BOOKMARK = _FINISHED + 1  # what `telldir` gets: going back there fails, rather than listing wrongly
_MOST_UNFINISHED = 1024


class Listings:
    """Answers `getdents` for merged folders.

    What does not fit into one answer is kept under a bookmark, which becomes the descriptor's position.
    The kernel thus keeps track of it through `dup`, `fork` and `rewinddir`.
    """

    def __init__(self) -> None:
        self._unfinished: dict[int, list[FolderEntry]] = {}
        self._count = 0

    def read(self, view: View, thread: Thread, type_at_end: bool) -> Verdict:
        descriptor = thread.int_argument(0)
        location = view.locate_open_file(thread, descriptor)
        if not location.mount.is_merged(location.path) and not self._count:
            return None
        position = thread.position_of(descriptor)
        if position == _FINISHED:
            return 0
        if position == 0 and location.mount.is_merged(location.path):
            inode = os.stat(thread.link_to(descriptor)).st_ino
            entries = location.mount.entries(location.path)
            entries += [(name, inode, stat.S_IFDIR >> 12) for name in (b"..", b".")]
        elif position in self._unfinished:
            entries = self._unfinished.pop(position)
        elif position == _NO_BOOKMARK or position in _BOOKMARKS:
            raise failure(errno.EIO)
        else:
            return None  # a plain folder, or one that was plain when its listing began
        data = _take_records(entries, thread.int_argument(2), type_at_end)
        thread.write(thread.argument(1), data)
        return Rewrite({1: self._bookmark(entries), 2: os.SEEK_SET}, "lseek", then=lambda _: len(data))

    def _bookmark(self, rest: list[FolderEntry]) -> int:
        self._count += 1
        if not rest:
            return _FINISHED
        if len(self._unfinished) >= _MOST_UNFINISHED:  # most were given up by their programs
            del self._unfinished[next(iter(self._unfinished))]
        bookmark = _BOOKMARKS[self._count % len(_BOOKMARKS)]
        self._unfinished[bookmark] = rest
        return bookmark


def _take_records(entries: list[FolderEntry], room: int, type_at_end: bool) -> bytes:
    """As many as fit, from the list's end, as `linux_dirent64` or the older `linux_dirent`."""
    data = bytearray()
    while entries:
        name, inode, kind = entries[-1]
        length = (len(name) + 27) & ~7
        if len(data) + length > room:
            break
        data += struct.pack("QqH", inode, _NO_BOOKMARK, length)
        if type_at_end:
            data += name.ljust(length - 19, b"\0") + bytes([kind])
        else:
            data += bytes([kind]) + name.ljust(length - 19, b"\0")
        entries.pop()
    if not data:
        raise failure(errno.EINVAL)
    return bytes(data)
