"""The seccomp filter, which decides in the kernel which calls stop for the tracer and which are refused."""

import ctypes
import errno
import struct

from zhiling_tui.shell.launcher.libc import NEW_MOUNTS, NEW_USER, call
from zhiling_tui.shell.tracer.processor import LAST_KNOWN_CALL
from zhiling_tui.shell.tracer.thread import PROCESSOR

Instruction = tuple[int, int, int, int]  # operation, lines to skip if true, lines to skip if false, operand

_LOAD, _KEEP_BITS, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # places in struct seccomp_data
_ALLOW, _TRACE, _FAIL, _KILL = 0x7FFF0000, 0x7FF00000, 0x50000, 0x80000000
_SET_SECCOMP, _FILTER_MODE = 22, 2  # for prctl
_SET_FILTER, _ALLOW_SPECULATION = 1, 4  # for seccomp

# These would reach files behind the tracer's back. Programs take ENOSYS for an old kernel, and do without.
_MISSING = (
    *("io_uring_setup", "openat2", "name_to_handle_at", "open_by_handle_at", "fanotify_init", "uselib"),
    *("clone3", "add_key", "request_key", "keyctl"),
)
_FORBIDDEN = (
    *("mount", "umount2", "pivot_root", "chroot", "open_tree", "move_mount", "fsopen", "fspick"),
    *("mount_setattr", "setns", "acct", "swapon", "quotactl", "quotactl_fd"),
)
_AT_EMPTY_PATH, _CLONE_UNTRACED, _NEW_LISTENER, _SET_DUMPABLE = 0x1000, 0x800000, 8, 4
_IPV6_ONLY = 26
_UNIX, _INET, _INET6, _NETLINK = 1, 2, 10, 16
# A file system's own requests can change a file through a descriptor that is only open for reading.
# So their families are refused whole, but for the requests that are known to be harmless.
_IOCTL_FAMILY = 0xFF00
_FILE_SYSTEM_FAMILIES = (
    0x6600,  # ext4, Lustre, and flags such as chattr's
    0x7600,  # an inode's version
    0x5800,  # XFS
    0x9400,  # Btrfs
    0x9700,  # Ceph
    0xF500,  # F2FS
)
_HARMLESS_IOCTLS = (
    0x80086601,  # FS_IOC_GETFLAGS
    0xC020660B,  # FS_IOC_FIEMAP
    0x801C581F,  # FS_IOC_FSGETXATTR
    0x800C581E,  # XFS_IOC_DIOINFO
    0x40049409,  # FICLONE, which needs a file that is open for writing
    0x4020940D,  # FICLONERANGE, likewise
)
_TYPE_INTO_TERMINAL = 0x5412  # TIOCSTI


def install_filter(traced: list[str]) -> None:
    """For this process and all its descendants, for good. With no tracer, a traced call fails."""
    rules = {name: [_verdict(_TRACE)] for name in traced}
    rules |= {name: [_verdict(_FAIL | errno.ENOSYS)] for name in _MISSING}
    rules |= {name: [_verdict(_FAIL | errno.EPERM)] for name in _FORBIDDEN}
    rules |= _rules_by_argument()
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, PROCESSOR.audit_arch),
        _verdict(_KILL),  # a 32-bit program, whose calls have other numbers
        (_LOAD, 0, 0, _NUMBER),
        (_IF_ABOVE, 0, 1, LAST_KNOWN_CALL),
        _verdict(_FAIL | errno.ENOSYS),
    ]
    for name, rule in rules.items():
        if name in PROCESSOR.numbers:
            program += [(_IF_EQUAL, 0, len(rule), PROCESSOR.numbers[name]), *rule]
    program.append(_verdict(_ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    try:  # before Linux 5.16, a filter otherwise turns on a Spectre mitigation that slows all computation
        call("syscall", PROCESSOR.numbers["seccomp"], _SET_FILTER, _ALLOW_SPECULATION, header)
    except OSError:  # the flag came with Linux 4.17
        call("prctl", _SET_SECCOMP, _FILTER_MODE, header, doing="seccomp")


def _rules_by_argument() -> dict[str, list[Instruction]]:
    forbidden = _FAIL | errno.EPERM
    return {
        # With this flag they are `fstat`, which names no path and is called very often.
        "newfstatat": _choose(3, _IF_ANY_BIT, [_AT_EMPTY_PATH], _ALLOW, _TRACE),
        "statx": _choose(2, _IF_ANY_BIT, [_AT_EMPTY_PATH], _ALLOW, _TRACE),
        "clone": _choose(0, _IF_ANY_BIT, [NEW_USER | NEW_MOUNTS | _CLONE_UNTRACED], forbidden, _ALLOW),
        "unshare": _choose(0, _IF_ANY_BIT, [NEW_USER | NEW_MOUNTS], forbidden, _ALLOW),
        "seccomp": _choose(1, _IF_ANY_BIT, [_NEW_LISTENER], forbidden, _ALLOW),
        "ioctl": _ioctl_rule(),
        # It succeeds without effect: the memory of a process that is not dumpable cannot be read.
        "prctl": _choose(0, _IF_EQUAL, [_SET_DUMPABLE], _FAIL | 0, _ALLOW),
        "socket": _choose(0, _IF_EQUAL, [_UNIX, _INET, _INET6, _NETLINK], _ALLOW, _FAIL | errno.EAFNOSUPPORT),
        "setsockopt": _choose(2, _IF_EQUAL, [_IPV6_ONLY], _TRACE, _ALLOW),
        "sendto": _choose(5, _IF_EQUAL, [0], _ALLOW, _TRACE),  # the length of the address
    }


def _ioctl_rule() -> list[Instruction]:
    known = dict.fromkeys(_HARMLESS_IOCTLS, _ALLOW) | {_TYPE_INTO_TERMINAL: _FAIL | errno.EPERM}
    rule = [(_LOAD, 0, 0, _ARGUMENTS + 8)]
    for request, action in known.items():
        rule += [(_IF_EQUAL, 0, 1, request), _verdict(action)]
    rule.append((_KEEP_BITS, 0, 0, _IOCTL_FAMILY))
    for family in _FILE_SYSTEM_FAMILIES:
        rule += [(_IF_EQUAL, 0, 1, family), _verdict(_FAIL | errno.EPERM)]
    return [*rule, _verdict(_ALLOW)]


def _choose(argument: int, test: int, values: list[int], if_any: int, otherwise: int) -> list[Instruction]:
    """Tests the lower half of one argument against each value."""
    tests = [(test, len(values) - place, 0, value) for place, value in enumerate(values)]
    return [(_LOAD, 0, 0, _ARGUMENTS + 8 * argument), *tests, _verdict(otherwise), _verdict(if_any)]


def _verdict(action: int) -> Instruction:
    return (_RETURN, 0, 0, action)
