"""Telling the model where it is: the system, the date and the state of git."""

import asyncio
import contextlib
import platform
from datetime import date
from pathlib import Path

from zhiling_tui.base.text import one_line, storable
from zhiling_tui.changes.git import branch_of, is_dirty, repository_top
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog


async def record_environment(log: SessionLog) -> None:
    """Once for a conversation, so that its instructions stay cached. A later date comes as a note."""
    today = date.today().isoformat()
    if not (first := log.state.environment):
        project = log.files.project
        log.record(await asyncio.to_thread(lambda: ev.Environment(_system(), today, _git_state(project))))
    elif today != first.date:
        note = ev.Note(f"The date is now {today}.")
        if note not in log.events:
            log.record(note)


def _system() -> str:
    name = {"Darwin": "macOS"}.get(platform.system(), platform.system())
    with contextlib.suppress(OSError):
        name += f", {one_line(platform.freedesktop_os_release()['PRETTY_NAME'], 60)}"
    return f"{name}, {platform.machine()}"


def _git_state(project: Path) -> str:
    if not repository_top(project):
        return "not a repository"
    branch = one_line(storable(branch_of(project)), 100)
    tree = {True: "dirty (uncommitted changes)", False: "clean", None: "status unknown"}[is_dirty(project)]
    return f"branch {branch}, {tree}" if branch else f"no branch, {tree}"
