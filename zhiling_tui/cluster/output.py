"""Reading a job's output files. Another machine writes them, so they are opened afresh each time."""

import os
import stat
from pathlib import Path

from zhiling_tui.base.errors import os_cause
from zhiling_tui.base.language import tr
from zhiling_tui.cluster import slurm
from zhiling_tui.sessions.cluster_job import ClusterJob
from zhiling_tui.sessions.events import Task
from zhiling_tui.shell import spool
from zhiling_tui.shell.output import SAVED_BYTES, TAIL_BYTES, Output


def telling_task(job: ClusterJob) -> Task:
    """The task whose output says most about the job."""
    order = ("failed", "running", "unknown", "completed", "cancelled", "queued")
    tasks = job.tasks.values() or [Task(None, job.handle.number, "queued")]
    return min(tasks, key=lambda task: (order.index(task.state), task.index or 0))


def _read(path: Path, size: int, from_end: bool) -> bytes:
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        if not stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
            return b""
        return os.pread(file.fileno(), size, max(0, status.st_size - size) if from_end else 0)


def last_lines(job: ClusterJob, task: Task, count: int, keys: set[str]) -> list[tuple[Path, str]]:
    """Of each of its files, or why there are none."""
    found = []
    for path in slurm.output_files(job.handle, task):
        output = Output(keys)
        try:
            output.add(_read(path, TAIL_BYTES, from_end=True))
            output.end()
            text = output.last_lines(count) or tr("[empty]", "[空]")
        except OSError as error:
            text = tr("[not started]", "[尚未开始]") if task.state == "queued" else f"[{os_cause(error)}]"
        found.append((path, text))
    return found


def page(job: ClusterJob, task: Task, first_line: int) -> str:
    """Standard output and then standard error, as one text."""
    data = b""
    for path in slurm.output_files(job.handle, task):
        try:
            data += (part := _read(path, SAVED_BYTES, from_end=False))
            data += b"\n[Only the first 8 MB of a file are paged.]\n" * (len(part) == SAVED_BYTES)
        except OSError as error:
            data += os.fsencode(f"[{path}: {os_cause(error)}]\n")
    return spool.page(data, first_line)
