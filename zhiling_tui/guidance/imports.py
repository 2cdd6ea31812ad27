"""Reading a guidance file, with the files that it imports by `@path`."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import storable

LIMIT = 32_000  # characters in the system prompt, and in one tool result
DEEPEST, MOST_IMPORTS = 4, 50
_CODE = re.compile(r"^\s*(```|~~~).*?^\s*\1|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<![A-Za-z0-9._/])@((?:\\ |[^\s@，。；：）\0]){1,250})")
# Gives the file that holds a path's bytes, or None if it may not be read.
Source = Callable[[Path], Path | None]


def read_guidance(file: Path, source_of: Source) -> str:
    """Empty if there is no such file, or nothing in it."""
    with contextlib.suppress(OSError, Refusal):
        if (source := source_of(file)) and source.is_file():
            with source.open("rb") as opened:
                data = opened.read(LIMIT * 16)  # enough to pass the limit in any encoding
            if decoded := decode(data) or decode(data.replace(b"\0", b"")):
                return storable(decoded.text).replace("\r\n", "\n").replace("\r", "\n").strip()
    return ""


def with_imports(
    file: Path, text: str, source_of: Source, seen: set[str], depth: int = 0
) -> Iterator[tuple[Path, str]]:
    """The file and then its imports, each with its text. Those whose real path is in `seen` are left out."""
    if (real := os.path.realpath(file)) in seen:
        return
    seen.add(real)
    yield file, text
    for written in _IMPORT.findall(_CODE.sub("", text))[:MOST_IMPORTS] if depth < DEEPEST else ():
        name = os.path.expanduser(written.replace("\\ ", " ").rstrip(".,;:!?)*"))
        imported = Path(os.path.normpath(file.parent / name))
        if inner := read_guidance(imported, source_of):
            yield from with_imports(imported, inner, source_of, seen, depth + 1)
