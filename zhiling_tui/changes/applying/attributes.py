"""A file's owner, group and extended attributes, which hold its ACL too."""

import contextlib
import os
import sys
from pathlib import Path

from zhiling_tui.changes.store.records import Attributes


def attributes_of(file: Path) -> Attributes:
    status = file.lstat()
    extended = {}
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # not every file system has them
            for name in os.listxattr(file, follow_symlinks=False):
                extended[name] = os.getxattr(file, name, follow_symlinks=False)
    return Attributes(status.st_uid, status.st_gid, extended)


def give(file: Path, wanted: Attributes) -> bool:
    """Give a file as many of these attributes as this user may. Returns whether it has them all."""
    now = attributes_of(file)
    for owner, group in {(-1, wanted.group), (wanted.owner, -1)} - {(-1, now.group), (now.owner, -1)}:
        with contextlib.suppress(OSError):
            os.chown(file, owner, group, follow_symlinks=False)
    if sys.platform == "linux":
        for name in now.extended.keys() - wanted.extended.keys():
            with contextlib.suppress(OSError):
                os.removexattr(file, name, follow_symlinks=False)
        for name, value in wanted.extended.items() - now.extended.items():
            with contextlib.suppress(OSError):
                os.setxattr(file, name, value, follow_symlinks=False)
    return attributes_of(file) == wanted


# Where Python cannot copy extended attributes, only writing into the old file keeps them.
COPIES_EXTENDED = sys.platform == "linux"
