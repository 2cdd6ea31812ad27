"""Freeing what nothing needs, and forgetting a project when the user asks for that."""

import contextlib
import errno
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.files import remove_tree, scratch_in
from zhiling_tui.base.language import tr
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.store import Changeset
from zhiling_tui.sessions.owner import live_owner
from zhiling_tui.storage.layers import layers_of, orphaned_layers
from zhiling_tui.storage.projects import InUse, StoredProject, holding, stored_projects
from zhiling_tui.storage.usage import Meter, measure_project

# These fill again by themselves. Other build output, such as an installed environment, took work to make.
_PURE_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache")
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


@dataclass
class FreedSpace:
    """A report of a clean-up: the bytes freed, the sessions left as in use, and what failed."""

    freed: dict[Path, int] = field(default_factory=dict)  # bytes, by project or orphaned folder
    in_use: list[str] = field(default_factory=list)  # the ids of sessions that were left alone
    failures: list[str] = field(default_factory=list)


def clean() -> FreedSpace:
    cleaned = FreedSpace()
    for layers in orphaned_layers():
        try:
            size = Meter().measure([layers])
            remove_tree(layers)
            cleaned.freed[layers] = size
        except OSError as error:
            cleaned.failures.append(explain(error))
    before = {project: measure_project(project, Meter()).total for project in stored_projects()}
    # All scratch goes first: on a full disk that makes the room which the second step needs.
    for step, project in itertools.product((_free_scratch, _free_unused_contents), before):
        for session in project.session_folders():
            try:
                if (session / "changes").is_dir() and session.name not in cleaned.in_use:
                    step(project, session)
            except InUse:
                cleaned.in_use.append(session.name)
            except (UserError, OSError) as error:
                cleaned.failures.append(explain(error))
    for project, size in before.items():
        if (freed := size - measure_project(project, Meter()).total) > 0:
            cleaned.freed[project.path or project.state] = freed
    return cleaned


def _free_scratch(project: StoredProject, session: Path) -> None:
    files = project.files(session)
    with _holding_even_if_full([session]):
        waiting = files and project.exists and files.log.exists() and files.read_summary().state == "waiting"
        layers = layers_of(session)
        for entry in scratch_in(layers) if layers else ():
            if not (waiting and entry.name == "tmp"):  # its turn goes on, and may have left files there
                remove_tree(entry)


def _free_unused_contents(project: StoredProject, session: Path) -> None:
    if files := project.files(session):
        with holding([session]):
            changeset = Changeset(files.project, files.changes)
            if layers_of(session):
                outputs.drop(changeset, [row for row in changeset.outputs if Path(row).name in _PURE_CACHES])
            changeset.collect()


@contextlib.contextmanager
def _holding_even_if_full(sessions: list[Path]) -> Iterator[None]:
    """A full disk has no room for an owner file, so no worker can start there either."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(holding(sessions))
        except OSError as error:
            if error.errno not in _DISK_FULL:
                raise
            if busy := next((each for each in sessions if live_owner(each / "owner.json")), None):
                raise InUse(busy.name) from None
        yield


def forget(project: StoredProject) -> int:
    """Remove all that is stored for a project. Returns the bytes that it took."""
    size, sessions = measure_project(project, Meter()).total, project.session_folders()
    with _holding_even_if_full(sessions):
        for session in sessions:
            if project.exists and (session / "changes" / "journal.json").exists():
                raise UserError(
                    tr(
                        f"An apply was cut short in {project.path}. Open `zhiling` there once to put its "
                        "files in order, then try again.",
                        f"{project.path} 中有一次应用被中断。请先在那里运行 `zhiling` 恢复文件，再重试。",
                    )
                )
        for layers in filter(None, map(layers_of, sessions)):
            remove_tree(layers)
        remove_tree(project.state)
    return size
