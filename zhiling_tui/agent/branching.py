"""Going back to an earlier message: a new session that starts just before it. The old one stays whole."""

import asyncio
import contextlib
import shutil

from msgspec.structs import replace

from zhiling_tui.agent.agent import Agent
from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder
from zhiling_tui.changes.applying.undo import redo, undo
from zhiling_tui.changes.store.changeset import Change, Changeset
from zhiling_tui.changes.store.checkpoints import copy_changes, way_back
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.store import SessionFiles

_NOT_INHERITED = (
    ev.Session,
    ev.PendingChanged,
    ev.Delegated,
    ev.Queued,
    ev.Withdrawn,
    ev.AutoApplySet,
    ev.CommandAllowed,
    ev.NetworkAllowed,
    ev.Submitting,
    ev.JobSeen,
    ev.SchedulerSilent,
)
_FILES_KEPT = "The user went back to here, but left the files as they were later. Read before you edit."


async def branch(agent: Agent, message_id: str, with_files: bool) -> str:
    """Start a session from just before a message. Returns its id."""
    events, changeset = list(agent.log.events), agent.review.changes
    messages = ((at, event) for at, event in enumerate(events) if isinstance(event, ev.UserMessage))
    at, message = next(((at, event) for at, event in messages if event.id == message_id), (0, None))
    if message is None or agent.state.turn_started is not None or agent.state.jobs:
        raise UserError(
            tr(
                "Stop the turn and its jobs first, then pick a message.",
                "请先中断本轮、停止后台任务，再选择消息。",
            )
        )
    pending = await asyncio.to_thread(changeset.all_changes)
    if with_files:
        applies, pending = await asyncio.to_thread(way_back, changeset, message.checkpoint)
        await _undo_all_or_none(agent, applies)
    files = SessionFiles.new(changeset.project)
    # Checkpoints stay with the changeset that they were made in.
    kept = [
        replace(event, checkpoint="gone") if isinstance(event, ev.UserMessage) else event
        for event in events[:at]
        if not isinstance(event, _NOT_INHERITED) and not (isinstance(event, ev.JobStarted) and event.handle)
    ]
    if files.fold(kept).turn_started is not None:
        kept.append(ev.TurnEnded("done"))
    if followed := files.fold(events[:at]).followed:
        kept.append(ev.Note(f"{', '.join(followed)} stayed with another session. You will not be woken."))
    if not with_files:
        kept.append(ev.Note(_FILES_KEPT))
    kept += [
        ev.ModeSet(message.mode),
        ev.ModelSet(agent.state.model),
        ev.Titled(f"↳ {agent.state.title.removeprefix('↳ ')}"),
    ]
    header = ev.Session(ev.LOG_VERSION, files.id, str(files.project), message.mode)
    await asyncio.to_thread(_create, files, [header, *kept], pending, agent)
    return files.id


async def _undo_all_or_none(agent: Agent, applies: int) -> None:
    for done in range(applies):
        try:
            await agent.review.write(undo)
        except UserError:
            for _ in range(min(done, len(agent.review.changes.redoable))):
                await agent.review.write(redo)
            raise


def _create(files: SessionFiles, events: list[ev.Event], pending: list[Change], source: Agent) -> None:
    private_folder(files.folder)
    copy_changes(pending, source.review.changes, Changeset(files.project, files.changes))
    with contextlib.suppress(FileNotFoundError):
        shutil.copytree(source.log.files.media, files.media)
    write_atomically(files.log, b"".join(map(ev.encode, events)), mode=0o600)
