"""The processes that a benchmark started, as /proc shows them."""

import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import struct
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Skipped

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_CHILD_SUBREAPER, _CLONE_NEWUSER, _CLONE_NEWNET, _SIOCSIFFLAGS = 36, 0x10000000, 0x40000000, 0x8914
_CLONE_NEWNS, _MNT_DETACH = 0x20000, 2


def adopt_orphans() -> None:
    """A detached worker then stays our descendant, so it is counted and ended with the rest."""
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _unshare(kind: int, need: str) -> None:
    user, group = os.getuid(), os.getgid()
    if _libc.unshare(_CLONE_NEWUSER | kind):
        raise Skipped(f"{need}, and there is none ({os.strerror(ctypes.get_errno())}).")
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        Path("/proc/self", name).write_text(text)


def leave_network() -> None:
    """From here on, this process and those that it starts have only a loopback of their own."""
    _unshare(_CLONE_NEWNET, "--peer needs a network namespace")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", 1))  # up


def keep_mounts_private() -> None:
    _unshare(_CLONE_NEWNS, "it needs a mount namespace")


@contextlib.contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    """After `keep_mounts_private`."""
    if _libc.mount(b"tmpfs", bytes(folder), b"tmpfs", 0, b"size=16m"):
        raise Skipped(f"no tmpfs can be mounted ({os.strerror(ctypes.get_errno())}).")
    try:
        yield
    finally:
        _libc.umount2(bytes(folder), _MNT_DETACH)


def _descendants() -> dict[int, list[bytes]]:
    """Each one's `stat`, from the field after its name."""
    stats = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            stats[int(pid)] = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()
    family = [os.getpid()]
    for parent in family:
        family += [pid for pid, stat in stats.items() if stat and int(stat[1]) == parent]
    return {pid: stats[pid] for pid in family[1:]}


def running(word: str) -> list[int]:
    """Those whose command line has the word, parents first."""
    found = []
    for pid in _descendants():
        with contextlib.suppress(OSError):
            found += [pid] * (word.encode() in Path(f"/proc/{pid}/cmdline").read_bytes())
    return found


def cpu_s() -> float:
    """User and system time, with that of children who have ended."""
    return sum(sum(map(int, stat[11:15])) for stat in _descendants().values()) / os.sysconf("SC_CLK_TCK")


def memory_mb(only: int | None = None) -> float:
    """Resident memory. A page that two processes share counts twice."""
    pages = sum(int(stat[21]) for pid, stat in _descendants().items() if only in (None, pid))
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def wait_until_calm() -> None:
    """Until they use less than a tenth of a core, for a minute at most."""
    for _ in range(120):
        before = cpu_s()
        time.sleep(0.5)
        if cpu_s() - before < 0.05:
            return


def end_all() -> None:
    while pids := _descendants():
        for pid in pids:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
