"""What each command does to a session."""

from zhiling_tui.agent.agent import Agent
from zhiling_tui.base.text import one_line
from zhiling_tui.sessions import events as ev
from zhiling_tui.settings.keys import without_keys
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.review_commands import carry_out_review


async def carry_out(agent: Agent, command: do.Command) -> str:
    """Returns a line for the user, where the command has one."""
    record = agent.log.record
    match command:
        case do.Send():
            if command.cancel_request and agent.state.requests:
                await agent.interrupt()
            await agent.send(command.text, command.mode or agent.state.mode)
        case do.Retry():
            await agent.retry()
        case do.Interrupt():
            return await agent.interrupt()
        case do.Answer():
            answer, note = (
                without_keys(text, agent.configuration.keys) for text in (command.answer, command.note)
            )
            agent.requests.answer(command.request, answer, note)
        case do.Probe():
            agent.jobs.shell.probe(agent.configuration.environment)
        case do.RunOwn():
            keys = agent.configuration.keys
            job = agent.jobs.new(
                without_keys(command.command, keys), None, agent.configuration.environment, keys
            )
            agent.jobs.start(job, by_user=True)
        case do.StopJob():
            await agent.jobs.stop(command.id)
        case do.SetMode():
            record(ev.ModeSet(agent.configuration.modes.named(command.mode).id))
        case do.SetModel():
            record(ev.ModelSet(command.model.strip()))
        case do.SetAutoApply():
            record(ev.AutoApplySet(command.on))
        case do.Rename():
            record(ev.Titled(one_line(command.title, 120)))
        case _:
            return await carry_out_review(agent, command)
    return ""
