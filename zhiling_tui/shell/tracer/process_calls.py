"""The calls that reach other processes. A command may reach only its own."""

import errno
import os

from zhiling_tui.shell.tracer.mounts import Refused
from zhiling_tui.shell.tracer.thread import Thread


def reach_process(traced: set[int], thread: Thread) -> None:
    if (target := thread.int_argument(0)) not in traced and not _is_own_zombie(target, traced):
        raise _no_such_process(target)


def kill(traced: set[int], thread: Thread) -> None:
    """The command has a session of its own, so a group with one of its processes has no others."""
    target = thread.int_argument(0)
    if target > 0:
        reach_process(traced, thread)
    elif target < 0 and (target == -1 or not any(_group_of(each) == -target for each in traced)):
        raise _no_such_process(-target)


def trace(thread: Thread) -> None:
    raise Refused(errno.EPERM, "debugger")  # a process can have only one tracer


def _no_such_process(target: int) -> OSError:
    if _group_of(target) is None:
        return OSError(errno.ESRCH, "")
    return Refused(errno.ESRCH, "signal", b"%d" % target)


def _group_of(process: int) -> int | None:
    try:
        return os.getpgid(process)
    except OSError:
        return None


def _is_own_zombie(process: int, traced: set[int]) -> bool:
    """It is no longer traced, but its parent may signal it until it has waited for it."""
    try:
        with open(f"/proc/{process}/stat", "rb") as file:
            state, parent = file.read().rpartition(b")")[2].split()[:2]
    except (OSError, ValueError):
        return False
    return state == b"Z" and int(parent) in traced
