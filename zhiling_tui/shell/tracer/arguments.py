"""Where a system call keeps its path, so that one handler serves `stat`, `lstat` and `fstatat` alike."""

import errno

from zhiling_tui.shell.launcher.libc import failure
from zhiling_tui.shell.tracer.rewrite import Rewrite, Verdict
from zhiling_tui.shell.tracer.thread import AT_FDCWD, Thread
from zhiling_tui.shell.tracer.view import Location, View

AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH = 0x100, 0x1000


class PathArgument:
    """The places, among a call's arguments, of a path, of the folder that it starts from and of AT_ flags."""

    __slots__ = ("flags", "folder", "follow", "index")

    def __init__(
        self, index: int, folder: int | None = None, flags: int | None = None, follow: bool = True
    ) -> None:
        self.index, self.folder, self.flags = index, folder, flags
        self.follow = follow  # a link at the path's end, unless the flags say otherwise

    def descriptor(self, thread: Thread) -> int:
        return AT_FDCWD if self.folder is None else thread.int_argument(self.folder)

    def has_flag(self, thread: Thread, flag: int) -> bool:
        return self.flags is not None and bool(thread.argument(self.flags) & flag)

    def find(self, view: View, thread: Thread, follow: bool | None = None) -> tuple[Location, bytes]:
        """Where the path leads, and the path as it was given."""
        if not (given := thread.text_argument(self.index)):
            if not self.has_flag(thread, AT_EMPTY_PATH):
                raise failure(errno.ENOENT)
            return view.locate_open_file(thread, self.descriptor(thread)), given
        if follow is None:
            follow = self.follow and not self.has_flag(thread, AT_SYMLINK_NOFOLLOW)
        return view.locate(thread, self.descriptor(thread), given, follow), given

    def find_name(self, view: View, thread: Thread) -> tuple[Location, bytes]:
        """For calls that make or remove a name: a link is never followed, even before a closing slash."""
        if not (given := thread.text_argument(self.index)):
            raise failure(errno.ENOENT)
        return view.locate(thread, self.descriptor(thread), given.rstrip(b"/") or b"/", False), given

    def redirect(self, location: Location, host: bytes) -> Verdict:
        return None if location.direct and host == location.host else Rewrite({self.index: host or b"/"})


PATH, LINK_ITSELF = PathArgument(0), PathArgument(0, follow=False)


def at(flags: int | None = None, follow: bool = True) -> PathArgument:
    """As most calls that end in "at" have it: the folder, then the path."""
    return PathArgument(1, 0, flags, follow)
