"""The source around a log line's location, with the whole line."""

import asyncio
import itertools
from pathlib import Path
from typing import Any

from rich.segment import Segment
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.strip import Strip

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import printable
from zhiling_tui.changes.operations.walk import walk
from zhiling_tui.debug.cleanup import LARGEST_SOURCE
from zhiling_tui.debug.records import LogRecord
from zhiling_tui.ui.text.highlight import highlight
from zhiling_tui.ui.text.wrap import Row, fit_row
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.dialogs import Dialog
from zhiling_tui.ui.widgets.lines import Lines

_AROUND, _MOST_LOOKED_AT = 100, 20_000


class _Code(Lines):
    def __init__(self, code: list[Row], at: int) -> None:
        super().__init__()
        self.code, self.at = code, at

    def rows(self, width: int, height: int) -> list[Strip]:
        top = max(0, min(self.at - height // 2, len(self.code) - height))
        return [Strip(fit_row(row, width)) for row in self.code[top : top + height]]


class _Source(Dialog[None]):
    BINDINGS = [
        Binding("up,k", "move(-3)", show=False),
        Binding("down,j", "move(3)", show=False),
        Binding("enter,q", "dismiss", show=False),
    ]

    def __init__(self, title: str, message: str, code: list[Row], at: int) -> None:
        super().__init__(title, message)
        self._code = _Code(code, at)

    def keys(self) -> str:
        return tr("↑↓ scroll · esc back", "↑↓ 滚动 · esc 返回")

    def body(self) -> ComposeResult:
        self._code.styles.height = min(len(self._code.code), max(5, self.app.size.height // 2))
        yield self._code

    def action_move(self, steps: int) -> None:
        self._code.at = max(0, min(self._code.at + steps, len(self._code.code)))
        self._code.redraw()


def _find(project: Path, name: str) -> Path | None:
    """A hook often gives only the file's name. A log is anybody's text, so nothing outside is shown."""
    everything = itertools.islice(walk(str(project), str(project), {}), _MOST_LOOKED_AT)
    for path in itertools.chain(
        [project / name], (Path(path) for path in everything if path.endswith(f"/{name}"))
    ):
        if "\0" not in name and len(name) < 250 and path.resolve().is_relative_to(project) and path.is_file():
            return path
    return None


def _excerpt(project: Path, name: str, wanted: int) -> tuple[list[Row], int]:
    if (path := _find(project, name)) is None:
        missing = tr(f"There is no {name} in the project.", f"项目中没有 {name}。")
        return [[Segment(printable(missing), style("muted"))]], 0
    first = max(1, wanted - _AROUND)
    lines = highlight(printable(read_text(path, LARGEST_SOURCE)).expandtabs(4), filename=path.name)
    rows = [
        [
            Segment(
                f"{'▶' if number == wanted else ' '}{number:5} ",
                style("accent" if number == wanted else "muted"),
            ),
            *line,
        ]
        for number, line in itertools.islice(enumerate(lines, 1), first - 1, wanted + _AROUND)
    ]
    return rows, wanted - first


async def show_source(app: App[Any], project: Path, record: LogRecord) -> None:
    code, at = await asyncio.to_thread(_excerpt, project, *record.place) if record.place else ([], 0)
    title = ":".join(map(str, record.place)) if record.place else tr("Log line", "日志行")
    await app.push_screen_wait(_Source(title, record.without_time[:600], code, at))
