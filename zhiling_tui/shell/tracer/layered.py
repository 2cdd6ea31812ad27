"""A copy-on-write folder: what overlayfs does in the kernel, done with paths."""

import errno
import os
import stat

from zhiling_tui.base.whiteouts import is_opaque, is_whiteout, make_whiteout
from zhiling_tui.shell.launcher.libc import failure
from zhiling_tui.shell.tracer.copying import copy_file
from zhiling_tui.shell.tracer.mounts import FolderEntry, Mount, Refused, status_of

Layers = tuple[bytes, ...]  # their roots, from the top down


class LayeredMount(Mount):
    """A real folder seen through layers. All changes go to the upper one.

    Inside this class a file is named by `inner`, its path from the mount's root with a leading slash.
    A folder that is in several layers is opened as the lowest, so that its inode stays the same while a
    program such as `rm -r` works in it. Its listing, mode and mtime are then corrected.
    """

    def __init__(self, path: bytes, upper: bytes, lowers: list[bytes], scratch: bytes) -> None:
        super().__init__(path, path, writable=True)
        self._upper, self._scratch = upper, scratch
        self._all: Layers = (upper, *lowers, path)
        self._removed: set[bytes] = set()  # hidden in all lower layers, whatever the upper one has there
        self._folders: dict[bytes, Layers] = {}
        self._watched = False
        self._bells: dict[bytes, bytes] = {}  # for a file of a lower layer, what is watched in its place

    def forget(self) -> None:
        self._folders.clear()

    # Reading

    def locate(self, path: bytes) -> bytes:
        if not (inner := path[self._length :]):
            return path
        for layer in self._layers_for(inner):
            if layer is self.path:
                return path
            if status := status_of(layer + inner):
                if stat.S_ISDIR(status.st_mode):
                    return self._layers_of(inner)[-1] + inner
                return (self._upper if is_whiteout(status) else layer) + inner
        return self._upper + inner

    def is_merged(self, path: bytes) -> bool:
        return self._layers_of(path[self._length :]) not in ((self._upper,), (self.path,))

    def entries(self, path: bytes) -> list[FolderEntry]:
        return self._entries(path[self._length :])

    def merged_status(self, path: bytes) -> tuple[int, int] | None:
        inner = path[self._length :]
        layers = self._folders.get(inner, ()) if inner else self._all
        return self._folder_status(inner, layers) if len(layers) > 1 else None

    def has_dropped(self, path: bytes, host: bytes) -> bool:
        inner = path[self._length :]
        if host == self._upper + inner:
            return False
        while inner and inner not in self._removed:
            inner = _parent(inner)
        return bool(inner)

    def _layers_of(self, folder: bytes) -> Layers:
        """The layers that make up a folder of the view. None do, if it is no folder."""
        if (known := self._folders.get(folder)) is not None:
            return known
        found = []
        for layer in self._layers_for(folder) if folder else self._all:
            if status := status_of(layer + folder):
                if not stat.S_ISDIR(status.st_mode):
                    break
                found.append(layer)
                if layer is not self.path and is_opaque(layer + folder):
                    break
        if found:
            self._folders[folder] = tuple(found)
        return tuple(found)

    def _layers_for(self, inner: bytes) -> Layers:
        """The layers in which to look for a file."""
        layers = self._layers_of(_parent(inner))
        return (self._upper,) if layers and inner in self._removed else layers

    def _find(self, inner: bytes) -> tuple[bytes, os.stat_result]:
        """The uppermost layer that has the file, and its status there."""
        for layer in self._layers_for(inner) if inner else self._all:
            if status := status_of(layer + inner):
                if is_whiteout(status):
                    break
                return layer, status
        raise failure(errno.ENOENT)

    def _entries(self, folder: bytes) -> list[FolderEntry]:
        found: dict[bytes, FolderEntry | None] = {}
        for layer in self._layers_of(folder):
            with os.scandir(layer + folder) as entries:
                for entry in entries:
                    hidden = layer is not self._upper and folder + b"/" + entry.name in self._removed
                    if not hidden and entry.name not in found:
                        found[entry.name] = _described(entry)
        return list(filter(None, found.values()))

    def _folder_status(self, folder: bytes, layers: Layers) -> tuple[int, int]:
        if layers[0] is self._upper and folder:
            layers = layers[:1]  # it began with the others' time, and a program may have set it back
        statuses = [os.lstat(layer + folder) for layer in layers]
        return statuses[0].st_mode, max(status.st_mtime_ns for status in statuses)

    # Changing

    def prepare_change(self, path: bytes, keep_data: bool = True) -> bytes:
        inner = path[self._length :]
        self._copy_up(inner, keep_data)
        return self._upper + inner

    def prepare_new(self, path: bytes) -> bytes:
        inner = path[self._length :]
        self._copy_up_folder(_parent(inner))
        return self._upper + inner

    def prepare_watch(self, path: bytes) -> bytes:
        self._watched = True
        if self._layers_of(inner := path[self._length :]):
            return self.prepare_change(path)
        if self._find(inner)[0] is self._upper:
            return self._upper + inner
        if path not in self._bells:  # an edit will land in the upper layer, which is another file to inotify
            os.mknod(bell := b"%s/bell-%d" % (self._scratch, len(self._bells)), stat.S_IFREG | 0o600)
            self._bells[path] = bell
        return self._bells[path]

    def announce(self, path: bytes) -> None:
        if bell := self._bells.get(path):
            os.close(os.open(bell, os.O_WRONLY | os.O_TRUNC))

    def make_folder(self, path: bytes, mode: int) -> None:
        os.mkdir(self.prepare_new(path), mode)
        self._hide_lowers(path[self._length :])

    def remove(self, path: bytes, is_folder: bool) -> None:
        inner = path[self._length :]
        layer, status = self._find(inner)
        self._check_removable(inner, status, is_folder)
        self._copy_up_folder(parent := _parent(inner))
        if not os.access(self._upper + parent, os.W_OK):
            raise failure(errno.EACCES)
        if self._watched:  # so that there is something for inotify to see go
            self._copy_up(inner, keep_data=False)
        if layer is self._upper or self._watched:
            (os.rmdir if is_folder else os.unlink)(self._upper + inner)
        else:
            os.utime(self._upper + parent)
        self._hide_lowers(inner)
        self._folders.pop(inner, None)

    def rename(self, source: bytes, target: bytes, exchange: bool) -> None:
        old, new = source[self._length :], target[self._length :]
        is_folder = stat.S_ISDIR(self._find(old)[1].st_mode)
        if new.startswith(old + b"/"):
            raise failure(errno.EINVAL)
        if old == new:
            return
        if exchange:
            self._copy_up_tree(new)
        elif status := status_of(self.locate(target)):
            self._check_removable(new, status, is_folder)
        self._copy_up_tree(old)
        super().rename(source, target, exchange)
        self._hide_lowers(old)
        self._hide_lowers(new)
        if is_folder or exchange:
            self.forget()

    def _check_removable(self, inner: bytes, status: os.stat_result, as_folder: bool) -> None:
        if stat.S_ISDIR(status.st_mode) != as_folder:
            raise failure(errno.ENOTDIR if as_folder else errno.EISDIR)
        if as_folder and self._entries(inner):
            raise failure(errno.ENOTEMPTY)

    def _hide_lowers(self, inner: bytes) -> None:
        if any(status_of(layer + inner) for layer in self._layers_for(inner) if layer is not self._upper):
            self._removed.add(inner)

    def _copy_up_folder(self, folder: bytes) -> None:
        if self._layers_of(folder)[:1] != (self._upper,):
            self._copy_up(folder)

    def _copy_up_tree(self, inner: bytes) -> None:
        self._copy_up(inner)
        if len(self._layers_of(inner)) > 1:
            for name, _, _ in self._entries(inner):
                self._copy_up_tree(inner + b"/" + name)

    def _copy_up(self, inner: bytes, keep_data: bool = True) -> None:
        layer, status = self._find(inner)
        if layer is self._upper:
            return
        self._copy_up_folder(_parent(inner))
        parent = self._upper + _parent(inner)
        before = os.lstat(parent)
        os.chmod(parent, before.st_mode | stat.S_IRWXU)
        try:
            self._copy(layer, inner, status, keep_data)
        finally:  # to the command, nothing has happened in the folder
            os.chmod(parent, before.st_mode)
            os.utime(parent, ns=(before.st_atime_ns, before.st_mtime_ns))

    def _copy(self, layer: bytes, inner: bytes, status: os.stat_result, keep_data: bool) -> None:
        source, target, modified = layer + inner, self._upper + inner, status.st_mtime_ns
        if stat.S_ISDIR(status.st_mode):
            layers = self._layers_of(inner)
            modified = self._folder_status(inner, layers)[1]
            os.mkdir(target)
            self._folders[inner] = (self._upper, *layers)
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(source), target)
        elif stat.S_ISREG(status.st_mode) and keep_data:
            copy_file(source, status, target, self._scratch)
        elif stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode):
            os.mknod(target, status.st_mode)
        else:
            raise Refused(errno.EROFS, "write", self.path + inner)
        if not stat.S_ISLNK(status.st_mode):
            os.chmod(target, status.st_mode)
        os.utime(target, ns=(status.st_atime_ns, modified), follow_symlinks=False)

    # When the command has ended

    def finish(self) -> None:
        """Record the removals in the upper layer, which then reads like one of overlayfs."""
        for inner in self._removed:
            self._white_out(inner, self._all[1:])

    def _white_out(self, inner: bytes, lowers: Layers) -> None:
        parent = self._upper + _parent(inner)
        if os.path.realpath(parent) != parent or not os.path.isdir(parent):
            return  # it went with its folder
        if (status := status_of(self._upper + inner)) is None:
            mode = os.lstat(parent).st_mode
            os.chmod(parent, stat.S_IRWXU)
            make_whiteout(self._upper + inner)
            os.chmod(parent, mode)
        elif stat.S_ISDIR(status.st_mode):  # made anew, so all that the old one held is gone
            lowers = tuple(layer for layer in lowers if _is_folder(layer + inner))
            for name in {name for layer in lowers for name in os.listdir(layer + inner)}:
                self._white_out(inner + b"/" + name, lowers)


class CacheMount(LayeredMount):
    """A tool's cache. Its upper layer serves the next command too, so the removals are listed beside it."""

    def __init__(self, path: bytes, upper: bytes, scratch: bytes) -> None:
        super().__init__(path, upper, [], scratch)
        # Opened now, since Landlock will not allow it later.
        self._list = os.open(upper + b".removed", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self._listed = set(os.read(self._list, os.fstat(self._list).st_size).split(b"\0")[:-1])
        self._removed |= self._listed

    def finish(self) -> None:
        os.write(self._list, b"".join(inner + b"\0" for inner in self._removed - self._listed))


def _parent(inner: bytes) -> bytes:
    return inner.rpartition(b"/")[0]


def _is_folder(host: bytes) -> bool:
    return bool((status := status_of(host)) and stat.S_ISDIR(status.st_mode))


def _described(entry: "os.DirEntry[bytes]") -> FolderEntry | None:
    """None for a whiteout. The usual kinds are told without a `stat`."""
    if entry.is_file(follow_symlinks=False):
        kind = stat.S_IFREG
    elif entry.is_dir(follow_symlinks=False):
        kind = stat.S_IFDIR
    elif is_whiteout(status := entry.stat(follow_symlinks=False)):
        return None
    else:
        kind = stat.S_IFMT(status.st_mode)
    return entry.name, entry.inode(), kind >> 12
