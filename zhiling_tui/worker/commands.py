"""What each command does to a session."""

import asyncio

from zhiling_tui.agent.agent import Agent
from zhiling_tui.agent.branching import branch
from zhiling_tui.agent.implement import choose_goal
from zhiling_tui.agent.permissions import Allowed
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.debug.marked import MarkedLines
from zhiling_tui.plans.files import find_plan, plan_reference
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.results import Branched, Interrupted, Result
from zhiling_tui.settings.redaction import HIDDEN_KEY
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.check_commands import recheck
from zhiling_tui.worker.review_commands import dispatch_review

_FOR_MAIN_ONLY = (
    do.Send,
    do.Retry,
    do.Implement,
    do.RunOwn,
    do.Recheck,
    do.SetMode,
    do.SetModel,
    do.SetAutoApply,
    do.AskAgain,
    do.AskAgainForNetwork,
    do.Compact,
    do.Branch,
)


async def stop_work(main: Agent) -> None:
    """Nobody is there to take queued messages back, so they join the conversation."""
    for agent in (main, *main.sub_sessions.open.values()):
        for job in list(agent.state.jobs):
            await agent.jobs.stop(job)
    if main.busy:
        queued = list(main.state.queued.values())
        await main.interrupt()
        for message in queued:
            await main.inbox.deliver(message)


async def let_go_of_cluster(main: Agent, command: do.Delete) -> None:
    """Before the session is deleted. A job that nobody follows still burns the user's allocation."""
    if command.cluster_jobs == "cancel":
        await main.runtime.cluster.stop_all()
    elif command.cluster_jobs == "refuse" and (ids := one_line(", ".join(main.state.followed))):
        raise UserError(
            tr(
                f"Not deleted: {ids} is still on the cluster. Cancel it first, in /jobs.",
                f"未删除：{ids} 仍在集群上。请先在 /jobs 中取消。",
            )
        )
    main.runtime.cluster.close()


async def dispatch(agent: Agent, command: do.Command, allowed: Allowed | None = None) -> Result | None:
    """`allowed` holds the permissions that came with the command."""
    record, main, project = agent.log.record, agent.parent or agent, agent.log.files.project
    keys = main.runtime.configuration.keys
    if agent is not main and isinstance(command, _FOR_MAIN_ONLY):
        raise UserError(
            tr(
                f"A sub-session takes its orders from its parent. Go to session {main.state.id}.",
                f"子会话不能直接操作，请切换到主会话 {main.state.id}。",
            )
        )
    match command:
        case do.Send():
            if command.cancel_request and agent.state.requests:
                await agent.interrupt()
            await agent.send(command.text, command.mode, allowed=allowed, attached=command.attached)
        case do.Implement():
            goal, message = await asyncio.to_thread(choose_goal, project, command.plan, command.todos)
            await agent.runtime.check_ready()
            under_way = [agent.state.goal if agent.state.works_here else None]
            if goal in under_way + [message.goal for message in agent.state.queued.values()]:
                return None  # it is being implemented already
            if agent.state.requests:
                await agent.interrupt()
            record(ev.ModeSet("agent"))
            record(ev.PlanChosen(goal.plan))
            await agent.send(message, "agent", goal, allowed)
        case do.ChoosePlan():
            path = await asyncio.to_thread(find_plan, project, command.plan)
            record(ev.PlanChosen(plan_reference(project, path)))
        case do.Compact():
            await agent.compact()
        case do.Branch():
            return Branched(await branch(agent, command.message, command.with_files))
        case do.Retry():
            await agent.retry()
        case do.Interrupt():
            if own := [job.id for job in agent.state.jobs.values() if job.by_user]:
                await agent.jobs.stop(own[-1])  # and a round that waits for its output goes on
                return Interrupted()
            if agent is not main:
                await agent.stop_all()
            return Interrupted(storable(await agent.interrupt()))
        case do.Stop():
            await stop_work(main)
        case do.Answer():
            await agent.answer(command.request, command.answer, command.note, allowed or Allowed())
        case do.Reload():
            await agent.runtime.reload()
            await main.review.announce()
            agent.jobs.shell.probe(main.runtime.configuration.environment)
        case do.RunOwn() if HIDDEN_KEY in command.command:
            raise UserError(
                tr(
                    f"Not run: {HIDDEN_KEY} stands where an API key was hidden. Type the real text there.",
                    f"未运行：{HIDDEN_KEY} 是历史记录中隐去的 API 密钥，请在该处输入实际内容。",
                )
            )
        case do.RunOwn():
            job = agent.jobs.new(command.command, None, main.runtime.configuration.environment, keys)
            if any(asked.round for asked in agent.state.requests.values()):
                job.copy_to = MarkedLines(project)
            agent.jobs.start(job, by_user=True)
        case do.Recheck():
            return await recheck(main, command)
        case do.AddMcpServers():
            main.runtime.project_context.mcp.added |= command.servers
        case do.RefreshJobs():
            await main.runtime.cluster.refresh()
        case do.StopJob() if command.id in main.state.followed:
            await main.runtime.cluster.stop(command.id)
        case do.StopJob():
            await agent.jobs.stop(command.id)
        case do.SetMode():
            record(ev.ModeSet(agent.runtime.configuration.modes.named(command.mode).id))
        case do.SetModel():
            record(ev.ModelSet(command.model.strip()))
            await agent.runtime.report_model()
        case do.SetAutoApply():
            record(ev.AutoApplySet(command.on))
        case do.AskAgain():
            record(ev.CommandAllowed(command.command, False))
        case do.AskAgainForNetwork():
            record(ev.NetworkAllowed(False))
        case do.Rename():
            record(ev.Titled(one_line(command.title, 120)))
        case _:
            return await dispatch_review(main, command)
    return None
