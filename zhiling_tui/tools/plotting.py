"""Drawing charts, and describing the figures that scripts draw."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import PurePath

from zhiling_tui.base.errors import Refusal
from zhiling_tui.media.charts.chart import FORMATS, Aggregate, Chart, Decimal, Delimiter, Kind
from zhiling_tui.shell.job import Job
from zhiling_tui.shell.temporary import TemporaryFolders
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.pictures import show
from zhiling_tui.tools.tool import Effect, Result, tool


@contextlib.asynccontextmanager
async def describing_figures(context: ToolContext, job: Job) -> AsyncIterator[None]:
    """Only in the plot sub-session: other commands must run exactly as they would for the user."""
    if context.base_mode != "plot":
        yield
        return
    from zhiling_tui.media.figures.capture import collect, prepare

    folder = context.log.files.folder / f"figures-{job.id}"
    seen = str(folder)
    if job.sandbox:
        seen = f"/tmp/.{folder.name}"
        folder = (await asyncio.to_thread(lambda: TemporaryFolders(context.changes).follow(seen)))[
            1
        ] or folder
    job.first = await asyncio.to_thread(prepare, folder, seen)
    try:
        yield
    finally:
        await asyncio.to_thread(collect, folder, context.log.files.media)


@tool(Effect.WRITE, for_modes=["plot"])
async def plot_data(
    context: ToolContext,
    data: str,
    path: str,
    kind: Kind = "line",
    x: str | int = "",
    y: list[str | int] | str | int = "",
    group: str | int = "",
    value: str | int = "",
    aggregate: Aggregate | None = None,
    title: str = "",
    x_label: str = "",
    y_label: str = "",
    log_x: bool = False,
    log_y: bool = False,
    bins: int | None = None,
    header_line: int | None = None,
    delimiter: Delimiter | None = None,
    decimal: Decimal | None = None,
) -> Result:
    """Draw the table in the file `data` (CSV, TSV, JSON or whitespace-separated) as a chart at `path` (.png,
    .svg or .pdf), and show it. Columns go by name, or by number from 1. By default `x` is the first column
    and `y` every other column of numbers. `group` makes a series for each name in a column. `aggregate` joins
    rows with the same x. A histogram counts `y`. A heatmap shows the columns `y` with `x` naming the rows, or
    `value` at each x and y. Labels are plain text, not LaTeX. Give `header_line` (0 for none), `delimiter`
    or `decimal` only if the table was misread."""
    from zhiling_tui.media.charts.make import make

    format = PurePath(path).suffix.lower().lstrip(".")
    if format not in FORMATS:
        raise Refusal("The chart's path must end in .png, .svg or .pdf.")
    await asyncio.to_thread(context.changes.writable, path)
    await context.ask_if_outside(data)
    chart = Chart(
        kind,
        format,
        x=str(x),
        y=[str(column) for column in (y if isinstance(y, list) else [y]) if column != ""],
        group=str(group),
        value=str(value),
        aggregate=aggregate,
        title=title,
        x_label=x_label,
        y_label=y_label,
        log_x=log_x,
        log_y=log_y,
        bins=bins,
        header_line=header_line,
        delimiter=delimiter,
        decimal=decimal,
    )
    drawn = await make(await asyncio.to_thread(context.changes.source, data), chart)
    await asyncio.to_thread(context.changes.write, path, drawn.picture, context.label)
    await show(context, path, drawn.picture, drawn.preview)
    return Result(f"Drew {path} and showed it; pending the user's review.\n{drawn.report}")
