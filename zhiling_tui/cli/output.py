"""Printing. Results go to standard output, everything else to standard error."""

import json
import os
import sys

from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import printable


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def confirm(question: str) -> bool:
    print(printable(question), "[y/N]", end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes", "是")


def print_json(value: object) -> None:
    # JSON escapes C0 controls itself; `printable` would alter the data, so the others are escaped too.
    text = json.dumps(value, ensure_ascii=False)
    as_it_is = printable(text) == text and "utf" in sys.stdout.encoding.lower()
    print(text if as_it_is else json.dumps(value), flush=True)


def print_table(rows: list[list[str]]) -> None:
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        print(printable("  ".join(cells).rstrip()))


def require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        raise UsageError(
            tr(
                "The workspace needs a terminal (over SSH: `ssh -t`). In scripts, use `zhiling run PROMPT`.",
                "工作台需要在终端中运行（SSH 请加 `-t`）。脚本中请用 `zhiling run 消息`。",
            )
        )
