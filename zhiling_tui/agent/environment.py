"""Telling the model where it is: the system, the date, the state of git and the cluster."""

import asyncio
import contextlib
import platform
from datetime import date
from pathlib import Path

from zhiling_tui.agent.configuration import Configuration
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.changes.git import branch_of, is_dirty, repository_top
from zhiling_tui.cluster import slurm
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog

_PARTITIONS_S = 3  # the first request waits no longer for a slow scheduler


async def record_environment(log: SessionLog, configuration: Configuration) -> None:
    """Once for a conversation, so that its instructions stay cached. A later date comes as a note."""
    today = date.today().isoformat()
    if not (first := log.state.environment):
        system, git, partitions = await asyncio.gather(
            asyncio.to_thread(_system),
            asyncio.to_thread(_git_state, log.files.project),
            _partitions(configuration),
        )
        log.record(ev.Environment(system, today, git, partitions))
    elif today != first.date:
        note = ev.Note(f"The date is now {today}.")
        if note not in log.events:
            log.record(note)


async def _partitions(configuration: Configuration) -> list[str]:
    if configuration.on_cluster:
        with contextlib.suppress(slurm.NoAnswer, TimeoutError):
            return await asyncio.wait_for(slurm.partitions(configuration.environment), _PARTITIONS_S)
    return []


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
