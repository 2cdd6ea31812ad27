"""Copying a file into the upper layer. A large one is copied by another process, while other calls go on."""

import errno
import os

from zhiling_tui.shell.launcher.libc import failure

_QUICK_BYTES = 16 * 2**20


class SlowCopy(Exception):
    """The call must wait until `run` has copied a large file, and then be handled again."""

    def __init__(self, source: bytes, staged: bytes) -> None:
        self.source, self.staged = source, staged

    def run(self) -> None:
        _copy_data(self.source, self.staged + b".part")
        os.rename(self.staged + b".part", self.staged)


def copy_file(source: bytes, status: os.stat_result, target: bytes, scratch: bytes) -> None:
    if status.st_size <= _QUICK_BYTES:
        _copy_data(source, target)
        return
    staged = b"%s/copy-%d-%d" % (scratch, status.st_dev, status.st_ino)
    if not os.path.exists(staged):
        raise SlowCopy(source, staged)
    os.rename(staged, target)


def _copy_data(source: bytes, target: bytes) -> None:
    """Holes stay holes. Half a copy is never left, since it would pass for the command's own writing."""
    with open(source, "rb", buffering=0) as old, open(target, "wb", buffering=0) as new:
        try:
            size, end = os.fstat(old.fileno()).st_size, 0
            while (start := _next_data(old.fileno(), end)) is not None:
                end = old.seek(start, os.SEEK_HOLE)
                new.seek(start)
                while start < end:
                    if not (sent := os.sendfile(new.fileno(), old.fileno(), start, end - start)):
                        raise failure(errno.EIO)  # it shrank meanwhile
                    start += sent
            new.truncate(max(size, end))
        except OSError:
            os.unlink(target)
            raise


def _next_data(descriptor: int, offset: int) -> int | None:
    try:
        return os.lseek(descriptor, offset, os.SEEK_DATA)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return None
