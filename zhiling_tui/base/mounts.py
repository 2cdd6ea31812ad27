"""The mounted file systems, as Linux lists them."""

import contextlib
import os
import re
from pathlib import Path

_ESCAPE = re.compile(rb"\\([0-7]{3})")


def mounts() -> dict[Path, str]:
    """The type of the file system at each mount point. Empty where there is no /proc."""
    found: dict[Path, str] = {}
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/mounts").read_bytes().splitlines():
            _, escaped, kind, *_ = line.split(b" ")
            point = Path(os.fsdecode(_ESCAPE.sub(lambda match: bytes([int(match[1], 8)]), escaped)))
            found[point] = kind.decode(errors="replace")
    return found


def file_system_of(path: Path, table: dict[Path, str] | None = None) -> str:
    """Such as `ext4` or `lustre`, for a real path. Empty if it cannot be told."""
    table = mounts() if table is None else table
    return next((table[place] for place in (path, *path.parents) if place in table), "")
