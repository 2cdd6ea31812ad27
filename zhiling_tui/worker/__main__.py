"""`python -m zhiling_tui.worker PROJECT ID`. Prints nothing but the `Done` that ends its start-up."""

import asyncio
import contextlib
import fcntl
import gc
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import msgspec

from zhiling_tui.base.errors import UsageError, explain
from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.language import choose_language
from zhiling_tui.base.paths import private_folder
from zhiling_tui.base.text import storable
from zhiling_tui.sessions.events import encode
from zhiling_tui.sessions.store import Owner, SessionFiles
from zhiling_tui.worker.protocol import Done
from zhiling_tui.worker.server import Worker, open_session

_LONGEST_SOCKET_FOLDER = 70  # a socket's whole path may have about 100 bytes


def _report(done: Done) -> None:
    with contextlib.suppress(OSError):
        os.write(1, encode(done))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _take_lock(files: SessionFiles) -> bool:
    """The lock is held until this process ends, however it ends."""
    lock = os.open(private_folder(files.folder) / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return os.fstat(lock).st_nlink > 0


def _new_socket(files: SessionFiles) -> Path:
    """Not under XDG_RUNTIME_DIR, which is removed at logout, nor in a home that may be on NFS."""
    with contextlib.suppress(OSError, msgspec.DecodeError):
        stale = Path(msgspec.json.decode(files.owner_file.read_bytes(), type=Owner).socket)
        stale.unlink()
        stale.parent.rmdir()
    temporary = tempfile.gettempdir()
    usable = temporary.isascii() and len(temporary) < _LONGEST_SOCKET_FOLDER
    return Path(tempfile.mkdtemp(prefix="zhiling-", dir=temporary if usable else "/tmp")) / "socket"


async def _work(files: SessionFiles) -> None:
    agent = await open_session(files)
    worker = Worker(agent)
    socket = _new_socket(files)
    try:
        await worker.listen(socket)
        owner = Owner(os.uname().nodename, os.getpid(), str(socket))
        write_atomically(files.owner_file, msgspec.json.encode(owner), mode=0o600, durable=False)
        _report(Done())
        gc.freeze()
        await worker.run_until_unneeded()
    finally:
        files.owner_file.unlink(missing_ok=True)
        shutil.rmtree(socket.parent, ignore_errors=True)
        if not files.log.exists():
            files.delete()


def main() -> None:
    signal.signal(signal.SIGHUP, lambda *_: None)
    choose_language()
    files = SessionFiles(Path(sys.argv[1]), sys.argv[2])
    try:
        if _take_lock(files):
            # Not asyncio.run, which would cancel a turn that is to stay parked in the log.
            asyncio.new_event_loop().run_until_complete(_work(files))
        else:
            _report(Done())
    except Exception as error:
        _report(Done(storable(explain(error)), 2 if isinstance(error, UsageError) else 1))
    os._exit(0)


main()
