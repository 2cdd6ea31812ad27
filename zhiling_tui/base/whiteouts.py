"""How a layer records a deletion, in the format of overlayfs. The tracer loads this, so it imports little."""

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

# Before Linux 5.8, and on a container's root file system, a user cannot make overlayfs's own mark.
# No overlay runs there either, so a socket with a mode that no program gives one takes its place.
_STAND_IN = stat.S_IFSOCK | stat.S_ISVTX


def is_whiteout(status: os.stat_result) -> bool:
    """The mark of a deletion."""
    return (stat.S_ISCHR(status.st_mode) and status.st_rdev == 0) or status.st_mode == _STAND_IN


def make_whiteout(path: "Path | str | bytes") -> None:
    try:
        os.mknod(path, stat.S_IFCHR, 0)
    except PermissionError:
        os.mknod(path, _STAND_IN)


def is_opaque(folder: "Path | bytes") -> bool:
    """Whether the folder was removed and made again, which hides all that it held."""
    try:
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    except OSError:
        return False
