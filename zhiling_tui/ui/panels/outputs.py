"""A folded row of what commands built, and the question that applies or drops it."""

import asyncio
import itertools
from typing import Any

from rich.segment import Segment
from textual.app import App

from zhiling_tui.api import Session, describe
from zhiling_tui.api import commands as do
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line, size_in_words
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.records import OutputRow
from zhiling_tui.ui.text.wrap import Row
from zhiling_tui.ui.theme import style
from zhiling_tui.ui.widgets.dialogs import Choice, pick
from zhiling_tui.ui.widgets.listing import spread


def output_row(output: OutputRow, width: int) -> Row:
    amount = size_in_words(output.size) if output.files else tr("deleted", "已删除")
    return spread(
        [Segment(f"▸ {one_line(output.name)}", style("muted"))], [Segment(amount, style("muted"))], width
    )


def contents(changeset: Changeset, output: OutputRow, most: int = 8) -> str:
    from zhiling_tui.base.whiteouts import is_whiteout
    from zhiling_tui.changes.layers.outputs import entries

    lines = []
    for path, status in itertools.islice(entries(changeset, output.name), most):
        letter = "D" if is_whiteout(status) else "M" if (changeset.project / path).exists() else "A"
        lines.append(f"  {letter} {one_line(path, 70)}")
    more = output.files + output.removed - len(lines)
    total = f"{count_files(output.files)} · {size_in_words(output.size)}"
    heading = tr(
        f"Built by commands, and git-ignored or a cache: {total}",
        f"命令生成的缓存或被 git 忽略的文件：{total}",
    )
    return "\n".join(
        [heading, *lines, *([tr(f"  and {more} more", f"  另有 {more} 个")] if more > 0 else [])]
    )


async def decide_on_output(app: App[Any], session: Session, output: OutputRow) -> str | None:
    assert session.pending.changeset
    choices: list[Choice[do.Command | None]] = [
        Choice(None, tr("Leave it", "暂时保留"), tr("later commands still find it", "之后的命令仍可使用")),
        Choice(
            do.Apply([output.name], {output.name: output.revision}),
            tr("Apply", "应用"),
            tr("write it to the project", "写入项目"),
        ),
        Choice(
            do.Discard([output.name]),
            tr("Drop", "丢弃"),
            tr("the next build makes it again", "下次构建时会重新生成"),
        ),
    ]
    command = await pick(
        app,
        one_line(output.name),
        choices,
        await asyncio.to_thread(contents, session.pending.changeset, output),
    )
    return describe(await session.request(command)) if command else None
