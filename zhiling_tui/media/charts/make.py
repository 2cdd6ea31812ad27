"""Having a chart read and drawn in a child process, which can be killed."""

import asyncio
import os
from pathlib import Path

import msgspec

from zhiling_tui.base.child import bare_environment, child_command, child_process
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.paths import private_folder, state_home
from zhiling_tui.media.charts.chart import Chart
from zhiling_tui.media.charts.preview import Preview

TIME_LIMIT = 120.0


class DrawnChart(msgspec.Struct):
    """A finished chart: its picture, its preview and a report on the data."""

    picture: bytes
    preview: Preview
    report: str


async def make(source: Path, chart: Chart) -> DrawnChart:
    # Not the project: matplotlib obeys a matplotlibrc in its working folder. Its font list is cached here.
    folder = await asyncio.to_thread(lambda: private_folder(private_folder(state_home()) / "matplotlib"))
    environment = bare_environment("HOME", "XDG_DATA_HOME")  # to find the user's fonts
    environment |= {"PATH": os.defpath, "MPLCONFIGDIR": str(folder), "OPENBLAS_NUM_THREADS": "1"}
    command = child_command("zhiling_tui.media.charts.child", seconds=TIME_LIMIT)
    request = msgspec.msgpack.encode((os.fsencode(source), chart))
    async with child_process(*command, stderr=asyncio.subprocess.PIPE, cwd=folder, env=environment) as child:
        try:
            output, errors = await asyncio.wait_for(child.communicate(request), TIME_LIMIT)
        except TimeoutError:
            raise Refusal(f"Drawing took over {TIME_LIMIT:g} s and was stopped. Plot fewer rows.") from None
    if child.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2][:300]
        raise Refusal(f"The chart could not be drawn: {cause or f'status {child.returncode}'}")
    answer: DrawnChart | str = msgspec.msgpack.decode(output, type=DrawnChart | str)
    if isinstance(answer, str):
        raise Refusal(answer)
    return answer
