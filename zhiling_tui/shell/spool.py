"""A command's whole output on disk, up to a bound, for reading back by page."""

import contextlib
from pathlib import Path

from zhiling_tui.base.paths import private_folder
from zhiling_tui.shell.output import readable

MOST_SPOOLS, PAGE_BYTES = 20, 24 * 1024


def append(file: Path, data: bytes) -> None:
    with contextlib.suppress(OSError):
        if not file.exists():
            older = sorted(private_folder(file.parent).iterdir(), key=lambda path: path.stat().st_mtime)
            for path in older[: 1 - MOST_SPOOLS]:
                path.unlink()
        with file.open("ab") as spool:
            spool.write(data)


def page(data: bytes, first_line: int) -> str:
    first, size = max(first_line, 1), 0
    lines = [line[:2000] for line in readable(data).splitlines()[first - 1 :]]
    for count, line in enumerate(lines):
        if (size := size + len(line)) > PAGE_BYTES:
            return "\n".join([*lines[:count], f"[More from offset {first + count}.]"])
    return "\n".join(lines)
