"""The system calls that Python's `os` lacks."""

import ctypes
import os

NEW_MOUNTS, NEW_IPC, NEW_USER, NEW_PIDS, NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
DIE_WITH_PARENT, DROP_BOUND, SECURE_BITS, SUBREAPER, NO_NEW_PRIVILEGES = 1, 24, 28, 36, 38  # for prctl
SIGKILL, SIGPIPE, SIGTERM, SIGXFSZ = 9, 13, 15, 25  # `signal` is slow to import
SIGHUP, SIGINT, SIGQUIT = 1, 2, 3

libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: "int | str | bytes | None", doing: str = "") -> int:
    encoded = (os.fsencode(each) if isinstance(each, str) else each for each in arguments)
    result: int = getattr(libc, name)(
        *(ctypes.c_long(each) if isinstance(each, int) else each for each in encoded)
    )
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{doing or name}: {os.strerror(ctypes.get_errno())}")
    return result


def failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)
