"""Writing Zhiling's own files so that a kill never leaves half of one."""

import contextlib
import os
import stat
import sys
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr

_CHUNK = 2**16
_HOLE = bytes(_CHUNK)
_UMASK_LOCK = threading.Lock()


@cache
def umask() -> int:
    """The permissions that new files lack. Reading it means setting it for a moment, so it is read once."""
    with _UMASK_LOCK:
        mask = os.umask(0o077)
        os.umask(mask)
    return mask


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write names no file, and the user must know which disk is full."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or path
        raise


def write_atomically(path: Path, data: bytes, *, mode: int | None = None, durable: bool = True) -> None:
    """Replace `path`, or the file it links to. An existing file keeps its mode unless one is given."""
    path = Path(os.path.realpath(path))
    if mode is None and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    scratch = path.with_name(f".zhiling-{os.urandom(6).hex()}.tmp")
    try:
        descriptor = os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600)
        with naming(path), open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if mode is not None:
                os.fchmod(descriptor, mode)
            if durable:
                os.fsync(descriptor)
        os.replace(scratch, path)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise


def copy_file(source: Path, target: Path, *, durable: bool = False) -> None:
    """Make a new, private file with the bytes and mtime of `source`. Unlike `shutil`, it keeps holes."""
    descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with open(descriptor, "wb") as copy, source.open("rb") as original:
        while chunk := original.read(_CHUNK):
            if chunk == _HOLE:
                copy.seek(_CHUNK, os.SEEK_CUR)
            else:
                copy.write(chunk)
        copy.truncate()
        status = os.fstat(original.fileno())
        os.utime(descriptor, ns=(status.st_atime_ns, status.st_mtime_ns))
        if durable:
            os.fsync(descriptor)


def same_bytes(one: Path, other: Path) -> bool:
    """Unlike `filecmp`, it never answers from sizes and times."""
    with one.open("rb") as first, other.open("rb") as second:
        while (chunk := first.read(_CHUNK)) == second.read(_CHUNK):
            if not chunk:
                return True
    return False


def own_folder(project: Path, name: str = "") -> Path:
    """A folder under `.zhiling/` that is written without review, so no link may lead it elsewhere."""
    folder = project / ".zhiling" / name
    if folder.resolve() != folder:
        raise UserError(
            tr(
                f"{folder} is a link to another place, so nothing is written there. Make it a real folder.",
                f"{folder} 是符号链接，因此没有写入。请换成普通文件夹。",
            )
        )
    folder.mkdir(parents=True, exist_ok=True)
    if name == "debug" and not os.path.lexists(folder / ".gitignore"):
        (folder / ".gitignore").write_text("*\n")
    return folder


def remove_tree(path: Path) -> None:
    """Remove a file, a link or a folder, also where a command took its permissions away."""
    try:
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
    except (FileNotFoundError, NotADirectoryError):
        return
    folders = [path]
    for folder in folders:
        folder.chmod(0o700)
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                folders.append(Path(entry.path))
            else:
                os.unlink(entry.path)
    for folder in reversed(folders):
        folder.rmdir()


def scratch_in(layers: Path) -> list[Path]:
    """What the sandbox can make again. The rest of its folder is build output and pending large files."""
    with contextlib.suppress(OSError):
        return [entry for entry in layers.iterdir() if entry.name not in ("outputs", "large", "shown.json")]
    return []


def layers_made_for(layers: Path) -> Path | None:
    """The changeset's folder, which the sandbox notes in an extended attribute."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError, ValueError):
            mark = Path(os.fsdecode(os.getxattr(layers, "user.zhiling")))
            return Path(os.path.realpath(mark)) if mark.is_absolute() else None
    return None


def belongs_to_another(changes: Path) -> bool:
    """Whether the link to the layers came along in a copy, and still leads to those of the original."""
    layers = Path(os.path.realpath(changes / "layers"))
    owner = layers.parent if layers.parent.name == "changes" else layers_made_for(layers)
    # An owner that has no such link is this very folder, under the name it had before a move.
    return bool(owner and owner != changes.resolve() and os.path.realpath(owner / "layers") == str(layers))


def reclaim_layers(changes: Path) -> None:
    """In a state folder that was copied or moved, use the layers that came along, and never another's."""
    link = changes / "layers"
    if not link.is_symlink():
        return
    came_along = changes / link.readlink().name
    if came_along.is_dir() and came_along.resolve() != link.resolve():
        link.unlink()
        link.symlink_to(came_along)
    elif belongs_to_another(changes):
        link.unlink()


def remove_scratch(changes: Path) -> None:
    with contextlib.suppress(OSError):
        reclaim_layers(changes)
        for entry in scratch_in(changes / "layers"):
            remove_tree(entry)


def remove_layers(changes: Path) -> None:
    """The sandbox's layers may lie on another disk, behind a link in the changeset's folder."""
    link = changes / "layers"
    with contextlib.suppress(OSError):
        reclaim_layers(changes)
        if link.is_symlink() and link.exists() and link.resolve().lstat().st_uid == os.getuid():
            remove_tree(link.resolve())
        link.unlink()
