"""`jobs` and `jobs stop`."""

import asyncio
from argparse import Namespace
from dataclasses import asdict, dataclass

from zhiling_tui.api import commands as do
from zhiling_tui.api import request_once
from zhiling_tui.base.errors import UsageError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.cli.choose import existing_session, required_session
from zhiling_tui.cli.output import print_json, say
from zhiling_tui.cluster import slurm, wording
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.cluster_job import LIVE
from zhiling_tui.sessions.store import SessionFiles


@dataclass
class _Row:
    """One job, as `--json` prints it."""

    id: str
    state: ev.JobState
    command: str
    details: str = ""


def jobs(arguments: Namespace) -> int:
    rows = []
    if files := existing_session(arguments):
        _refresh(files)
        rows = _rows(files)
    if arguments.json:
        print_json([asdict(row) for row in rows])
    elif not rows:
        say(tr("This session has no jobs.", "当前会话没有任务。"))
    else:
        for row in rows:
            details = f"  ({row.details})" if row.details else ""
            print(f"{row.id}  {wording.state_name(row.state)}  {one_line(row.command, 80)}{details}")
    return 0


def stop(arguments: Namespace) -> int:
    files, names = required_session(arguments), (arguments.id, f"{slurm.NAME}-{arguments.id}")
    if not (job := next((row for row in _rows(files) if row.id in names and row.state in LIVE), None)):
        raise UsageError(
            tr(
                f"No job {one_line(arguments.id)} of this session is running. `zhiling jobs` lists them.",
                f"当前会话没有正在运行的任务 {one_line(arguments.id)}。可用 `zhiling jobs` 查看。",
            )
        )
    asyncio.run(request_once(files, do.StopJob(job.id)))
    state = next(row.state for row in _rows(files) if row.id == job.id)
    say(f"{job.id} {wording.state_name(state)}")
    return 0


def _refresh(files: SessionFiles) -> None:
    """A worker on another login node keeps the log current, and is left to it."""
    if not files.fold(files.read().events).on_cluster:
        return
    if not (owner := files.owner()) or owner.here:
        asyncio.run(request_once(files, do.RefreshJobs()))
    if files.fold(files.read().events).scheduler_silent:
        say(
            tr(
                "The scheduler does not answer, so this is as last seen.",
                "调度器没有响应，以下是上次的状态。",
            )
        )


def _rows(files: SessionFiles) -> list[_Row]:
    events, rows = files.read().events, {}
    # With no worker, a command that the log calls running has gone with it.
    unended: ev.JobState = "running" if files.owner() else "unknown"
    for event in events:
        if isinstance(event, ev.JobStarted):
            rows[event.id] = _Row(event.id, unended, event.command)
        elif isinstance(event, ev.JobEnded) and (row := rows.get(event.id)):
            row.state = "completed" if event.ok else "cancelled" if event.stopped else "failed"
    for job in files.fold(events).cluster_jobs.values():
        rows[job.id] = _Row(job.id, job.state, job.command, " · ".join(wording.details(job)))
    return list(rows.values())
