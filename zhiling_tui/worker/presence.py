"""How others find a worker: its owner file and its socket, kept fresh while it lives."""

import contextlib
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from zhiling_tui.base.files import naming
from zhiling_tui.base.paths import private_folder
from zhiling_tui.sessions import owner as ownership
from zhiling_tui.sessions.store import SessionFiles, recent_folder

_HEARTBEAT_S = 5
_LONGEST_SOCKET_FOLDER = 55  # a socket's whole path may have about 100 bytes


@contextlib.contextmanager
def owning(files: SessionFiles) -> Iterator[Path | None]:
    """Yields the socket to listen on, or None if another worker has the session."""
    # Not under XDG_RUNTIME_DIR, which is removed at logout, nor in a home that may be on NFS.
    temporary = tempfile.gettempdir()
    usable = temporary.isascii() and len(temporary) < _LONGEST_SOCKET_FOLDER
    folder = Path(temporary if usable else "/tmp", f"{_prefix()}{os.getpid()}-{os.urandom(4).hex()}")
    private_folder(files.folder)
    with naming(files.folder):
        claimed = ownership.claim(files.owner_file, ownership.Owner.this_process(folder / "socket"))
    if not claimed:
        yield None
        return
    try:
        folder.mkdir(0o700)
        threading.Thread(target=_keep_beating, args=(files, folder), daemon=True).start()
        yield folder / "socket"
    finally:
        ownership.remove_socket(folder)
        ownership.release(files.owner_file)


def _prefix() -> str:
    return f"zhiling-{ownership.this_system()}-"


def _keep_beating(files: SessionFiles, folder: Path) -> None:
    """In a thread, so that a busy worker is not taken for a dead one."""
    _beat(files)
    with contextlib.suppress(OSError):
        _sweep(files.project, folder.parent)
    while True:
        time.sleep(_HEARTBEAT_S)
        _beat(files)
        with contextlib.suppress(OSError):
            os.utime(folder / "socket")  # or a cleaner of /tmp would take it for old


def _beat(files: SessionFiles) -> None:
    with contextlib.suppress(OSError):
        ownership.confirm_ownership()
        os.utime(files.owner_file)
        (private_folder(recent_folder(files.project)) / files.id).touch(0o600)


def _sweep(project: Path, temporary: Path) -> None:
    """Remove what earlier workers left, killed ones too."""
    for folder in temporary.glob(f"{_prefix()}*"):
        if (pid := folder.name.split("-")[2]).isdecimal() and ownership.birth(int(pid)) is None:
            ownership.remove_socket(folder)
    for mark in recent_folder(project).iterdir():
        if time.time() - mark.stat().st_mtime > ownership.STALE_S:
            mark.unlink()
