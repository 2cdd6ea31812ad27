"""Starting the command, waiting for it, and ending all that it leaves behind."""

import os
import select
import sys

from zhiling_tui.shell.launcher.libc import (
    SIGHUP,
    SIGINT,
    SIGKILL,
    SIGPIPE,
    SIGQUIT,
    SIGTERM,
    SIGXFSZ,
    SUBREAPER,
    call,
    libc,
    prctl,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from zhiling_tui.shell.launcher.inbox import Inbox

_GRACE_S = 0.05
_TAKE_TERMINAL = 0x540E  # TIOCSCTTY
_LINUX = sys.platform == "linux"


def start(orders: "dict[str, Any]", control: int, confine: "Callable[[], None] | None" = None) -> int:
    """Returns the command's pid. `confine` runs in its process, just before the program does."""
    if command := os.fork():
        return command
    try:
        os.setsid()
        if orders["streams"]:
            take_streams(*orders["streams"])
        os.chdir(orders["folder"])
        if confine:
            confine()
        for ignored_by_python in (SIGPIPE, SIGXFSZ):
            libc.signal(ignored_by_python, None)
        os.execve(orders["program"][0], orders["program"], orders["environment"])
    except OSError as error:
        fail(control, error)


def take_streams(input: int, output: int, errors: int, terminal: int = -1) -> None:
    """The user's own, for `zhiling exec`. With a controlling terminal, Ctrl-C and job control work."""
    if terminal >= 0:  # a hook has none
        call("ioctl", terminal, _TAKE_TERMINAL, 0, doing="terminal")
    for standard, stream in enumerate((input, output, errors)):
        os.dup2(stream, standard)
    for stream in {input, output, errors, terminal} - {-1}:
        os.close(stream)
    # A worker that was started in the background, or by nohup, ignores these.
    for signal in (SIGHUP, SIGINT, SIGQUIT):
        libc.signal(signal, None)


def fail(control: int, error: OSError) -> "NoReturn":
    os.write(control, (error.strerror or str(error)).encode(errors="replace"))
    os._exit(126)


def wait(child: int, control: int, inbox: "Inbox | None" = None) -> int | None:
    """The child's exit status, or None once the worker hangs up. Orphans are reaped meanwhile."""
    try:
        watched, every = [control, os.pidfd_open(child)], 1.0
    except (AttributeError, OSError):
        watched, every = [control], 0.01
    watched += [inbox.descriptor] if inbox else []
    while True:
        ready = select.select(watched, [], [], every)[0]
        hung_up = control in ready or (inbox and inbox.descriptor in ready and not inbox.serve())
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                status = os.waitstatus_to_exitcode(ended[1])
                return status if status >= 0 else 128 - status
        if hung_up:
            return None


def signal_group(group: int, signal: int) -> None:
    try:  # noqa: SIM105
        os.killpg(group, signal)
    except OSError:
        pass


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if _LINUX else ()):
        try:
            with open(f"/proc/{name}/stat", "rb") as status:
                if int(status.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def end_descendants(command: int) -> None:
    """Orphans come to this process, even those that left the group. So each round finds the next."""
    signal_group(command, SIGKILL)
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for child in children():
                    os.kill(child, SIGKILL)
                os.waitpid(-1, 0)
    except (ChildProcessError, PermissionError):
        return


def run_outside(orders: "dict[str, Any]", control: int) -> int:
    if _LINUX:
        prctl(SUBREAPER, 1)
    command = start(orders, control)
    if (status := wait(command, control)) is None:
        signal_group(command, SIGTERM)  # so that git, say, removes its lock
        select.select([], [], [], _GRACE_S)
        end_descendants(command)
    os.write(control, b"\0%d" % command)  # a scheduler knows a job's origin by this
    return 128 + SIGKILL if status is None else status
