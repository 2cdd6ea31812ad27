"""What an empty transcript shows."""

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from zhiling_tui.base.language import tr
from zhiling_tui.ui.lines import BLANK
from zhiling_tui.ui.text.wrap import cells, wrap
from zhiling_tui.ui.theme import style


def welcome(width: int, height: int) -> list[Strip]:
    keys = {
        "shift+tab": tr("change the mode", "切换模式"),
        "^r": tr("review changes", "审阅改动"),
        "f1": tr("help", "帮助"),
    }
    promise = tr("Nothing is written to your files before you review it.", "未经你审阅，不会写入任何文件。")
    lines = [
        [Segment("Zhiling 智灵", style("accent") + Style(bold=True))],
        [],
        [Segment(tr("Type a request below and press enter.", "在下方输入需求，按回车发送。"))],
        [Segment(promise, style("muted"))],
        [],
        *(
            [Segment(f"{key:<11}", style("accent")), Segment(use, style("muted"))]
            for key, use in keys.items()
        ),
    ]
    rows = [row for line in lines for row in wrap(line, width)]
    margin = Segment(" " * max(0, (width - max(map(cells, rows))) // 2))
    return [BLANK] * ((height - len(rows)) * 2 // 5) + [Strip([margin, *row]) for row in rows]
