"""Writing the worker's later edits into a running command's view, so that its file watchers fire."""

import errno
import marshal
import os
import select
import stat

from zhiling_tui.shell.launcher.libc import failure, libc
from zhiling_tui.shell.tracer.mounts import Mount, status_of

_NEXT_EDIT_S = 0.005  # edits come in bursts
_SET_SIGNAL, _SET_LEASE, _WRITE_LEASE, _SIGURG = 10, 1024, 1, 23


class Inbox:
    """The launcher's end of `zhiling_tui.shell.courier`. It answers each edit with 0 or an errno."""

    def __init__(self, descriptor: int, project: Mount) -> None:
        os.set_inheritable(descriptor, False)
        self.descriptor, self._project = descriptor, project

    def serve(self) -> bool:
        """Carry out the edits that wait. False if none did."""
        served = False
        while select.select([self.descriptor], [], [], _NEXT_EDIT_S * served)[0]:
            try:
                with open(self.descriptor, "rb", closefd=False) as stream:
                    edit = marshal.load(stream)
                os.write(self.descriptor, bytes([self._try(*edit)]))
            except (EOFError, OSError):  # the worker is gone
                return False
            served = True
        return served

    def _try(self, name: bytes, should_exist: bool, mode: int, data: bytes) -> int:
        try:
            self._edit(name, should_exist, mode, data)
        except OSError as error:
            return error.errno or errno.EIO
        return 0

    def _edit(self, name: bytes, should_exist: bool, mode: int, data: bytes) -> None:
        """`mode` has the kind of file in it, and is 0 for a deletion."""
        mount, path, old = self._project, self._project.path, None
        mount.forget()
        for part in name.split(b"/"):
            if path != mount.path and not (old and stat.S_ISDIR(old.st_mode)):
                if mode:
                    raise failure(errno.ENOTDIR)
                return
            old = status_of(mount.locate(path := path + b"/" + part))
        if should_exist and mode and not old:
            raise failure(errno.ENOENT)  # the command has removed it
        if old and (not mode or stat.S_ISDIR(old.st_mode) != stat.S_ISDIR(mode)):
            mount.remove(path, stat.S_ISDIR(old.st_mode))
            old = None
        if stat.S_ISDIR(mode):
            if not old:
                mount.make_folder(path, stat.S_IRWXU)
            os.chmod(mount.prepare_change(path), stat.S_IMODE(mode))
        elif mode:
            host = mount.prepare_new(path)
            is_plain = old and stat.S_ISREG(old.st_mode) and stat.S_ISREG(mode) and old.st_nlink == 1
            if not (is_plain and _overwrite(host, mode, data, old)):
                _replace(host, mode, data, old)
        mount.announce(path)


def _overwrite(host: bytes, mode: int, data: bytes, old: os.stat_result | None) -> bool:
    """In place, which keeps a watch on the file alive. Not while it is open, as a running script is."""
    try:
        file = os.open(host, os.O_WRONLY | os.O_NOFOLLOW)
    except OSError:
        return False
    try:
        # Only an unopened file can be leased, and readers wait. Their signal must be a harmless one.
        libc.fcntl(file, _SET_SIGNAL, _SIGURG)
        if libc.fcntl(file, _SET_LEASE, _WRITE_LEASE):
            return False
        _write(file, mode, data, old)
    finally:
        os.close(file)
    return True


def _replace(host: bytes, mode: int, data: bytes, old: os.stat_result | None) -> None:
    draft = b"%s/.zhiling-%s~" % (os.path.dirname(host), os.urandom(4).hex().encode())
    try:
        if stat.S_ISLNK(mode):
            os.symlink(data, draft)
            os.rename(draft, host)
            return
        with open(draft, "xb", buffering=0) as file:
            _write(file.fileno(), mode, data, old)
            os.rename(draft, host)
            _settle(
                file.fileno(), len(data), old
            )  # again, for watchers that wait for a write under this name
    finally:
        if status_of(draft):
            os.unlink(draft)


def _write(file: int, mode: int, data: bytes, old: os.stat_result | None) -> None:
    with open(file, "wb", closefd=False) as stream:
        stream.write(data)
    os.fchmod(file, stat.S_IMODE(mode))
    _settle(file, len(data), old)


def _settle(file: int, size: int, old: os.stat_result | None) -> None:
    """Python trusts a compiled file of a source with the same size and second, so that must not recur."""
    os.ftruncate(file, size)
    if old and old.st_size == size and 0 <= int(old.st_mtime) - int(os.fstat(file).st_mtime) < 60:
        os.utime(file, (int(old.st_mtime) + 1,) * 2)
