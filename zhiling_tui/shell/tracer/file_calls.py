"""The calls that open, inspect or change one file. Each is pointed at the file's real place."""

import ctypes
import errno
import os
import stat
import struct

from zhiling_tui.shell.launcher.libc import call, failure
from zhiling_tui.shell.tracer.arguments import PathArgument
from zhiling_tui.shell.tracer.mounts import status_of
from zhiling_tui.shell.tracer.rewrite import Argument, Rewrite, Verdict
from zhiling_tui.shell.tracer.thread import AT_FDCWD, PROCESSOR, Thread
from zhiling_tui.shell.tracer.view import OWN_PROC, Location, View

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_ONLY_NEW = os.O_CREAT | os.O_EXCL
_IN_DONT_FOLLOW = 0x2000000
# The sizes of struct stat and struct statx, and where they keep the mode, the count of links and the mtime.
_STAT = (PROCESSOR.stat_size, PROCESSOR.stat_mode_offset, PROCESSOR.stat_links_offset, 88)
_STATX = (256, 28, 16, 112)


def look(view: View, thread: Thread, where: PathArgument) -> Verdict:
    location, _ = where.find(view, thread)
    return where.redirect(location, location.host)


def open_file(view: View, thread: Thread, where: PathArgument) -> Verdict:
    return _open(view, thread, where, thread.argument(where.index + 1))


def create_file(view: View, thread: Thread, where: PathArgument) -> Verdict:
    return _open(view, thread, where, os.O_CREAT | os.O_WRONLY | os.O_TRUNC)


def _open(view: View, thread: Thread, where: PathArgument, flags: int) -> Verdict:
    only_new = flags & _ONLY_NEW == _ONLY_NEW
    location, _ = where.find(view, thread, follow=not (flags & os.O_NOFOLLOW or only_new))
    host, mount = location.host, location.mount
    if not flags & (_WRITES | os.O_CREAT) or flags & os.O_PATH:
        return where.redirect(location, host)
    if (status := status_of(host or b"/")) is None:
        if not flags & os.O_CREAT:
            raise failure(errno.ENOENT)
        return where.redirect(location, mount.prepare_new(location.path))
    if only_new:
        raise failure(errno.EEXIST)
    if flags & os.O_TMPFILE == os.O_TMPFILE:
        return where.redirect(location, mount.prepare_change(location.path))
    if stat.S_ISDIR(status.st_mode):
        raise failure(errno.EISDIR)
    if mount.writable and flags & _WRITES and not os.access(host, os.W_OK):
        raise failure(errno.EACCES)
    if not (flags & _WRITES or mount.writable):
        return where.redirect(location, host)
    return where.redirect(location, mount.prepare_change(location.path, not flags & os.O_TRUNC))


def read_status(view: View, thread: Thread, where: PathArgument) -> Verdict:
    return _status(view, thread, where, where.index + 1, _STAT)


def read_extended_status(view: View, thread: Thread, where: PathArgument) -> Verdict:
    return _status(view, thread, where, 4, _STATX)


def _status(
    view: View, thread: Thread, where: PathArgument, buffer: int, layout: tuple[int, int, int, int]
) -> Verdict:
    location, _ = where.find(view, thread)
    merged = location.mount.merged_status(location.path)
    if merged is None and location.direct:
        return None
    # The tracer makes this call itself. Rewriting it would stop the thread twice, and stops are what costs.
    size, mode_offset, links_offset, mtime_offset = layout
    status = ctypes.create_string_buffer(size)
    arguments: list[int | bytes] = [thread.argument(index) for index in range(5)]
    arguments[where.index], arguments[buffer] = location.host or b"/", ctypes.addressof(status)
    call("syscall", thread.registers[PROCESSOR.number], *arguments)
    if merged:
        mode, modified = merged
        struct.pack_into("H", status, mode_offset, mode)
        # One link means "not counted". With the real count, an old `find` would pass over new subfolders.
        struct.pack_into("I", status, links_offset, 1)
        struct.pack_into("qI", status, mtime_offset, *divmod(modified, 10**9))
    thread.write(thread.argument(buffer), status.raw)
    return 0


def check_access(view: View, thread: Thread, where: PathArgument) -> Verdict:
    location, _ = where.find(view, thread)
    asks_to_write = thread.argument(where.index + 1) & os.W_OK
    if asks_to_write and not location.mount.writable and status_of(location.host or b"/"):
        raise failure(errno.EROFS)
    return where.redirect(location, location.host)


def read_link(view: View, thread: Thread, where: PathArgument) -> Verdict:
    if where.folder is not None and not thread.text_argument(where.index):
        return None  # the descriptor is open on the link itself
    location, _ = where.find(view, thread)
    if location.mount is not OWN_PROC:
        return where.redirect(location, location.host)
    target = view.path_of(os.readlink(location.host))[: thread.int_argument(where.index + 2)]
    thread.write(thread.argument(where.index + 1), target)
    return len(target)


def working_folder(view: View, thread: Thread) -> Verdict:
    host = thread.host_of(AT_FDCWD)
    if (path := view.path_of(host)) is host or host.endswith(b" (deleted)"):
        return None
    if len(path) >= thread.argument(1):
        raise failure(errno.ERANGE)
    thread.write(thread.argument(0), path + b"\0")
    return len(path) + 1


def watch(view: View, thread: Thread, where: PathArgument) -> Verdict:
    location, _ = where.find(view, thread, follow=not thread.argument(2) & _IN_DONT_FOLLOW)
    return where.redirect(location, location.mount.prepare_watch(location.path))


def change(view: View, thread: Thread, where: PathArgument) -> Verdict:
    """A file's length, mode, owner, times or attributes."""
    if where.folder is not None and not thread.argument(where.index):  # futimens
        location = view.locate_open_file(thread, where.descriptor(thread))
    else:
        location, _ = where.find(view, thread)
    return where.redirect(location, _changeable(location))


def change_open_file(view: View, thread: Thread, by_path: str) -> Verdict:
    """A descriptor that is open for reading may be the real file's, so the call is made on a copy's path."""
    location = view.locate_open_file(thread, thread.int_argument(0))
    host = _changeable(location)
    if location.direct and host == location.host:
        return None
    arguments: dict[int, Argument] = {0: host}
    if by_path.endswith("at"):
        arguments = {0: AT_FDCWD, 1: host, 2: thread.argument(1), 3: thread.argument(2), 4: 0}
    return Rewrite(arguments, by_path)


def _changeable(location: Location) -> bytes:
    mode = os.lstat(location.host or b"/").st_mode
    if stat.S_ISCHR(mode) and not location.path.startswith(b"/dev/pts/"):
        raise failure(errno.EROFS)  # /dev/null may be written, but its mode is the host's
    return location.mount.prepare_change(location.path)
