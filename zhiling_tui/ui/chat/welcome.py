"""What an empty transcript shows."""

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from zhiling_tui.base.language import tr
from zhiling_tui.ui.keymap import key_for
from zhiling_tui.ui.text.wrap import cells, wrap
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.lines import BLANK


def welcome(width: int, height: int) -> list[Strip]:
    keys = {
        key_for("mode.next"): tr("change the mode", "切换模式"),
        key_for("review"): tr("review changes", "审阅更改"),
        key_for("help"): tr("help", "帮助"),
    }
    send = key_for("prompt.send")
    promise = tr("Nothing is written to your files before you review it.", "未经你审阅，不会改动你的文件。")
    lines = [
        [Segment("Zhiling 智灵", style("accent") + Style(bold=True))],
        [],
        [Segment(tr(f"Type a request below and press {send}.", f"在下方输入需求，按 {send} 发送。"))],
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
