"""Which worker may write a session: the one that made its owner file.

`flock` is not used, since cluster file systems may lack it or keep it to one node. An owner on this host
counts while its process lives; one on another host, while it keeps touching the file.
"""

import contextlib
import os
import time
from functools import cache
from pathlib import Path

import msgspec

from zhiling_tui.sessions.events import DAMAGE

STALE_S = 60
_CLAIM_S = 10  # a claim that is still half made after this long was cut short


class Owner(msgspec.Struct):
    """The worker that holds a session: where it runs, and how to reach it."""

    host: str
    pid: int
    socket: str
    system: str = ""
    born: str | None = ""  # tells the process from a later one with its id

    @classmethod
    def this_process(cls, socket: Path) -> "Owner":
        return cls(os.uname().nodename, os.getpid(), str(socket), this_system(), birth(os.getpid()))

    @property
    def here(self) -> bool:
        return self.host == os.uname().nodename and self.system in ("", this_system())


@cache
def this_system() -> str:
    """Where process ids mean the same. Hosts and containers may share a name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:6]
        return f"{boot}{os.stat('/proc/self/ns/pid').st_ino % 0x10000:04x}"
    except OSError:
        return ""


def birth(pid: int) -> str | None:
    """When our process with this id began: None if there is none, and empty where there is no /proc."""
    try:
        os.kill(pid, 0)
        if not this_system():
            return ""
        fields = _status_fields(pid)
    except (OSError, OverflowError):
        return None
    return None if fields[0] == b"Z" else fields[19].decode()


def is_stopped(pid: int) -> bool:
    """Whether a signal such as SIGSTOP has paused the process. False where there is no /proc."""
    try:
        return _status_fields(pid)[0] == b"T"
    except OSError:
        return False


def _status_fields(pid: int) -> list[bytes]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def _older(path: Path, seconds: float) -> bool:
    """By this host's clock and by the file server's, which may differ."""
    touched = path.stat().st_mtime
    if time.time() - touched < seconds:
        return False
    os.utime(path.parent)
    return path.parent.stat().st_mtime - touched >= seconds


def _read(path: Path) -> Owner | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Owner)  # opening makes NFS ask the server
    except (FileNotFoundError, *DAMAGE):
        return None


def _lives(owner: Owner, path: Path) -> bool:
    if not owner.here:
        return not _older(path, STALE_S)
    return (born := birth(owner.pid)) is not None and owner.born in ("", born)


def live_owner(path: Path) -> Owner | None:
    with contextlib.suppress(OSError):
        if (owner := _read(path)) and _lives(owner, path):
            return owner
    return None


def _clear_if_stale(path: Path) -> None:
    """One process at a time, or the slower of two would remove the other's new file."""
    turn = path.with_name("takeover")
    with contextlib.suppress(FileExistsError, FileNotFoundError):
        if turn.exists() and _older(turn, _CLAIM_S):
            turn.rmdir()
        turn.mkdir()
        try:
            if not _lives(owner, path) if (owner := _read(path)) else _older(path, _CLAIM_S):
                path.unlink()
        finally:
            turn.rmdir()


_held: dict[Path, Owner] = {}


def claim(path: Path, owner: Owner) -> bool:
    if path.exists():
        _clear_if_stale(path)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        return False
    try:
        with open(descriptor, "wb") as file:
            file.write(msgspec.json.encode(owner))
    except OSError:
        path.unlink()
        raise
    _held[path] = owner
    return True


def confirm_ownership() -> None:
    """Call before a write. A worker that was frozen and replaced ends here, with nothing more written."""
    for path, owner in list(_held.items()):
        if _read(path) != owner and path in _held:
            remove_socket(Path(owner.socket).parent)
            os._exit(1)


def release(path: Path) -> None:
    if (owner := _held.pop(path, None)) and _read(path) == owner:
        path.unlink()


def remove_socket(folder: Path) -> None:
    with contextlib.suppress(OSError):
        if folder.lstat().st_uid == os.getuid():
            (folder / "socket").unlink(missing_ok=True)
            folder.rmdir()
