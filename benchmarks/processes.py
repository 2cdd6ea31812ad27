"""The processes that a benchmark started, as /proc shows them."""

import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import struct
import time
from pathlib import Path

from benchmarks.figures import Skipped

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_CHILD_SUBREAPER, _CLONE_NEWUSER, _CLONE_NEWNET, _SIOCSIFFLAGS = 36, 0x10000000, 0x40000000, 0x8914


def adopt_orphans() -> None:
    """A detached worker then stays our descendant, so it is counted and ended with the rest."""
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def leave_network() -> None:
    """From here on, this process and those that it starts have only a loopback of their own."""
    user, group = os.getuid(), os.getgid()
    if _libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
        cause = os.strerror(ctypes.get_errno())
        raise Skipped(
            f"peers run only in a network namespace, and there is none ({cause}). Leave out --peer."
        )
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", 1))  # up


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
