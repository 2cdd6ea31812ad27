"""The table of traced system calls: what handles each, and where its arguments are."""

from zhiling_tui.shell.tracer import file_calls, name_calls, process_calls, programs
from zhiling_tui.shell.tracer.arguments import LINK_ITSELF, PATH, PathArgument, at
from zhiling_tui.shell.tracer.listing import Listings
from zhiling_tui.shell.tracer.socket_calls import Sockets
from zhiling_tui.shell.tracer.view import View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from zhiling_tui.shell.tracer.rewrite import Verdict
    from zhiling_tui.shell.tracer.thread import Thread

    Handler = Callable[[Thread], Verdict]


def file_handlers(view: View, refusals: dict[str, bytes]) -> "dict[str, Handler]":
    def by(handle: "Callable[..., Verdict]", *details: object) -> "Handler":
        return lambda thread: handle(view, thread, *details)

    listings, second = Listings(), PathArgument(1)
    return {
        "open": by(file_calls.open_file, PATH),
        "openat": by(file_calls.open_file, at()),
        "creat": by(file_calls.create_file, PATH),
        "stat": by(file_calls.read_status, PATH),
        "lstat": by(file_calls.read_status, LINK_ITSELF),
        "newfstatat": by(file_calls.read_status, at(flags=3)),
        "statx": by(file_calls.read_extended_status, at(flags=2)),
        "access": by(file_calls.check_access, PATH),
        "faccessat": by(file_calls.check_access, at()),
        "faccessat2": by(file_calls.check_access, at(flags=3)),
        "readlink": by(file_calls.read_link, LINK_ITSELF),
        "readlinkat": by(file_calls.read_link, at(follow=False)),
        **dict.fromkeys(("chdir", "statfs", "getxattr", "listxattr"), by(file_calls.look, PATH)),
        **dict.fromkeys(("lgetxattr", "llistxattr"), by(file_calls.look, LINK_ITSELF)),
        "getcwd": by(file_calls.working_folder),
        "inotify_add_watch": by(file_calls.watch, second),
        "getdents": by(listings.read, True),
        "getdents64": by(listings.read, False),
        "execve": by(programs.execute, PATH, refusals),
        "execveat": by(programs.execute, at(flags=4), refusals),
        # Changing a file
        **dict.fromkeys(("truncate", "chmod", "chown", "utime", "utimes"), by(file_calls.change, PATH)),
        **dict.fromkeys(("setxattr", "removexattr"), by(file_calls.change, PATH)),
        **dict.fromkeys(("lchown", "lsetxattr", "lremovexattr"), by(file_calls.change, LINK_ITSELF)),
        **dict.fromkeys(("fchmodat", "futimesat"), by(file_calls.change, at())),
        **dict.fromkeys(("fchmodat2", "utimensat"), by(file_calls.change, at(flags=3))),
        "fchownat": by(file_calls.change, at(flags=4)),
        "fchmod": by(file_calls.change_open_file, "fchmodat"),
        "fchown": by(file_calls.change_open_file, "fchownat"),
        "fsetxattr": by(file_calls.change_open_file, "setxattr"),
        "fremovexattr": by(file_calls.change_open_file, "removexattr"),
        # Changing a folder
        "mkdir": by(name_calls.make_folder, PATH),
        "mkdirat": by(name_calls.make_folder, at()),
        "mknod": by(name_calls.make_node, PATH),
        "mknodat": by(name_calls.make_node, at()),
        "symlink": by(name_calls.make_symlink, second),
        "symlinkat": by(name_calls.make_symlink, PathArgument(2, folder=1)),
        "link": by(name_calls.make_hard_link, PATH, second),
        "linkat": by(name_calls.make_hard_link, at(flags=4), PathArgument(3, folder=2)),
        "unlink": by(name_calls.remove_file, PATH),
        "unlinkat": by(name_calls.remove_file, at(flags=2)),
        "rmdir": by(name_calls.remove_folder, PATH),
        "rename": by(name_calls.rename, PATH, second),
        "renameat": by(name_calls.rename, at(), PathArgument(3, folder=2)),
        "renameat2": by(name_calls.rename, at(), PathArgument(3, folder=2, flags=4)),
    }


def socket_handlers(sockets: Sockets) -> "dict[str, Handler]":
    return {
        "bind": sockets.bind,
        "connect": lambda thread: sockets.connect(thread, 1),
        "sendto": lambda thread: sockets.connect(thread, 4),
        "sendmsg": sockets.send_message,
        "sendmmsg": sockets.send_messages,
        "setsockopt": sockets.set_option,
    }


def process_handlers(traced: set[int]) -> "dict[str, Handler]":
    by_id = (
        *("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_open"),
        *("process_vm_readv", "process_vm_writev"),
    )
    return {
        **dict.fromkeys(by_id, lambda thread: process_calls.reach_process(traced, thread)),
        "kill": lambda thread: process_calls.kill(traced, thread),
        "ptrace": process_calls.trace,
    }
