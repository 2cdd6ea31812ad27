"""Sharing one model server between sessions.

Each host and model has a folder with three locks, which the system frees when their holder dies:
`leases` is shared by all who use the server, which stops only while it holds that lock alone;
`running` is held by the server for its whole life; `starting` admits one acquirer at a time.
"""

import asyncio
import fcntl
import hashlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO
from weakref import WeakSet

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder, state_home
from zhiling_tui.base.text import one_line
from zhiling_tui.providers.local.catalog import require_extra
from zhiling_tui.providers.local.environment import SERVING, inherited

_POLL_SECONDS = 0.05
_leases: WeakSet[BinaryIO] = WeakSet()
_started: dict[Path, subprocess.Popen[bytes]] = {}


@dataclass(frozen=True)
class Lease:
    """A session's claim on a local model server, which keeps it running."""

    base_url: str
    key: str = field(repr=False)
    context: int
    _lock: BinaryIO

    def release(self) -> None:
        self._lock.close()


async def acquire(gguf: Path, *, context: int, template: Path | None) -> Lease:
    """Start the model's server, or join it. A running server keeps its context size; see `Lease.context`."""
    folder, gguf, template = await asyncio.to_thread(_prepare, gguf, template)
    arguments = [str(gguf), str(context), str(template or "")]
    _leases.add(lease := open_lock(folder / "leases"))
    try:
        await _wait_for_lock(lease, fcntl.LOCK_SH)
        with open_lock(folder / "starting") as starting:
            await _wait_for_lock(starting, fcntl.LOCK_EX)
            address = await _reach(folder, gguf, arguments)
        state = json.loads(address)
        return Lease(state["base_url"], state["key"], state["context"], lease)
    except BaseException:
        lease.close()
        raise


def stop_unshared() -> None:
    """Give up our leases, and stop at once the servers that we started and nobody else uses."""
    for lease in list(_leases):
        lease.close()
    for folder, process in _started.items():
        with open_lock(folder / "leases") as leases:
            if try_lock(leases, fcntl.LOCK_EX) and process.returncode is None:
                (folder / "address.json").unlink(missing_ok=True)
                process.kill()
                process.wait()


def open_lock(path: Path) -> BinaryIO:
    return path.open("a+b")  # NFS wants read access for a shared lock and write access for a sole one.


def try_lock(file: BinaryIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _wait_for_lock(file: BinaryIO, kind: int) -> None:
    while not try_lock(file, kind):  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)


def _prepare(gguf: Path, template: Path | None) -> tuple[Path, Path, Path | None]:
    require_extra()
    if template is None and gguf.with_suffix(".jinja").is_file():
        template = gguf.with_suffix(".jinja")
    try:
        model = (socket.gethostname(), gguf.resolve(), gguf.stat().st_mtime_ns)
        identity = ascii((model, template and template.read_bytes()))
    except OSError as error:
        raise _failure(gguf, f"{error.filename}: {error.strerror}") from error
    folder = private_folder(state_home() / "models" / hashlib.sha256(identity.encode()).hexdigest()[:16])
    return folder, gguf.absolute(), template and template.absolute()


async def _reach(folder: Path, gguf: Path, arguments: list[str]) -> bytes:
    address = folder / "address.json"
    started: subprocess.Popen[bytes] | None = None
    while True:
        if started is None:
            with open_lock(folder / "running") as running:
                if try_lock(running, fcntl.LOCK_EX):
                    address.unlink(missing_ok=True)
                    started = _start(folder, running, arguments)
        elif started.returncode is not None:
            raise _failure(gguf, await asyncio.to_thread(_reason, folder / "log", started.returncode))
        if address.exists():
            return address.read_bytes()
        await asyncio.sleep(_POLL_SECONDS)


def _start(folder: Path, running: BinaryIO, arguments: list[str]) -> subprocess.Popen[bytes]:
    with (folder / "log").open("wb") as log:
        process = _started[folder] = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.server_process", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            # Threads that spin while they wait slow everyone down on a shared machine.
            env={"OMP_WAIT_POLICY": "passive"} | inherited(SERVING),
            pass_fds=[running.fileno()],
            start_new_session=os.getsid(0) == os.getpid(),  # detached only if its worker is
        )
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def _reason(log: Path, status: int) -> str:
    """llama.cpp's first error is the cause; the later ones only repeat that loading failed."""
    text = log.read_text(encoding="utf-8", errors="replace").strip()
    if error := re.search(r"^[\d. ]*E (?:srv +)?(?:\w+: )?(.*\w.*)", text, re.MULTILINE):
        return tr("chat template ", "对话模板 ") + error[1] if "chat template" in text else error[1]
    if status == -signal.SIGKILL:
        return tr("it was killed, probably for lack of memory", "进程被终止，可能是内存不足")
    last_line = text.rpartition("\n")[2]
    return f"{signal.strsignal(-status)} {last_line}" if status < 0 else last_line


def _failure(gguf: Path, reason: str) -> UserError:
    name, reason = one_line(gguf.name), one_line(reason, 300).rstrip(".")
    return UserError(
        tr(
            f"Cannot load {name}: {reason}. Mend that or choose another model.",
            f"无法加载 {name}：{reason}。请解决后重试，或换一个模型。",
        )
    )
