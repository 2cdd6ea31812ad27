"""Handing a project's sessions to the folder that it has become."""

import os
from pathlib import Path

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import remove_tree, write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import project_state
from zhiling_tui.storage.projects import StoredProject, children, holding, links_below, record_path


def move_sessions(old: StoredProject, project: Path) -> None:
    """Beside any that it has. If this is cut short, running it again finishes it.

    Trust and allowed commands were given to the old folder, and never move.
    """
    state = project_state(project)
    logs = [entry for entry in children(old.state / "sessions") if entry.suffix == ".jsonl"]
    if twin := next((log for log in logs if (state / "sessions" / log.name).exists()), None):
        raise UserError(
            tr(
                f"Both folders have a session {twin.stem}, so nothing was moved. Delete one first.",
                f"两个文件夹都有会话 {twin.stem}，因此没有迁移。请先删除其中一个。",
            )
        )
    sessions = old.session_folders()
    with holding(sessions), holding([state / "sessions" / session.name for session in sessions]):
        record_path(project)
        for link in list(links_below(old.state)):
            _point(link, _new_target(link.readlink(), old, project))
        # The link to an apply that was cut short is how other sessions come to settle it.
        if (old.state / "last-writer").is_symlink() and not (state / "last-writer/journal.json").exists():
            (old.state / "last-writer").replace(state / "last-writer")
        # Logs last: a session appears only once all that belongs to it is there.
        for entry in sorted(children(old.state / "sessions"), key=lambda entry: entry in logs):
            _move_entry(entry, state / "sessions" / entry.name)
        for name in ("history.jsonl", "draft.txt"):
            _prepend(old.state / name, state / name)
        remove_tree(old.state / "sessions" if old.exists else old.state)


def _new_target(target: Path, old: StoredProject, project: Path) -> Path:
    """The state folder is told by its name, since the way to it may be spelled through other links."""
    if old.state.name in target.parts:
        return project_state(project).joinpath(*target.parts[target.parts.index(old.state.name) + 1 :])
    if old.path and target.is_relative_to(old.path) and not _already_moved(target, old.path, project):
        return project / target.relative_to(old.path)
    return target


def _already_moved(target: Path, old: Path, project: Path) -> bool:
    """After `mv a b; mkdir a; mv b a/b` the new path lies below the old one."""
    return project.is_relative_to(old) and target.is_relative_to(project) and os.path.lexists(target)


def _point(link: Path, target: Path) -> None:
    scratch = link.with_name(f"new-{os.urandom(6).hex()}")
    scratch.symlink_to(target)
    scratch.replace(link)


def _move_entry(source: Path, target: Path) -> None:
    """A session's folder is there already, with the owner file that holds it."""
    if target.is_dir():
        for entry in children(source):
            if entry.name != "owner.json":
                entry.rename(target / entry.name)
    else:
        source.rename(target)


def _prepend(source: Path, target: Path) -> None:
    if source.exists():
        later = target.read_bytes() if target.exists() else b""
        earlier = source.read_bytes()
        write_atomically(target, earlier.rstrip(b"\n") + b"\n" + later if later else earlier, mode=0o600)
        source.unlink()
