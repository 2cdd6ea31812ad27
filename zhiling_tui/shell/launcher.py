"""The process between the worker and a command. It runs by itself, on the standard library alone.

Its first argument is a socket to the worker, on which its orders arrive. It answers with nothing, or with why
it could not set the command up. When that socket closes, because the worker says so or has died, every
descendant of the command is ended. Imports are few: they are most of what a command costs to start.
"""

import ctypes
import marshal
import os
import select
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

NEW_MOUNTS, NEW_IPC, NEW_USER, NEW_PIDS, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
_READ_ONLY, _NO_SETUID, _NO_DEVICES, _NO_EXECUTION, _RECURSIVE, _PRIVATE = 1, 2, 4, 8, 0x4000, 0x40000
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442  # the same on every architecture
_HERE, _WHOLE_TREE, _CLONE, _FROM_DESCRIPTOR, _FOLLOW_TARGET = -100, 0x8000, 1, 4, 0x10
_DIE_WITH_PARENT, _DROP_BOUND, _SECURE_BITS, _SUBREAPER, _NO_NEW_PRIVILEGES = 1, 24, 28, 36, 38
_KILL, _PIPE, _FILE_TOO_BIG, _TERMINATE = 9, 13, 25, 15
_GRACE_S = 0.05
_LINUX = sys.platform == "linux"

libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: "int | str | bytes | None", doing: str = "") -> int:
    encoded = (os.fsencode(each) if isinstance(each, str) else each for each in arguments)
    result: int = getattr(libc, name)(
        *(ctypes.c_long(each) if isinstance(each, int) else each for each in encoded)
    )
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{doing or name}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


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


def make_namespaces() -> None:
    """The user and network namespaces that all of a session's commands share."""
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


def build_view(view: "dict[str, Any]") -> None:
    call("mount", None, "/", None, _RECURSIVE | _PRIVATE, None, doing="private mounts")
    scratch, project = view["scratch"], view["project"]
    merged = overlay([*view["lowers"], project], view["upper"], f"{scratch}/project")
    caches = []
    for number, (path, upper) in enumerate(view["caches"]):
        try:  # noqa: SIM105
            caches.append((overlay([path], upper, f"{scratch}/{number}"), path))
        except OSError:
            pass  # it stays read-only
    private = [(detach(source), target) for source, target in view["private"]]
    writable = [(detach(path), path) for path in view["writable"]]
    make_read_only("/")
    kept = [(detach(path), path, os.path.isdir(path)) for path in view["kept"]]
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
    for tree, path in [*caches, (merged, project), *writable]:
        attach(tree, path)
    for tree, path, is_folder in frozen:
        attach(tree, path, folder=is_folder)
    for path in view["hidden"]:
        if os.path.isdir(path):
            mount("tmpfs", path, "mode=700", _READ_ONLY)
        elif os.path.exists(path):
            attach(detach("/dev/null"), path)
    mount("proc", "/proc", "", _NO_SETUID | _NO_DEVICES | _NO_EXECUTION)
    for path in ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"):
        if os.path.exists(path):  # root may write these with no capability at all
            attach(detach(path), path)
            make_read_only(path)


def drop_capabilities() -> None:
    prctl(_SECURE_BITS, 0b11)  # root, too, gains none when it starts a program
    with open("/proc/sys/kernel/cap_last_cap") as last:
        for capability in range(int(last.read()) + 1):
            prctl(_DROP_BOUND, capability)
    prctl(_NO_NEW_PRIVILEGES, 1)
    call("capset", (0x20080522).to_bytes(4, sys.byteorder) + bytes(4), bytes(24))


def start(orders: "dict[str, Any]", control: int) -> int:
    if command := os.fork():
        return command
    try:
        os.setsid()
        os.chdir(orders["folder"])
        if orders["view"]:
            drop_capabilities()
        for ignored_by_python in (_PIPE, _FILE_TOO_BIG):
            libc.signal(ignored_by_python, None)
        os.execve(orders["program"][0], orders["program"], orders["environment"])
    except OSError as error:
        fail(control, error)


def fail(control: int, error: OSError) -> "NoReturn":
    os.write(control, (error.strerror or str(error)).encode(errors="replace"))
    os._exit(126)


def wait(child: int, control: int) -> int | None:
    """The child's exit status, or None once the worker hangs up. Orphans are reaped meanwhile."""
    try:
        watched, every = [control, os.pidfd_open(child)], 1.0
    except (AttributeError, OSError):
        watched, every = [control], 0.01
    while True:
        hung_up = control in select.select(watched, [], [], every)[0]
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
    signal_group(command, _KILL)
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for child in children():
                    os.kill(child, _KILL)
                os.waitpid(-1, 0)
    except (ChildProcessError, PermissionError):
        return


def run_outside(orders: "dict[str, Any]", control: int) -> int:
    if _LINUX:
        prctl(_SUBREAPER, 1)
    command = start(orders, control)
    if (status := wait(command, control)) is None:
        signal_group(command, _TERMINATE)  # so that git, say, removes its lock
        select.select([], [], [], _GRACE_S)
        end_descendants(command)
    return 128 + _KILL if status is None else status


def run_inside(orders: "dict[str, Any]", control: int) -> int:
    for namespace in orders["view"]["namespaces"]:
        call("setns", namespace, 0)
        os.close(namespace)
    call("unshare", NEW_MOUNTS | NEW_PIDS | NEW_IPC)
    if first := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(first, 0)[1]) & 0xFF
    # This is process 1 now. When it ends, the kernel ends all the others.
    prctl(_DIE_WITH_PARENT, _KILL)
    build_view(orders["view"])
    status = wait(start(orders, control), control)
    return 128 + _KILL if status is None else status


def main() -> None:
    control = int(sys.argv[1])
    os.set_inheritable(control, False)
    with open(control, "rb", closefd=False) as stream:
        orders = marshal.load(stream)
    try:
        if orders is None:
            make_namespaces()
            os.write(control, b"\0")
            os.read(control, 1)  # until the worker has opened them
            os._exit(0)
        os._exit((run_inside if orders["view"] else run_outside)(orders, control))
    except OSError as error:
        fail(control, error)
