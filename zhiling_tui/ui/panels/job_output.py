"""Following a cluster job's output. Another machine writes it, so no watcher would fire."""

import asyncio
from collections.abc import Callable

from textual.binding import Binding

from zhiling_tui.base.language import tr
from zhiling_tui.cluster import wording
from zhiling_tui.cluster.output import last_lines, telling_task
from zhiling_tui.sessions.cluster_job import ClusterJob
from zhiling_tui.ui.widgets.output import OutputDialog

_POLL_S, _LINES = 1, 300


class JobOutput(OutputDialog):
    """The end of a cluster job's output, and of an array's tasks one at a time."""

    BINDINGS = [Binding("left,h", "task(-1)", show=False), Binding("right,l", "task(1)", show=False)]

    def __init__(self, job: Callable[[], ClusterJob], keys: set[str]) -> None:
        """`job` gives it as it stands: a new connection folds the state afresh."""
        super().__init__()
        self.wants_stop = False
        self._job, self._api_keys = job, keys
        self._index = telling_task(job()).index

    def keys(self) -> str:
        keys = [tr("↑↓ scroll", "↑↓ 滚动")]
        keys += [tr("←→ task", "←→ 子任务")] if self._job().is_array else []
        keys += [] if self._job().ended else [tr("s stop", "s 停止")]
        return " · ".join([*keys, tr("esc close", "esc 关闭")])

    def on_mount(self) -> None:
        self.run_worker(self._follow(), exclusive=True)

    async def _follow(self) -> None:
        while True:
            job = self._job()
            task = job.tasks.get(self._index) or telling_task(job)
            self._index = task.index
            files = await asyncio.to_thread(last_lines, job, task, _LINES, self._api_keys)
            title = f"{job.id} · {wording.summary(job)}"
            if job.is_array:
                title = f"{job.id}_{task.index} · {wording.state_name(task.state)}"
            self.show(title, "\n".join(f"── {path}\n{text}" for path, text in files))
            await asyncio.sleep(_POLL_S)

    def action_task(self, step: int) -> None:
        if self._index is not None:
            indexes = sorted(index for index in self._job().tasks if index is not None)
            self._index = indexes[(indexes.index(self._index) + step) % len(indexes)]
            self.run_worker(self._follow(), exclusive=True)

    def action_stop(self) -> None:
        if not self._job().ended:
            self.wants_stop = True
            self.dismiss()
