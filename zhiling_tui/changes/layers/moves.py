"""Finding which of a command's new files hold the bytes that it removed from elsewhere."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterator

from zhiling_tui.base.files import same_bytes
from zhiling_tui.changes.layers.survey import Layers, Writes, Written
from zhiling_tui.changes.store.blobs import Blobs, Content, Version, is_large
from zhiling_tui.changes.store.paths import parent_of


class Moves:
    """Finds which of a command's new files and folders are old ones moved, and from where.

    `left` has what each removed or replaced path held. Bytes are hashed or compared, never guessed at.
    """

    def __init__(self, writes: Writes, left: dict[str, Version], layers: Layers, blobs: Blobs) -> None:
        self._writes, self._upper, self._blobs = writes, layers.upper, blobs
        self._started = layers.started
        self._left, self._removed = dict(left), set(writes.removed)
        self.sources: dict[str, str] = {}
        self.unchanged: set[str] = set()  # written again with the bytes that they had
        # Each old path under every ending of its own: among equal files, `new/a/x` came from `old/a/x`.
        self._candidates: dict[tuple[object, str], list[str]] = defaultdict(list)
        for path, version in left.items():
            for ending in _endings(path) if version.size else ():
                self._candidates[version.size if version.large else version.blob, ending].append(path)
        self._find_files({version.size for version in left.values() if version.size})
        self._find_folders()

    def _find_files(self, sizes: set[int]) -> None:
        files = {path: each for path, each in self._writes.files.items() if each.status.st_size in sizes}
        keys = {path: self._key(path, written) for path, written in files.items()}
        for path in files.keys() & self._left.keys():
            if self._holds(path, keys[path], self._left[path]):
                self.unchanged.add(path)
                del self._left[path], files[path]
        for path in sorted(files, key=lambda path: (files[path].cache, bool(files[path].row))):
            for source in (old for ending in _endings(path) for old in self._offered(keys[path], ending)):
                # An install may copy a file into a cache just before the file is edited.
                # A move can be told from that, since it keeps the mtime.
                copied = files[path].cache and files[path].status.st_mtime_ns > self._started
                plausible = source in self._removed or not copied
                if plausible and self._holds(path, keys[path], self._left[source]):
                    self._take(source, path)
                    break

    def _offered(self, key: object, ending: str) -> Iterator[str]:
        return (path for path in self._candidates.get((key, ending), ()) if path in self._left)

    def _key(self, path: str, written: Written) -> object:
        file = self._upper / path
        if stat.S_ISLNK(written.status.st_mode):
            return Content.of(os.fsencode(os.readlink(file)), 0).version.blob
        if is_large(written.status):
            return written.status.st_size
        with file.open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest()

    def _holds(self, path: str, key: object, version: Version) -> bool:
        if version.link != stat.S_ISLNK(self._writes.files[path].status.st_mode):
            return False
        if not version.large:
            return key == version.blob
        held = key == version.size and self._blobs.holds(version)
        return held and same_bytes(self._upper / path, self._blobs.path(version))

    def _find_folders(self) -> None:
        """Empty files and folders have no bytes to go by, so they go by their names and their neighbours."""
        for new, old in list(self.sources.items()):
            while os.path.basename(new) == os.path.basename(old):
                new, old = parent_of(new), parent_of(old)
                if new in self.sources or not self._is_same_empty_thing(old, new):
                    break
                self._take(old, new)
        for new in sorted(self._writes.folders.keys() | self._writes.files.keys()):
            if new not in self.sources and (folder := self.sources.get(parent_of(new))):
                old = f"{folder}/{os.path.basename(new)}"
                if self._is_same_empty_thing(old, new):
                    self._take(old, new)

    def _is_same_empty_thing(self, old: str, new: str) -> bool:
        version = self._left.get(old)
        if version is None or version.size or old not in self._removed or old == new:
            return False
        written = (self._writes.folders if version.folder else self._writes.files).get(new)
        return written is not None and (version.folder or not written.status.st_size)

    def _take(self, old: str, new: str) -> None:
        self.sources[new] = old
        del self._left[old]


def _endings(path: str) -> list[str]:
    """From the whole path down to nothing of it."""
    names = path.split("/")
    return ["/".join(names[start:]) for start in range(len(names) + 1)]
