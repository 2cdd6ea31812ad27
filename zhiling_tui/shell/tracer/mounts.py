"""The simple parts of a command's view: a path that stands for one real place."""

import errno
import os

from zhiling_tui.shell.launcher.libc import call

FolderEntry = tuple[bytes, int, int]  # name, inode and `d_type`
_HERE, RENAME_EXCHANGE = -100, 2


class Refused(OSError):
    """A call that the sandbox forbids. The worker is told the reason, so that it can explain the failure."""

    def __init__(self, code: int, reason: str, subject: bytes = b"") -> None:
        super().__init__(code, os.strerror(code))
        self.reason, self.subject = reason, subject


class Mount:
    """A file or folder of the view, and all below it, that lies at `host`. Nothing is really mounted."""

    def __init__(self, path: bytes, host: bytes, writable: bool) -> None:
        self.path, self.host, self.writable = path, host, writable
        self._length = len(path)

    def locate(self, path: bytes) -> bytes:
        """Where to read it. If the view has no such file, there is none there either."""
        return self.host + path[self._length :]

    def prepare_change(self, path: bytes, keep_data: bool = True) -> bytes:
        """Where the existing file may be changed."""
        return self.prepare_new(path)

    def prepare_new(self, path: bytes) -> bytes:
        """Where the missing file may be made."""
        if not self.writable:
            raise Refused(errno.EROFS, "write", path)
        return self.locate(path)

    def prepare_watch(self, path: bytes) -> bytes:
        """Where inotify will see it change."""
        return self.locate(path)

    def announce(self, path: bytes) -> None:
        """Tell those who watch the file that an edit was delivered, where the kernel has not."""

    def make_folder(self, path: bytes, mode: int) -> None:
        os.mkdir(self.prepare_new(path), mode)

    def remove(self, path: bytes, is_folder: bool) -> None:
        (os.rmdir if is_folder else os.unlink)(self.prepare_new(path))

    def rename(self, source: bytes, target: bytes, exchange: bool) -> None:
        if exchange:
            hosts = self.prepare_new(source), self.prepare_new(target)
            call("renameat2", _HERE, hosts[0], _HERE, hosts[1], RENAME_EXCHANGE)
        else:
            os.rename(self.prepare_new(source), self.prepare_new(target))

    def is_merged(self, path: bytes) -> bool:
        """Whether the kernel's own listing of the folder would be wrong, so that `entries` is needed."""
        return False

    def entries(self, path: bytes) -> list[FolderEntry]:
        raise NotImplementedError

    def merged_status(self, path: bytes) -> tuple[int, int] | None:
        """A folder's mode and mtime, or None if the kernel's own are right. Call `locate` first."""
        return None

    def has_dropped(self, path: bytes, host: bytes) -> bool:
        """Whether the file at `host` was removed from the view or replaced, though it is still there."""
        return False

    def forget(self) -> None:
        """Drop what is remembered of the disk, which others may have changed."""

    def finish(self) -> None:
        """The command has ended. Save what lives only in memory."""


def status_of(host: bytes) -> os.stat_result | None:
    try:
        return os.lstat(host)
    except (FileNotFoundError, NotADirectoryError):
        return None
