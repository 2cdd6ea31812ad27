"""The contents of files, stored once each under their hash."""

import contextlib
import errno
import hashlib
import io
import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, BinaryIO

import msgspec

from zhiling_tui.base.encoding import Decoded, decode
from zhiling_tui.base.files import copy_file, write_atomically
from zhiling_tui.base.paths import private_folder
from zhiling_tui.changes.store.identity import PREFIX, identity_of

# A larger file is never hashed or loaded. It is known by its identity (see identity.py), and while it
# lies in the project its blob is only a symbolic link to it.
LARGE = 64 * 2**20
TEXT_LIMIT = 32 * 2**20  # a larger file has no line diff and is never merged
LARGEST_COPY = 8 * 2**30  # of one file, to another file system, for undo
LINK_MODE = 0o777
_FOLDER = "folder"


class Version(msgspec.Struct, frozen=True):
    """One state of a file, link or folder. A link's content is its target; a folder has only a mode."""

    blob: Annotated[str, msgspec.Meta(pattern=r"\A[\w-]+\Z")]
    size: int
    mode: Annotated[int, msgspec.Meta(ge=0, le=0o7777)]
    link: bool

    @property
    def large(self) -> bool:
        return self.blob.startswith(PREFIX)

    @property
    def folder(self) -> bool:
        return self.blob == _FOLDER


def folder_version(mode: int) -> Version:
    return Version(_FOLDER, 0, stat.S_IMODE(mode), False)


def is_folder(version: Version | None) -> bool:
    return version is not None and version.blob == _FOLDER


def is_large(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_size > LARGE


def status_of(file: Path | str) -> os.stat_result | None:
    try:
        return os.lstat(file)
    except (FileNotFoundError, NotADirectoryError):
        return None


@dataclass(frozen=True)
class Content:
    """A version of a file with its bytes, which are either in memory or in a file."""

    version: Version
    place: bytes | Path

    @staticmethod
    def of(data: bytes, mode: int, link: bool = False) -> "Content":
        return Content(Version(hashlib.sha256(data).hexdigest(), len(data), mode, link), data)

    @staticmethod
    def at(file: Path) -> "Content | None":
        """What stands at a path now. None if nothing does."""
        status = status_of(file)
        if status is None:
            return None
        if stat.S_ISDIR(status.st_mode):
            return Content(folder_version(status.st_mode), b"")
        if stat.S_ISLNK(status.st_mode):
            return Content.of(os.fsencode(os.readlink(file)), LINK_MODE, link=True)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "Not a regular file", str(file))
        mode = stat.S_IMODE(status.st_mode)
        if is_large(status):
            return Content(Version(identity_of(status), status.st_size, mode, False), file)
        return Content.of(file.read_bytes(), mode)

    def read(self) -> bytes:
        return self.place if isinstance(self.place, bytes) else self.place.read_bytes()

    def open(self) -> BinaryIO:
        return io.BytesIO(self.place) if isinstance(self.place, bytes) else self.place.open("rb")

    def with_mode(self, mode: int) -> "Content":
        return Content(msgspec.structs.replace(self.version, mode=mode), self.place)


def version_of(content: Content | None) -> Version | None:
    return content.version if content else None


def text_of(content: Content | None) -> Decoded | None:
    """None for a link, a folder, or a file that is binary or too large. A missing file is empty."""
    if content is None:
        return decode(b"")
    version = content.version
    if version.link or version.folder or version.large or version.size > TEXT_LIMIT:
        return None
    return decode(content.read())


class Blobs:
    """A folder of file contents, each stored once under its hash."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, version: Version) -> Path:
        return self.folder / version.blob

    def holds(self, version: Version) -> bool:
        if version.folder:
            return True
        try:
            status = self.path(version).stat()
        except OSError:
            return False
        if self.is_pointer(version):
            return identity_of(status) == version.blob
        return status.st_size == version.size

    def is_pointer(self, version: Version) -> bool:
        """Whether the blob only leads to a large file that lies elsewhere."""
        return version.large and self.path(version).is_symlink()

    def room_taken(self, version: Version) -> int:
        if not version.large:
            return version.size
        status = status_of(self.path(version))
        return status.st_size if status and not self.is_pointer(version) else 0

    def get(self, version: Version | None) -> Content | None:
        if version is None:
            return None
        return Content(version, b"" if version.folder else self.path(version))

    def put(self, data: bytes, mode: int, link: bool = False) -> Version:
        content = Content.of(data, mode, link)
        self.keep(content)
        return content.version

    def keep(self, content: Content | None) -> Version | None:
        if content and not self.holds(content.version):
            if isinstance(content.place, bytes):
                private_folder(self.folder)
                write_atomically(self.path(content.version), content.place, mode=0o600)
            elif content.place != self.path(content.version):
                self.point_at(content.version, content.place)
        return version_of(content)

    def snapshot(self, file: Path) -> Version | None:
        return self.keep(Content.at(file))

    def adopt(self, file: Path) -> Version:
        """Move a scratch file or link into the store, without loading it."""
        status = file.lstat()
        if not stat.S_ISREG(status.st_mode):
            version = self.put(os.fsencode(os.readlink(file)), LINK_MODE, link=True)
            file.unlink()
            return version
        arrived = self._scratch()
        if status.st_nlink > 1:  # its other names must keep their mode, and must not alter the blob
            copy_file(file, arrived)
            file.unlink()
        else:
            shutil.move(file, arrived)
        arrived.chmod(0o600)
        with arrived.open("rb") as opened:
            os.fsync(opened.fileno())
            if is_large(status):
                blob = PREFIX + os.urandom(12).hex()
            else:
                blob = hashlib.file_digest(opened, "sha256").hexdigest()
        arrived.replace(self.folder / blob)
        return Version(blob, status.st_size, stat.S_IMODE(status.st_mode), False)

    def copy_from(self, other: "Blobs", version: Version) -> None:
        if self.holds(version) or not other.holds(version):
            return
        if other.is_pointer(version):
            self.point_at(version, other.path(version).readlink())
        elif version.large:
            self.retain(version, other.path(version))
        else:
            self.keep(Content(version, other.path(version).read_bytes()))

    def point_at(self, version: Version, file: Path) -> None:
        """Let a large file stand for its own blob."""
        scratch = self._scratch()
        scratch.symlink_to(file)
        scratch.replace(self.path(version))

    def retain(self, version: Version, file: Path) -> bool:
        """Keep a large file that is about to go: by a hard link, or else by a copy if there is room."""
        scratch = self._scratch()
        try:
            try:
                os.link(file, scratch)
            except OSError:
                if file.stat().st_blocks * 512 > min(LARGEST_COPY, shutil.disk_usage(self.folder).free // 2):
                    return False
                copy_file(file, scratch, durable=True)
            scratch.replace(self.path(version))
        except OSError:
            return False
        finally:
            scratch.unlink(missing_ok=True)
        return True

    def keep_only(self, wanted: set[str]) -> None:
        # What cannot be removed now is only waste, and goes the next time.
        with contextlib.suppress(OSError):
            for name in set(os.listdir(self.folder)) - wanted:
                (self.folder / name).unlink()

    def _scratch(self) -> Path:
        return private_folder(self.folder) / f"new-{os.urandom(6).hex()}"


class ReadOnlyBlobs(Blobs):
    """A view of blobs that another process owns. What is added stays in memory."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._added: dict[str, bytes | Path] = {}

    def holds(self, version: Version) -> bool:
        return version.blob in self._added or super().holds(version)

    def get(self, version: Version | None) -> Content | None:
        if version and version.blob in self._added:
            return Content(version, self._added[version.blob])
        return super().get(version)

    def keep(self, content: Content | None) -> Version | None:
        if content and not self.holds(content.version) and content.place != self.path(content.version):
            self._added[content.version.blob] = content.place
        return version_of(content)
