"""The file system as a command sees it: following a path through links and mounts to its real place."""

import errno
import os
import stat

from zhiling_tui.shell.launcher.libc import failure
from zhiling_tui.shell.tracer.mounts import Mount
from zhiling_tui.shell.tracer.thread import Thread

_MOST_LINKS = 40  # as in the kernel
# Other processes' folders in /proc are hidden, since their environment may hold keys.
_PROC = Mount(b"", b"", writable=False)
OWN_PROC = Mount(b"", b"", writable=True)
UNNAMED = Mount(b"", b"", writable=True)  # a pipe or a deleted file, reached through /proc
_DROPPED = Mount(b"", b"", writable=False)  # the same, for a file that only the view has lost


class Location:
    """Where a path leads. The root's path and host are empty."""

    __slots__ = ("direct", "host", "mount", "path")

    def __init__(self, path: bytes, host: bytes, mount: Mount, direct: bool) -> None:
        self.path = path  # with no links in it
        self.host = host
        self.mount = mount
        self.direct = direct  # the kernel gets to `host` by itself, so the call can be left alone


class View:
    """The mounts of one command, and the paths through them."""

    def __init__(self, mounts: list[Mount], aliases: dict[bytes, bytes], traced: set[int]) -> None:
        self._mounts = {mount.path: mount for mount in mounts} | {b"/proc": _PROC}
        self._aliases = {host + b"/": path + b"/" for host, path in aliases.items()}
        self._alias_hosts = tuple(self._aliases)
        self._traced = traced
        self._root = Location(b"", b"", Mount(b"", b"", writable=False), direct=True)
        self._folders: dict[bytes, Location] = {}
        self._steps_in_proc = 0

    def forget_folders(self) -> None:
        """After a folder or a link was moved or removed."""
        self._folders.clear()

    def forget(self) -> None:
        self.forget_folders()
        for mount in self._mounts.values():
            mount.forget()

    def has_mount_at_or_below(self, path: bytes) -> bool:
        below = path + b"/"
        return path in self._mounts or any(point.startswith(below) for point in self._mounts)

    def path_of(self, host: bytes) -> bytes:
        """What the command calls a real place. The kernel gives those away, as for a working folder."""
        if (slashed := host + b"/").startswith(self._alias_hosts):
            prefix = next(filter(slashed.startswith, self._alias_hosts))
            return (self._aliases[prefix] + slashed[len(prefix) :])[:-1]
        return host

    def locate(self, thread: Thread, descriptor: int, given: bytes, follow: bool) -> Location:
        """`given` is absolute, or starts from the folder that the descriptor names."""
        if given[:1] == b"/":
            path = self.path_of(given)
            found = self._resolve(thread, path, follow, 0)
            return found if path is given else _reached(found, False)
        start = thread.host_of(descriptor)
        if start[:1] != b"/":
            raise failure(errno.ENOTDIR)
        path = self.path_of(start)
        if given[:3] in (b"..", b"../"):  # the way up is open even from a folder that has been removed
            above = path.rpartition(b"/")[0]
            found = self._resolve(thread, above + (given[2:] or b"/"), follow, 0)
            return found if path is start else _reached(found, False)
        found = self._resolve(thread, path + b"/" + given, follow, 0)
        if found.direct and path is start:
            return found
        return _reached(found, b"/" not in given and found.host == start + b"/" + given)

    def locate_open_file(self, thread: Thread, descriptor: int) -> Location:
        thread.host_of(descriptor)  # a closed one is EBADF
        return self._resolve(thread, thread.link_to(descriptor), True, 0)

    def _resolve(self, thread: Thread, path: bytes, follow: bool, links: int) -> Location:
        head, _, name = path.rpartition(b"/")
        folder = self._folders.get(head) or self._resolve_folder(thread, head, links)
        if name in (b"", b"."):
            return folder
        if name == b"..":
            above = self._resolve(thread, folder.path.rpartition(b"/")[0] + b"/", True, links)
            return _reached(above, above.direct and folder.direct)
        if folder.mount is _PROC or folder.mount is OWN_PROC:
            return self._step_in_proc(thread, folder, name, follow, links)
        path = folder.path + b"/" + name
        mount = self._mounts.get(path, folder.mount)
        host = mount.locate(path)
        direct = folder.direct and host == path
        if follow and (target := _link_target(host)):
            end = self._follow(thread, folder, target, links)
            return _reached(end, direct and end.direct)
        return Location(path, host, mount, direct)

    def _resolve_folder(self, thread: Thread, path: bytes, links: int) -> Location:
        if not path:
            return self._root
        steps_before = self._steps_in_proc
        folder = self._resolve(thread, path, True, links)
        if folder.host and not stat.S_ISDIR(os.stat(folder.host).st_mode):
            raise failure(errno.ENOTDIR)
        if self._steps_in_proc == steps_before:  # a way through /proc differs from one process to the next
            self._folders[path] = folder
        return folder

    def _follow(self, thread: Thread, folder: Location, target: bytes, links: int) -> Location:
        if links >= _MOST_LINKS:
            raise failure(errno.ELOOP)
        if target[:1] != b"/":
            return self._resolve(thread, folder.path + b"/" + target, True, links + 1)
        path = self.path_of(target)
        end = self._resolve(thread, path, True, links + 1)
        return end if path is target else _reached(end, end.host == target)

    def _step_in_proc(
        self, thread: Thread, folder: Location, name: bytes, follow: bool, links: int
    ) -> Location:
        self._steps_in_proc += 1
        mount = folder.mount
        if folder.path == b"/proc":
            if name.isdigit() and int(name) not in self._traced:
                raise failure(errno.ENOENT)
            if follow and name == b"self":
                name, mount = b"%d" % thread.process.id, OWN_PROC
            elif follow and name == b"thread-self":
                name, mount = b"%d/task/%d" % (thread.process.id, thread.id), OWN_PROC
            elif name.isdigit():
                mount = OWN_PROC
        path = folder.path + b"/" + name
        if not (follow and (target := _link_target(path))):
            return Location(path, path, mount, folder.direct)
        if mount is OWN_PROC and (target[:1] != b"/" or target.endswith(b" (deleted)")):
            return Location(path, path, UNNAMED, folder.direct)
        mode = os.stat(path).st_mode if folder.path.endswith(b"/fd") else 0
        if stat.S_ISREG(mode) and self._has_dropped(target):  # its name may be another file's by now
            return Location(path, path, _DROPPED, folder.direct)
        if stat.S_ISLNK(mode):  # open on a link itself
            end = self._resolve(thread, self.path_of(target), False, links)
            return _reached(end, folder.direct and end.host == target)
        end = self._follow(thread, folder, target, links)
        return _reached(end, folder.direct and (end.host == target if mount is OWN_PROC else end.direct))

    def _has_dropped(self, host: bytes) -> bool:
        point = path = self.path_of(host)
        while point and point not in self._mounts:
            point = point.rpartition(b"/")[0]
        return bool(point) and self._mounts[point].has_dropped(path, host)


def _reached(location: Location, direct: bool) -> Location:
    return Location(location.path, location.host, location.mount, direct)


def _link_target(host: bytes) -> bytes:
    try:
        return os.readlink(host)
    except OSError:
        return b""
