"""The calls that make, remove or move a name. The tracer carries them out itself."""

import errno
import os
import stat

from zhiling_tui.shell.launcher.libc import failure
from zhiling_tui.shell.tracer.arguments import PathArgument
from zhiling_tui.shell.tracer.mounts import RENAME_EXCHANGE, status_of
from zhiling_tui.shell.tracer.thread import Thread
from zhiling_tui.shell.tracer.view import UNNAMED, Location, View

_AT_REMOVEDIR, _AT_SYMLINK_FOLLOW, _RENAME_NOREPLACE = 0x200, 0x400, 1


def make_folder(view: View, thread: Thread, where: PathArgument) -> int:
    location = _free_name(view, thread, where)
    location.mount.make_folder(location.path, thread.argument(where.index + 1) & 0o7777 & ~thread.umask())
    return 0


def make_node(view: View, thread: Thread, where: PathArgument) -> int:
    location, mode = _free_name(view, thread, where), thread.argument(where.index + 1) & 0xFFFF
    if stat.S_ISCHR(mode) or stat.S_ISBLK(mode):
        raise failure(errno.EPERM)
    os.mknod(location.mount.prepare_new(location.path), mode & ~thread.umask())
    return 0


def make_symlink(view: View, thread: Thread, where: PathArgument) -> int:
    location = _free_name(view, thread, where)
    os.symlink(thread.text_argument(0), location.mount.prepare_new(location.path))
    return 0


def make_hard_link(view: View, thread: Thread, old: PathArgument, new: PathArgument) -> int:
    source, _ = old.find(view, thread, follow=old.has_flag(thread, _AT_SYMLINK_FOLLOW))
    if stat.S_ISDIR(os.lstat(source.host or b"/").st_mode):
        raise failure(errno.EPERM)
    target = _free_name(view, thread, new)
    host = target.mount.prepare_new(target.path)
    if source.mount is not target.mount and source.mount is not UNNAMED:
        raise failure(errno.EXDEV)
    # With a folder's descriptor given, Python calls linkat, which alone can follow a link in /proc.
    original = source.mount.prepare_change(source.path)
    os.link(original, host, src_dir_fd=0, follow_symlinks=source.mount is UNNAMED)
    return 0


def remove_file(view: View, thread: Thread, where: PathArgument) -> int:
    return _remove(view, thread, where, where.has_flag(thread, _AT_REMOVEDIR))


def remove_folder(view: View, thread: Thread, where: PathArgument) -> int:
    return _remove(view, thread, where, is_folder=True)


def _remove(view: View, thread: Thread, where: PathArgument, is_folder: bool) -> int:
    location, status = _movable(view, thread, where)
    location.mount.remove(location.path, is_folder)
    if not stat.S_ISREG(status.st_mode):
        view.forget_folders()
    return 0


def rename(view: View, thread: Thread, old: PathArgument, new: PathArgument) -> int:
    if new.has_flag(thread, ~(_RENAME_NOREPLACE | RENAME_EXCHANGE) & 0xFFFFFFFF):
        raise failure(errno.EINVAL)
    source, status = _movable(view, thread, old)
    target, given = new.find_name(view, thread)
    modes = [status.st_mode]
    if status_of(target.host or b"/"):
        if new.has_flag(thread, _RENAME_NOREPLACE):
            raise failure(errno.EEXIST)
        modes.append(_movable(view, thread, new)[1].st_mode)
    if given.endswith(b"/") and not stat.S_ISDIR(status.st_mode):
        raise failure(errno.ENOTDIR)
    if source.mount is not target.mount:
        raise failure(errno.EXDEV)
    source.mount.rename(source.path, target.path, new.has_flag(thread, RENAME_EXCHANGE))
    if not all(map(stat.S_ISREG, modes)):
        view.forget_folders()
    return 0


def _free_name(view: View, thread: Thread, where: PathArgument) -> Location:
    location, _ = where.find_name(view, thread)
    if status_of(location.host or b"/"):
        raise failure(errno.EEXIST)
    return location


def _movable(view: View, thread: Thread, where: PathArgument) -> tuple[Location, os.stat_result]:
    location, given = where.find_name(view, thread)
    if given.rstrip(b"/").rpartition(b"/")[2] in (b"", b".", b".."):
        raise failure(errno.EINVAL)
    status = os.lstat(location.host)
    if given.endswith(b"/") and not stat.S_ISDIR(status.st_mode):
        raise failure(errno.ENOTDIR)
    if location.path == location.mount.path or (
        stat.S_ISDIR(status.st_mode) and view.has_mount_at_or_below(location.path)
    ):
        raise failure(errno.EBUSY)
    return location, status
