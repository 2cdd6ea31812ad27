"""A command's /dev. Merely opening some devices acts on the machine, as with a watchdog or a tape."""

import os
import stat

from zhiling_tui.shell.tracer.mounts import FolderEntry, Mount, status_of

_ALWAYS = (b"/dev/fd", b"/dev/stdin", b"/dev/stdout", b"/dev/stderr", b"/dev/shm")


class DevicesMount(Mount):
    """The real /dev, with only the listed names in it. The others are looked for in an `empty` folder."""

    def __init__(self, listed: list[bytes], empty: bytes) -> None:
        super().__init__(b"/dev", empty, writable=False)
        self._listed = {*listed, *_ALWAYS}

    def locate(self, path: bytes) -> bytes:
        return path if path == self.path or path in self._listed else super().locate(path)

    def is_merged(self, path: bytes) -> bool:
        return path == self.path

    def entries(self, path: bytes) -> list[FolderEntry]:
        return [
            (os.path.basename(device), status.st_ino, stat.S_IFMT(status.st_mode) >> 12)
            for device in self._listed
            if os.path.dirname(device) == path and (status := status_of(device))
        ]
