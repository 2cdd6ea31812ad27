"""Setting a traced command up from the worker's orders, and reporting on it afterwards."""

import ctypes
import marshal
import os
import struct
import sys

from zhiling_tui.shell.launcher.command import start
from zhiling_tui.shell.launcher.inbox import Inbox
from zhiling_tui.shell.launcher.libc import NO_NEW_PRIVILEGES, SIGKILL, SUBREAPER, call, libc, prctl
from zhiling_tui.shell.tracer.devices import DevicesMount
from zhiling_tui.shell.tracer.handlers import file_handlers, process_handlers, socket_handlers
from zhiling_tui.shell.tracer.landlock import KNOWS_MOVES, landlock_version, restrict_writes
from zhiling_tui.shell.tracer.layered import CacheMount, LayeredMount
from zhiling_tui.shell.tracer.listeners import Listeners
from zhiling_tui.shell.tracer.loop import Tracer
from zhiling_tui.shell.tracer.mounts import Mount
from zhiling_tui.shell.tracer.seccomp import install_filter
from zhiling_tui.shell.tracer.socket_calls import Sockets
from zhiling_tui.shell.tracer.view import View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CAPABILITY_VERSION = 0x20080522
# CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER and CAP_FSETID: root in a container often works on others' files.
_FILE_CAPABILITIES = 0b11011
_DEEPEST_CALLS = 20_000  # a path is resolved by recursion, and may have 2,048 parts


def run_traced(orders: "dict[str, Any]", control: int) -> int:
    layout = _encoded(orders["view"])
    scratch = layout["scratch"]
    sys.setrecursionlimit(_DEEPEST_CALLS)
    traced: set[int] = set()
    refusals: dict[str, bytes] = {}
    mounts = _mounts(layout)
    inbox = Inbox(
        layout["inbox"], next(mount for mount in reversed(mounts) if mount.path == layout["project"])
    )
    view = View(mounts, _aliases(layout), traced)
    listeners = Listeners(traced, scratch)
    handlers = file_handlers(view, refusals) | process_handlers(traced)
    sockets = Sockets(view, listeners, layout["shared_memory"], layout["services"], layout["network"])
    handlers |= socket_handlers(sockets)

    def forget() -> None:
        view.forget()
        listeners.forget()

    tracer = Tracer(handlers, traced, refusals, forget)
    _give_up_privileges()
    writable = [scratch, *layout["writable"], *(host for host, _ in layout["private"])]
    writable += [upper for _, upper in layout["caches"]]
    if (
        landlock := landlock_version()
    ) >= KNOWS_MOVES:  # then it can stand beneath the tracer's own calls too
        restrict_writes(landlock, writable)
    seized, go_on = os.pipe()

    def confine() -> None:
        os.close(go_on)
        if not os.read(seized, 1):
            os._exit(126)
        if 0 < landlock < KNOWS_MOVES:
            restrict_writes(landlock, writable)
        install_filter(list(handlers))

    command = start(orders, control, confine)
    tracer.seize(command)
    os.write(go_on, b"\0")
    os.umask(0)  # what the tracer makes for a thread gets that thread's own
    status = tracer.run(command, control, inbox)
    for mount in mounts:
        mount.finish()
    with open(
        scratch + b"/report", "wb"
    ) as report:  # without it, the worker takes the upper layer for broken
        marshal.dump(refusals, report)
    return 128 + SIGKILL if status is None else status


def _mounts(layout: "dict[str, Any]") -> list[Mount]:
    """Of two at one path, the later counts."""
    empty = layout["scratch"] + b"/empty"
    os.mkdir(empty)
    return [
        DevicesMount(layout["devices"], empty),
        *(Mount(path, host, writable=True) for host, path in layout["private"]),
        *(Mount(path, path, writable=False) for path in layout["kept"]),
        *(Mount(path, path, writable=True) for path in layout["devices"]),
        *(CacheMount(path, upper, layout["scratch"]) for path, upper in layout["caches"]),
        LayeredMount(layout["project"], layout["upper"], layout["lowers"], layout["scratch"]),
        *(Mount(path, path, writable=True) for path in layout["writable"]),
        *(Mount(path, path, writable=False) for path in layout["frozen"]),
        *(LayeredMount(path, upper, [], layout["scratch"]) for path, upper in layout["git"]),
        *(Mount(path, empty if os.path.isdir(path) else b"/dev/null", False) for path in layout["hidden"]),
        *(Mount(path, host, writable=False) for host, path in layout["shown"]),
    ]


def _aliases(layout: "dict[str, Any]") -> dict[bytes, bytes]:
    layers = dict.fromkeys([layout["upper"], *layout["lowers"]], layout["project"])
    return (
        layers | dict(layout["private"]) | {upper: path for path, upper in layout["caches"] + layout["git"]}
    )


def _give_up_privileges() -> None:
    prctl(SUBREAPER, 1)
    prctl(NO_NEW_PRIVILEGES, 1)  # so no program regains what is dropped here
    header, sets = struct.pack("Ii", _CAPABILITY_VERSION, 0), ctypes.create_string_buffer(24)
    libc.capget(header, sets)
    kept = struct.unpack_from("III", sets)[1] & _FILE_CAPABILITIES
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def _encoded(value: "Any") -> "Any":
    if isinstance(value, dict):
        return {key: _encoded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_encoded(each) for each in value]
    return os.fsencode(value) if isinstance(value, str) else value
