"""The `overlay` backend's side of the launcher: namespaces, and the mounts that make the view."""

import os
import sys

from zhiling_tui.shell.launcher.command import start, wait
from zhiling_tui.shell.launcher.inbox import Inbox
from zhiling_tui.shell.launcher.libc import (
    DIE_WITH_PARENT,
    DROP_BOUND,
    NEW_IPC,
    NEW_MOUNTS,
    NEW_NETWORK,
    NEW_PIDS,
    NEW_USER,
    NO_NEW_PRIVILEGES,
    SECURE_BITS,
    SIGKILL,
    call,
    prctl,
)
from zhiling_tui.shell.tracer.mounts import Mount

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_READ_ONLY, _NO_SETUID, _NO_DEVICES, _NO_EXECUTION, _RECURSIVE, _PRIVATE = 1, 2, 4, 8, 0x4000, 0x40000
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442  # the same on every architecture
_HERE, _WHOLE_TREE, _CLONE, _FROM_DESCRIPTOR, _FOLLOW_TARGET = -100, 0x8000, 1, 4, 0x10


def mount(kind: str, target: str, options: str = "", flags: int = _NO_SETUID | _NO_DEVICES) -> None:
    call("mount", kind, target, kind, flags, options, doing=f"mount {kind}")


def detach(path: str) -> int:
    """A copy of the mounts at `path`, which stays as it is whatever then happens to the original."""
    return call("syscall", _OPEN_TREE, _HERE, path, _CLONE | _WHOLE_TREE | os.O_CLOEXEC, doing="open_tree")


def attach(tree: int, target: str, *, folder: bool = True) -> None:
    if not os.path.exists(target):  # under a private /tmp or /dev
        os.makedirs(target if folder else os.path.dirname(target), exist_ok=True)
        if not folder:
            os.close(os.open(target, os.O_CREAT))
    call(
        "syscall", _MOVE_MOUNT, tree, "", _HERE, target, _FROM_DESCRIPTOR | _FOLLOW_TARGET, doing="move_mount"
    )
    os.close(tree)


def make_read_only(path: str) -> None:
    attributes = _READ_ONLY.to_bytes(8, sys.byteorder) + bytes(24)
    call("syscall", _MOUNT_SETATTR, _HERE, path, _WHOLE_TREE, attributes, 32, doing="mount_setattr")


def overlay(lowers: list[str], upper: str, scratch: str) -> int:
    """Layers are named by descriptor, since a path may hold the commas and colons that part the options."""
    work, merged = f"{scratch}/work", f"{scratch}/merged"
    os.makedirs(work)
    os.mkdir(merged)
    descriptors = [os.open(path, os.O_PATH) for path in (upper, work, *lowers)]
    upper, work, *lowers = (f"/proc/self/fd/{descriptor}" for descriptor in descriptors)
    # Without `volatile`, each command would end by flushing the whole file system.
    mount(
        "overlay", merged, f"lowerdir={':'.join(lowers)},upperdir={upper},workdir={work},userxattr,volatile"
    )
    for descriptor in descriptors:
        os.close(descriptor)
    return detach(merged)


def offer_namespaces(control: int) -> int:
    """Make the user and network namespaces that a session's commands share, for the worker to open."""
    import fcntl

    user, group = os.getuid(), os.getgid()
    call("unshare", NEW_USER | NEW_NETWORK, doing="user namespaces")
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    set_flags, up_and_running = 0x8914, 0x41
    request = b"lo".ljust(16, b"\0") + up_and_running.to_bytes(2, sys.byteorder) + bytes(22)
    fcntl.ioctl(call("socket", 2, 2, 0), set_flags, request)
    os.write(control, b"\0")
    os.read(control, 1)  # until the worker has opened them
    return 0


def build_view(view: "dict[str, Any]") -> None:
    call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None, doing="private mounts")
    scratch, project = view["scratch"], view["project"]
    merged = overlay([*view["lowers"], project], view["upper"], f"{scratch}/project")
    layered = []
    for number, (path, upper) in enumerate([*view["caches"], *view["git"]]):
        try:  # noqa: SIM105
            layered.append((overlay([path], upper, f"{scratch}/{number}"), path))
        except OSError:
            pass  # it stays read-only
    private = [(detach(source), target) for source, target in view["private"]]
    writable = [(detach(path), path) for path in view["writable"]]
    make_read_only("/")
    kept = [(detach(path), path, os.path.isdir(path)) for path in view["kept"]]
    shown = [(detach(source), path, os.path.isdir(source)) for source, path in view["shown"]]
    frozen = [(detach(path), path, os.path.isdir(path)) for path in view["frozen"]]

    mount("tmpfs", "/dev", "mode=755", _NO_SETUID)
    os.mkdir("/dev/pts")
    mount("devpts", "/dev/pts", "newinstance,ptmxmode=666", _NO_SETUID)
    os.mkdir("/dev/shm")
    mount("tmpfs", "/dev/shm")
    os.symlink("pts/ptmx", "/dev/ptmx")
    for name, target in (("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")):
        os.symlink(f"/proc/self/fd{target}", f"/dev/{name}")
    if os.path.isdir("/run"):
        mount("tmpfs", "/run", "mode=755")
    for tree, path in private:
        attach(tree, path)
    for tree, path, is_folder in kept:
        attach(tree, path, folder=is_folder)
    folders = [(tree, path, True) for tree, path in [(merged, project), *writable, *layered]]
    # The outermost first. At one path, a scratch layer covers the frozen folder.
    for tree, path, is_folder in sorted(frozen + folders, key=lambda each: len(each[1])):
        attach(tree, path, folder=is_folder)
    for path in view["hidden"]:
        if os.path.isdir(path):
            mount("tmpfs", path, "mode=700", 0)
            for tree, place, is_folder in shown:
                if os.path.dirname(place) == path:
                    attach(tree, place, folder=is_folder)
            make_read_only(path)
        elif os.path.exists(path):
            attach(detach("/dev/null"), path)
    mount("proc", "/proc", "", _NO_SETUID | _NO_DEVICES | _NO_EXECUTION)
    for path in ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"):
        if os.path.exists(path):  # root may write these with no capability at all
            attach(detach(path), path)
            make_read_only(path)


def drop_capabilities() -> None:
    prctl(SECURE_BITS, 0b11)  # root, too, gains none when it starts a program
    with open("/proc/sys/kernel/cap_last_cap") as last:
        for capability in range(int(last.read()) + 1):
            prctl(DROP_BOUND, capability)
    prctl(NO_NEW_PRIVILEGES, 1)
    call("capset", (0x20080522).to_bytes(4, sys.byteorder) + bytes(4), bytes(24))


def run_on_overlay(orders: "dict[str, Any]", control: int) -> int:
    for namespace in orders["view"]["namespaces"]:
        call("setns", namespace, 0)
        os.close(namespace)
    call("unshare", NEW_MOUNTS | NEW_PIDS | NEW_IPC)
    if first := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(first, 0)[1]) & 0xFF
    # This is process 1 now. When it ends, the kernel ends all the others.
    prctl(DIE_WITH_PARENT, SIGKILL)
    build_view(orders["view"])
    project = os.fsencode(orders["view"]["project"])
    inbox = Inbox(orders["view"]["inbox"], Mount(project, project, writable=True))
    status = wait(start(orders, control, drop_capabilities), control, inbox)
    return 128 + SIGKILL if status is None else status
