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


def page(file: Path, first_line: int) -> str:
    lines = readable(file.read_bytes()).splitlines()[max(first_line, 1) - 1 :]
    size = 0
    for count, line in enumerate(lines):
        if (size := size + len(line[:2000])) > PAGE_BYTES:
            return "\n".join(
                [
                    *(line[:2000] for line in lines[:count]),
                    f"[More from offset {max(first_line, 1) + count}.]",
                ]
            )
    return "\n".join(line[:2000] for line in lines)
