"""A cluster job in words, for the user and for the model."""

from itertools import groupby

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.cluster import slurm
from zhiling_tui.cluster.output import last_lines, telling_task
from zhiling_tui.sessions.cluster_job import ClusterJob
from zhiling_tui.sessions.events import Task

_STATES = {"completed": "已完成", "failed": "失败", "cancelled": "已取消", "unknown": "结果未知"}
_STATES |= {"running": "运行中", "queued": "排队中"}
_CAUSES = {"time limit": "超过时限", "out of memory": "内存不足", "node failure": "节点故障"}
_CAUSES |= {"preempted": "被抢占", "deadline": "超过截止时间"}
_REPORTED_LINES, _MOST_KINDS, _MOST_RANGES, _MOST_PARTITIONS = 40, 12, 100, 8
_UNKNOWN = (
    "Unknown means that the scheduler has forgotten it and accounting has no record of its end. Do not "
    "assume that it succeeded: judge by its output."
)


def state_name(state: str) -> str:
    return tr(state, _STATES[state])


def _clock(seconds: int) -> str:
    hours, rest = divmod(seconds, 3600)
    return f"{hours}:{rest // 60:02}:{rest % 60:02}" if hours else f"{rest // 60}:{rest % 60:02}"


def _ending(task: Task) -> list[str]:
    return [*filter(None, [task.cause]), *([] if task.status is None else [f"exit code {task.status}"])]


def details(job: ClusterJob) -> list[str]:
    """For the user: why it waits or failed, its time against the limit, and an array's counts."""
    parts, task = [], job.tasks.get(None)
    if job.seen and job.state == "queued" and job.seen.reason:
        parts.append(one_line(job.seen.reason))
    if task and task.cause:
        parts.append(tr(task.cause, _CAUSES.get(task.cause) or task.cause.replace("signal", "信号")))
    if task and task.status:
        parts.append(tr(f"exit {task.status}", f"退出码 {task.status}"))
    if job.seen and job.state != "unknown" and (job.state == "running" or not job.is_array):
        parts.append(_clock(job.elapsed) + (f" / {_clock(job.seen.limit)}" if job.seen.limit else ""))
    if job.is_array:
        parts += [f"{n} {state_name(s)}" for s in _STATES if (n := job.counts[s])]
    return parts


def summary(job: ClusterJob) -> str:
    return " · ".join([state_name(job.state), *details(job)])


def resources(asked: dict[str, str]) -> str:
    default = tr("default", "默认")
    parts = [
        f"{tr('partition', '分区')} {asked['partition'] or default}",
        f"{tr('nodes', '节点')} {asked['nodes'] or default}",
        f"{tr('GPUs', 'GPU 数')} {asked['gpus'] or tr('none', '无')}",
        f"{tr('time', '时限')} {asked['time'] or default}",
    ]
    if tasks := asked["tasks"]:
        parts.append(tr(f"array of {tasks} tasks", f"作业数组，共 {tasks} 个子任务"))
    return one_line(" · ".join(parts), 400)


def status(job: ClusterJob) -> str:
    """For the model, in one line."""
    parts = _ending(task) if (task := job.tasks.get(None)) else []
    if job.is_array:
        parts += [f"{len(job.tasks)} tasks", *(f"{n} {s}" for s in _STATES if (n := job.counts[s]))]
    elif job.seen and job.state not in ("queued", "unknown"):
        parts.append(f"ran {_clock(job.elapsed)}" + (f" of {_clock(job.seen.limit)}" * bool(job.seen.limit)))
        parts += [f"on {task.node}"] if task and task.node else []
    if job.seen and job.state == "queued" and job.seen.reason:
        parts.append(f"waiting for: {job.seen.reason}")
    return f"{job.id} {job.state}" + (f" ({', '.join(parts)})" if parts else "")


def report(job: ClusterJob, keys: set[str], task: Task | None = None) -> str:
    """For the model: how it stands, and the end of one task's output. It reads files."""
    lines = [status(job)]
    if job.is_array:
        lines += [] if task else _unsuccessful(job)
        task = task or telling_task(job)
        ending = ", ".join([task.state, *_ending(task)])
        lines.append(f"Task {task.index} ({ending}) follows. read_job({job.id}_INDEX) reads another.")
    lines += [_UNKNOWN] if job.counts["unknown"] else []
    for path, text in last_lines(job, task or telling_task(job), _REPORTED_LINES, keys):
        lines += [f"The end of {path}:", text]
    return "\n".join(lines)


def _unsuccessful(job: ClusterJob) -> list[str]:
    kinds: dict[str, list[int]] = {}
    for task in job.tasks.values():
        if task.state in ("failed", "cancelled", "unknown"):
            kinds.setdefault(", ".join([task.state, *_ending(task)]), []).append(task.index or 0)
    named = list(kinds.items())
    if rest := [index for _, indexes in named[_MOST_KINDS:] for index in indexes]:
        named[_MOST_KINDS:] = [("other endings", rest)]
    return [f"Tasks {_as_ranges(indexes)}: {kind}" for kind, indexes in named]


def _as_ranges(indexes: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(sorted(indexes)), lambda p: p[1] - p[0])]
    parts = [f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run)) for run in runs]
    more = sum(map(len, runs[_MOST_RANGES:]))
    return ",".join(parts[:_MOST_RANGES]) + (f" and {more} more" if more else "")


def instructions(partitions: list[str], debugging: bool) -> str:
    text = "This is a Slurm login node: heavy work belongs in a job (submit_job)."
    if slurm.is_in_job():
        text = "You run inside a Slurm job. Work that needs more than it has belongs in another (submit_job)."
    text += " Slurm's commands need `outside`."
    if partitions:
        more = ", and more (sinfo)" if len(partitions) > _MOST_PARTITIONS else ""
        text += f" Partitions: {one_line(', '.join(partitions[:_MOST_PARTITIONS]), 300)}{more}."
    if debugging:
        text += (
            " To reproduce in a job, give `sbatch SCRIPT` as the round's command. Nodes overwrite each "
            f"other's appends, so have hooks write to debug-JOB-RANK.log, from {slurm.RANK_VARIABLES}."
        )
    return text
