"""The projects that the state folder knows, and taking hold of their sessions."""

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.files import naming, write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder, project_state, state_home
from zhiling_tui.sessions import owner as ownership
from zhiling_tui.sessions.store import SessionFiles, Summary, list_sessions

_LONGEST_HEADER = 32 * 1024


class InUse(UserError):
    """Raised when a session cannot be changed because it is open."""

    def __init__(self, session: str) -> None:
        super().__init__(
            tr(
                f"Session {session} is open or still working. Close it or let it finish, then try again.",
                f"会话 {session} 已打开或仍在运行。请关闭它或等它结束后重试。",
            )
        )


@dataclass(frozen=True)
class StoredProject:
    """One project's folder in the state folder. `path` is unknown if no session recorded it."""

    state: Path
    path: Path | None

    @property
    def exists(self) -> bool:
        """Commands go by the real path, so a link that was left in the folder's place does not count."""
        return bool(self.path and os.path.isdir(self.path) and os.path.realpath(self.path) == str(self.path))

    def sessions(self) -> list[Summary]:
        """The main ones, newest first."""
        return [each for each in list_sessions(self.path) if each.parent is None] if self.path else []

    def session_folders(self) -> list[Path]:
        """Those of main sessions, made or not, and with or without a log."""
        ids = {entry.name.partition(".")[0].partition("-")[0] for entry in children(self.state / "sessions")}
        return [self.state / "sessions" / id for id in sorted(ids) if id]

    def files(self, folder: Path) -> SessionFiles | None:
        return SessionFiles(self.path, folder.name) if self.path else None


def children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def links_below(folder: Path) -> Iterator[Path]:
    """Zhiling's own links. Those inside the sandbox's layers are what commands made."""
    for parent, folders, files in os.walk(folder):
        yield from filter(Path.is_symlink, (Path(parent, name) for name in folders + files))
        folders[:] = [name for name in folders if not name.startswith("zhiling-layers-")]


def stored_projects() -> list[StoredProject]:
    states = filter(Path.is_dir, children(state_home() / "projects"))
    return [StoredProject(state, _path_of(state)) for state in states]


def find_project(name: str) -> StoredProject:
    """By the path that it has or had, or by the name of its state folder."""
    given = Path(os.path.abspath(os.path.expanduser(name)))
    for path in (given, Path(os.path.realpath(given.parent), given.name), Path(os.path.realpath(given))):
        if name and project_state(path).is_dir():
            return StoredProject(project_state(path), path)
    for project in stored_projects():
        if name in (project.state.name, str(project.state)):
            return project
    raise UserError(
        tr(
            f"Nothing is stored for {given}. `zhiling storage` lists the projects.",
            f"没有 {given} 的数据。可用 `zhiling storage` 查看各项目。",
        )
    )


def record_path(project: Path) -> None:
    """For sessions that were moved here: their logs still begin with the old path."""
    record = json.dumps({"version": 1, "project": str(project)}).encode()
    write_atomically(private_folder(project_state(project)) / "project.json", record, mode=0o600)


def _path_of(state: Path) -> Path | None:
    """A recorded path counts only if it gives this state folder's name."""
    for file in _records(state):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError), open(file, "rb") as opened:
            path = Path(json.loads(opened.readline(_LONGEST_HEADER))["project"])
            if project_state(path) == state:
                return path
    return None


def _records(state: Path) -> Iterator[str]:
    yield f"{state}/project.json"
    with contextlib.suppress(OSError), os.scandir(state / "sessions") as entries:
        yield from (entry.path for entry in entries if entry.name.endswith(".jsonl"))


@contextlib.contextmanager
def holding(sessions: list[Path]) -> Iterator[None]:
    """Own these sessions, by their folders, as a worker would. One that is started meanwhile waits."""
    held: list[Path] = []
    done = threading.Event()

    def keep_beating() -> None:
        while not done.wait(ownership.STALE_S / 6):
            for owner_file in held:
                with contextlib.suppress(OSError):
                    os.utime(owner_file)  # or another host would take long work for a dead owner

    threading.Thread(target=keep_beating, daemon=True).start()
    try:
        for session in sessions:
            owner_file = private_folder(session) / "owner.json"
            with naming(session):
                if not ownership.claim(owner_file, ownership.Owner.this_process(session / "socket")):
                    raise InUse(session.name)
            held.append(owner_file)
        yield
    finally:
        done.set()
        for owner_file in held:
            ownership.release(owner_file)
