"""The contents of files, stored once each under their hash."""

import contextlib
import errno
import hashlib
import os
import shutil
import stat
from pathlib import Path

import msgspec

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import private_folder

# A larger file is never hashed, loaded or copied for safe keeping. It is known by its inode, size
# and time, and its blob may be a mere link to where it lies.
LARGE = 64 * 2**20
LINK_MODE = 0o777


class Version(msgspec.Struct, frozen=True):
    """One state of a file. The content of a symbolic link is its target."""

    blob: str
    size: int
    mode: int
    link: bool

    @property
    def large(self) -> bool:
        return self.blob.startswith("large-")


def _stamp(status: os.stat_result) -> str:
    return f"large-{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"


def _describe(data: bytes, mode: int, link: bool) -> Version:
    return Version(hashlib.sha256(data).hexdigest(), len(data), mode, link)


def status_of(file: Path) -> os.stat_result | None:
    try:
        return file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _read(file: Path) -> tuple[Version | None, bytes]:
    status = status_of(file)
    if status is None or stat.S_ISDIR(status.st_mode):
        return None, b""
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(file))
        return _describe(target, LINK_MODE, True), target
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file", str(file))
    if status.st_size > LARGE:
        return Version(_stamp(status), status.st_size, stat.S_IMODE(status.st_mode), False), b""
    data = file.read_bytes()
    return _describe(data, stat.S_IMODE(status.st_mode), False), data


def identify(file: Path) -> Version | None:
    """What a file or link holds now, without storing it."""
    return _read(file)[0]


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

    def put(self, data: bytes, mode: int, link: bool = False) -> Version:
        return self._keep(_describe(data, mode, link), data)

    def snapshot(self, file: Path) -> Version | None:
        """Store what a file or link holds now. None if there is no such file."""
        version, data = _read(file)
        if version is None:
            return None
        if not version.large:
            return self._keep(version, data)
        if not self.holds(version):
            self.point_at(version, file)
        return version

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

    def _keep(self, version: Version, data: bytes) -> Version:
        if not self.holds(version):
            write_atomically(private_folder(self.folder) / version.blob, data, mode=0o600)
        return version
