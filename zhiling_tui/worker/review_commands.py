"""What each of the review's commands does to the pending changes."""

from zhiling_tui.agent.agent import Agent
from zhiling_tui.agent.commit_message import draft_commit_message
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.changes import decisions
from zhiling_tui.changes.applying.undo import redo, undo
from zhiling_tui.changes.diffing.merge import Keep
from zhiling_tui.changes.follow import resolve
from zhiling_tui.changes.store import Changeset
from zhiling_tui.sessions.events import Note, Titled
from zhiling_tui.sessions.results import Applied, Drafted, Result
from zhiling_tui.worker import protocol as do


async def draft_message(agent: Agent, command: do.DraftCommitMessage) -> Drafted:
    return Drafted(await draft_commit_message(agent.runtime, command.only_accepted))


async def commit_applied(agent: Agent, applied: Applied, message: str) -> Applied:
    """The second half of an `Apply` that has a message."""
    if applied.paths:
        applied.commit = await agent.review.commit(applied, message, agent.runtime.configuration.environment)
    return applied


async def dispatch_review(agent: Agent, command: do.Command) -> Result | None:
    review = agent.review
    if isinstance(command, do.Apply | do.Undo | do.Redo):
        review.refuse_while_committing()
    match command:
        case do.Apply(paths, seen, only_accepted, without_undo):
            return await review.apply(paths, seen, only_accepted, without_undo)
        case do.Discard():
            return await review.discard(command.paths)
        case do.Undo():
            return await review.write(undo)
        case do.Redo():
            return await review.write(redo)
        case do.RemoveHooks():
            agent.log.record(Note(await review.remove_hooks(command.everywhere)))
            if not agent.state.title:
                agent.log.record(Titled(tr("Remove the debug hooks", "移除调试钩子")))
        case do.SendComments():
            await agent.runtime.check_ready()
            if not (comments := await review.change(decisions.take_comments)):
                raise UserError(tr("There are no comments to send.", "没有可发送的评论。"))
            await agent.send(comments, agent.state.mode)
        case do.HandOverConflicts():
            await agent.runtime.check_ready()
            await agent.send(await review.change(_mark_conflicts), "agent")
        case _:
            if note := await review.change(lambda changes: _decide(changes, command)):
                agent.log.record(Note(note))
    return None


def _decide(changes: Changeset, command: do.Command) -> str:
    """Returns what the model should hear now, if anything."""
    match command:
        case do.Decide():
            decisions.decide(changes, command.path, command.revision, command.units, command.verdict)
        case do.DecideFiles():
            with changes.transaction():
                for path, revision in command.seen.items():
                    decisions.decide(changes, path, revision, None, command.verdict)
        case do.AddComment(path, revision, first, last, text, lines):
            step = -1 if first < 0 else 1
            lines = lines or (list(range(first, last + step, step)) if first * last > 0 else [first, last])
            decisions.add_comment(changes, path, revision, lines, text)
        case do.RemoveComment():
            decisions.remove_comment(changes, command.path, command.id)
        case do.EditProposal():
            return decisions.edit_proposal(changes, command.path, command.revision, command.data)
        case do.Resolve():
            resolved = f"The user resolved a conflict in {command.path}. Read it again before you edit it."
            return "\n".join([resolved, *_rebase(changes, command.path, command.keep)])
    return ""


def _rebase(changes: Changeset, path: str, keep: Keep) -> list[str]:
    """Rebasing drops the rejected lines, so this is the last chance to tell the model of them."""
    rejected = decisions.rejections(changes, change) if (change := changes.get(path)) else []
    resolve(changes, path, keep)
    return rejected


def _mark_conflicts(changes: Changeset) -> str:
    with changes.transaction():
        paths = [change.path for change in changes.changes() if change.conflict]
        if not paths:
            raise UserError(tr("No change is in conflict.", "没有冲突的更改。"))
        rejected = [line for path in paths if changes.get(path) for line in _rebase(changes, path, "markers")]
    names = ", ".join(paths)
    request = tr(
        f"I edited {names} meanwhile. The pending version now has conflict markers; resolve them, "
        "keeping what both of us meant.",
        f"我在此期间也改动了 {names}。待审阅的版本中现在有冲突标记，请解决冲突，并保留双方的意图。",
    )
    return "\n\n".join([request, *rejected])
