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
from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import private_folder

# A larger file is never hashed, loaded or copied for safe keeping. It is known by its inode, size
# and time, and its blob may be a mere link to where it lies.
LARGE = 64 * 2**20
TEXT_LIMIT = 32 * 2**20  # a larger file has no line diff and is never merged
LINK_MODE = 0o777


class Version(msgspec.Struct, frozen=True):
    """One state of a file. The content of a symbolic link is its target."""

    blob: Annotated[str, msgspec.Meta(pattern=r"\A[\w-]+\Z")]
    size: int
    mode: Annotated[int, msgspec.Meta(ge=0, le=0o7777)]
    link: bool

    @property
    def large(self) -> bool:
        return self.blob.startswith("large-")


def _stamp(status: os.stat_result) -> str:
    return f"large-{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def status_of(file: Path) -> os.stat_result | None:
    try:
        return file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None


@dataclass(frozen=True)
class Content:
    """A version with its bytes, stored or not: in memory, or in a file."""

    version: Version
    place: bytes | Path

    @staticmethod
    def of(data: bytes, mode: int, link: bool = False) -> "Content":
        return Content(Version(hashlib.sha256(data).hexdigest(), len(data), mode, link), data)

    @staticmethod
    def at(file: Path) -> "Content | None":
        """What a file or link holds now. None if it is missing, or a folder."""
        status = status_of(file)
        if status is None or stat.S_ISDIR(status.st_mode):
            return None
        if stat.S_ISLNK(status.st_mode):
            return Content.of(os.fsencode(os.readlink(file)), LINK_MODE, link=True)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "Not a regular file", str(file))
        mode = stat.S_IMODE(status.st_mode)
        if status.st_size > LARGE:
            return Content(Version(_stamp(status), status.st_size, mode, False), file)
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
    """None for a link, or a file that is binary or too large. A missing file is empty."""
    if content and (content.version.link or content.version.size > TEXT_LIMIT):
        return None
    return decode(content.read() if content else b"")


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, version: Version) -> Path:
        return self.folder / version.blob

    def holds(self, version: Version) -> bool:
        try:
            status = self.path(version).stat()
        except OSError:
            return False
        return _stamp(status) == version.blob if version.large else status.st_size == version.size

    def get(self, version: Version | None) -> Content | None:
        return Content(version, self.path(version)) if version else None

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
        arrived = private_folder(self.folder) / f"new-{os.urandom(6).hex()}"
        shutil.move(file, arrived)
        arrived.chmod(0o600)
        with arrived.open("rb") as opened:
            os.fsync(opened.fileno())
            large = status.st_size > LARGE
            blob = _stamp(arrived.stat()) if large else hashlib.file_digest(opened, "sha256").hexdigest()
        arrived.replace(self.folder / blob)
        return Version(blob, status.st_size, stat.S_IMODE(status.st_mode), False)

    def point_at(self, version: Version, file: Path) -> None:
        """Let a large file stand for its own blob."""
        scratch = private_folder(self.folder) / f"new-{os.urandom(6).hex()}"
        scratch.symlink_to(file)
        scratch.replace(self.path(version))

    def retain(self, version: Version, file: Path) -> None:
        """Keep a large file that is about to go, if that takes no copy."""
        scratch = self.folder / f"new-{os.urandom(6).hex()}"
        with contextlib.suppress(OSError):
            os.link(file, scratch)
            scratch.replace(self.path(version))

    def keep_only(self, wanted: set[str]) -> None:
        # What cannot be removed now is only waste, and goes the next time.
        with contextlib.suppress(OSError):
            for name in set(os.listdir(self.folder)) - wanted:
                (self.folder / name).unlink()
