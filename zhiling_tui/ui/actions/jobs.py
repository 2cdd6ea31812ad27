"""Actions on jobs, in the background here or on the cluster."""

from zhiling_tui.api import commands as do
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.ui.actions.action import action
from zhiling_tui.ui.panels.jobs import shown_jobs
from zhiling_tui.ui.widgets.dialogs import Choice, confirm, pick
from zhiling_tui.ui.workspace import Workspace


@action("jobs", tr("list the jobs, follow or stop one", "查看或停止任务"))
async def jobs(workspace: Workspace, _: str) -> str | None:
    from zhiling_tui.cluster.wording import summary

    state = workspace.session.state
    choices = [
        Choice(job.id, job.command, hint=tr("enter: stop", "enter：停止")) for job in state.jobs.values()
    ]
    choices += [
        Choice(
            job.id,
            f"{job.id} {one_line(job.handle.name, 24)}",
            summary(job),
            tr("enter: output", "enter：输出"),
        )
        for job in shown_jobs(state)
    ]
    if not choices:
        return tr("No job is running.", "没有正在运行的任务。")
    if id := await pick(workspace.app, tr("Jobs", "任务"), choices):
        await (show_output if id in state.cluster_jobs else stop_job)(workspace, id)
    return None


async def show_output(workspace: Workspace, id: str) -> None:
    from zhiling_tui.ui.panels.job_output import JobOutput

    session = workspace.session
    dialog = JobOutput(lambda: session.state.cluster_jobs[id], workspace.configuration.keys)
    await workspace.app.push_screen_wait(dialog)
    if dialog.wants_stop:
        await stop_job(workspace, id)


async def stop_job(workspace: Workspace, id: str) -> None:
    state, question = workspace.session.state, tr("Stop this job?", "停止这个任务？")
    if not (job := state.jobs.get(id) or state.followed.get(id)):
        return
    on_cluster = id in state.followed  # days of work may be lost with it
    message = f"{id}\n{job.command}" if on_cluster else job.command
    if await confirm(workspace.app, question, message, tr("Stop", "停止"), careful=on_cluster):
        await workspace.session.request(do.StopJob(id))
