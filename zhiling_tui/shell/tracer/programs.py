"""Starting a program. A script's interpreter is looked up here, since the kernel would use the real disk."""

import errno
import os
import stat
import struct

from zhiling_tui.shell.launcher.libc import failure
from zhiling_tui.shell.tracer.arguments import PathArgument
from zhiling_tui.shell.tracer.rewrite import Rewrite, Verdict
from zhiling_tui.shell.tracer.thread import AT_FDCWD, Thread
from zhiling_tui.shell.tracer.view import View

_LONGEST_SHEBANG, _MOST_INTERPRETERS = 256, 5  # as in the kernel


def execute(view: View, thread: Thread, where: PathArgument, refusals: dict[str, bytes]) -> Verdict:
    location, name = where.find(view, thread)
    if not name:
        return None  # fexecve
    direct = location.direct
    words: list[bytes] = []  # what takes the place of argv[0]
    for _ in range(_MOST_INTERPRETERS):
        status = os.stat(location.host)
        if not stat.S_ISREG(status.st_mode) or not os.access(location.host, os.X_OK):
            raise failure(errno.EACCES)
        if status.st_mode & stat.S_ISUID and status.st_uid != os.getuid():
            refusals.setdefault("setuid", location.path)  # it runs, but without its privileges
        if not (shebang := _shebang(location.host)):
            break
        words = [*shebang, *(words or [name])]
        location = view.locate(thread, AT_FDCWD, shebang[0], follow=True)
        direct = direct and location.direct
    else:
        raise failure(errno.ELOOP)
    if direct:
        return None
    if not words:
        return Rewrite({where.index: location.host})
    pointers = _pointers(thread, thread.argument(where.index + 1))
    return Rewrite({where.index: location.host, where.index + 1: [*words, *pointers[1:]]})


def _shebang(host: bytes) -> list[bytes]:
    """A script's interpreter and its one argument. A binary has none."""
    try:
        with open(host, "rb", buffering=0) as file:
            head = file.read(_LONGEST_SHEBANG)
    except PermissionError:
        return []
    line = head[2:].partition(b"\n")[0].replace(b"\t", b" ").strip(b" ") if head[:2] == b"#!" else b""
    return [word.strip(b" ") for word in line.split(b" ", 1)] if line else []


def _pointers(thread: Thread, address: int) -> list[int]:
    found: list[int] = []
    while address:
        block = thread.read(address + 8 * len(found), 512)
        if len(block) < 8:
            raise failure(errno.EFAULT)
        for (pointer,) in struct.iter_unpack("q", block[: len(block) & ~7]):
            if not pointer:
                return found
            found.append(pointer)
    return found
