"""Keeping other processes out while a file is changed."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP)


@contextlib.contextmanager
def exclusive_lock(path: Path) -> Iterator[None]:
    """Wait for this lock file. On a file system without locks, as on some clusters, go on unlocked."""
    from filelock import FileLock

    with contextlib.ExitStack() as held:
        try:
            held.enter_context(FileLock(path, fallback_to_soft=False, preserve_lock_file=True))
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
        yield
