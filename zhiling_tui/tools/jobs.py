"""Looking after jobs, in the background here or on the cluster."""

import asyncio

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line
from zhiling_tui.cluster import output, wording
from zhiling_tui.sessions import events as ev
from zhiling_tui.tools.context import ToolContext
from zhiling_tui.tools.tool import Effect, Result, tool

_MOST_LISTED = 40  # of those that have ended


@tool(Effect.RUN)
async def list_jobs(context: ToolContext) -> Result:
    """List this session's jobs."""
    started = [
        event
        for event in context.log.events
        if isinstance(event, ev.JobStarted) and not (event.by_user or event.handle)
    ]
    rows = [
        f"{job.id} {'running' if job.id in context.jobs.running else 'ended'}: {one_line(job.command)}"
        for job in started[-_MOST_LISTED:]
    ]
    doubt = await _refresh(context)
    on_cluster = list(context.cluster.all.values())
    rows += [
        f"{wording.status(job)}: {one_line(job.command)}"
        for place, job in enumerate(on_cluster, -len(on_cluster))
        if not job.ended or place >= -_MOST_LISTED
    ]
    return Result(("\n".join(rows) or "No jobs.") + doubt)


@tool(Effect.RUN)
async def read_job(context: ToolContext, id: str, offset: int | None = None) -> Result:
    """Read a job's latest output, or page through it from line `offset`."""
    if not (found := context.cluster.find(id)):
        return Result(await context.jobs.read(id, offset))
    job, task = found
    if offset is not None:
        return Result(await asyncio.to_thread(output.page, job, task or output.telling_task(job), offset))
    doubt = "" if job.ended else await _refresh(context)
    task = task and job.tasks[task.index]
    report = await asyncio.to_thread(wording.report, job, context.keys, task)
    return Result(report + doubt + ("" if job.ended else "\n[You will be told when it ends.]"))


@tool(Effect.RUN)
async def stop_job(context: ToolContext, id: str) -> Result:
    """Stop a job."""
    if id in context.jobs.running:
        await context.jobs.stop(id)
        return Result(f"Stopped job {id}.")
    job, task = context.cluster.find(id) or (None, None)
    if not job or job.ended:
        raise Refusal(f"No job {id!r} of this session is running. list_jobs shows the ids.")
    if task:
        raise Refusal(f"Only the whole array can be stopped here: {job.id}.")
    await context.cluster.stop(job.id)
    return Result(wording.status(job))


async def _refresh(context: ToolContext) -> str:
    """Returns a remark if the states are old."""
    await context.cluster.refresh()
    trouble = context.cluster.trouble
    return f"\n[The scheduler does not answer ({trouble}), so this is as last seen.]" if trouble else ""
