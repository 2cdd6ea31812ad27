"""Mermaid diagrams as text art. termaid runs in a process of its own, so no diagram can hang the screen."""

import asyncio
import re

from rich.cells import cell_len
from rich.segment import Segment

from zhiling_tui.base.child import child_command, child_process
from zhiling_tui.base.text import printable, storable
from zhiling_tui.ui.text.wrap import Row
from zhiling_tui.ui.theme import style

PATIENCE_S = 5.0
_SOURCE_LIMIT = 20_000
_ROW_LIMIT = 1000
_SIDEWAYS = re.compile(r"^([ \t]*(?:flowchart|graph)[ \t]+)(?:LR|RL)\b", re.MULTILINE)
_STROKES = re.compile(r"([─-╿▲-◇]+)")


async def draw_diagram(source: str, width: int) -> list[str]:
    """Its lines, or none if it cannot be drawn in `width`. A wide flowchart is turned to run downwards."""
    if len(source) <= _SOURCE_LIMIT:
        for version in dict.fromkeys([source, _SIDEWAYS.sub(r"\1TD", source, count=1)]):
            lines = await _termaid(version, width)
            if len(lines) <= _ROW_LIMIT and all(cell_len(line) <= width for line in lines):
                return lines
    return []


def diagram_row(line: str) -> Row:
    parts = enumerate(_STROKES.split(line))
    return [Segment(part, style("muted" if index % 2 else "text")) for index, part in parts if part]


async def _termaid(source: str, width: int) -> list[str]:
    command = child_command("termaid.cli", seconds=PATIENCE_S)
    try:
        async with child_process(*command, "--width", str(width), "--padding-x", "2") as process:
            art, _ = await asyncio.wait_for(process.communicate(storable(source).encode()), PATIENCE_S)
    except OSError:  # it could not start, or ran out of time
        return []
    text = "" if process.returncode else printable(art.decode(errors="replace"))
    return [line.rstrip() for line in text.rstrip().lstrip("\n").splitlines()]
