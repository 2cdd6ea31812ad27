"""Other hosts, simulated by a seccomp filter that refuses what they lack or forbid.

`python -m tests.support.hosts HOST COMMAND...` runs a command as on one of them. Launchers import this
module, so it imports no more than they do.
"""

import ctypes
import errno
import os
import struct
import sys

from zhiling_tui.shell.launcher.libc import NEW_NETWORK, NEW_USER, NO_NEW_PRIVILEGES, call, prctl

_NUMBERS = {  # x86-64, aarch64
    "clone": (56, 220),
    "clone3": (435, 435),
    "unshare": (272, 97),
    "setns": (308, 268),
    "mount": (165, 40),
    "open_tree": (428, 428),
    "move_mount": (429, 429),
    "mount_setattr": (442, 442),
    "ptrace": (101, 117),
    "openat2": (437, 437),
    "faccessat2": (439, 439),
    "fchmodat2": (452, 452),
    "pidfd_open": (434, 434),
    "landlock_create_ruleset": (444, 444),
}
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _FIRST_ARGUMENT = 0, 16  # places in struct seccomp_data
_ALLOW, _FAIL = 0x7FFF0000, 0x50000
_SET_SECCOMP, _FILTER_MODE = 22, 2


def _refuse(error, *calls, flags=0):
    """With `flags`, only when the call's first argument has one of them."""
    return [(name, error, flags) for name in calls]


def _no_namespace(kind, error):
    # A filter cannot see the flags of clone3, so programs are sent back to clone.
    return _refuse(error, "unshare", "clone", flags=kind) + _refuse(errno.ENOSYS, "clone3")


_NO_MOUNTS = _refuse(errno.EPERM, "mount", "open_tree", "move_mount", "mount_setattr")
_NO_LANDLOCK = _refuse(errno.ENOSYS, "landlock_create_ruleset")
_LINUX_4_18 = _NO_LANDLOCK + _refuse(
    errno.ENOSYS, "mount_setattr", "openat2", "faccessat2", "fchmodat2", "pidfd_open"
)
_DOCKER = _no_namespace(NEW_USER, errno.EPERM) + _refuse(errno.EPERM, "setns") + _NO_MOUNTS

HOSTS = {
    "docker": _DOCKER,
    "ubuntu2404": _NO_MOUNTS,  # a user namespace can be made, but has no capabilities
    "rhel8": _LINUX_4_18 + _no_namespace(NEW_NETWORK, errno.ENOSPC),  # user.max_net_namespaces = 0
    "no-landlock": _DOCKER + _NO_LANDLOCK,
    "no-ptrace": _DOCKER + _refuse(errno.EPERM, "ptrace"),
}


def simulate(host):
    """For this process and all its descendants, for good."""
    column = ("x86_64", "aarch64").index(os.uname().machine)
    program = []
    for name, error, flags in HOSTS[host]:
        rule = [(_LOAD, 0, 0, _FIRST_ARGUMENT), (_IF_ANY_BIT, 0, 1, flags)] if flags else []
        rule.append((_RETURN, 0, 0, _FAIL | error))
        program += [(_LOAD, 0, 0, _NUMBER), (_IF_EQUAL, 0, len(rule), _NUMBERS[name][column]), *rule]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    prctl(NO_NEW_PRIVILEGES, 1)
    call("prctl", _SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(program), ctypes.addressof(code)))


if __name__ == "__main__":
    simulate(sys.argv[1])
    os.execvp(sys.argv[2], sys.argv[2:])
