"""Undoing the side effects of `git stash; git stash pop` in an upper layer, before it is harvested.

Git keeps only the executable bit of a mode, no empty folders, and line endings as it is set to convert them.
So the files come back slightly different, and the user's own work would look like a change to review.
"""

import os
import shutil
import stat
from pathlib import Path

from zhiling_tui.base.whiteouts import is_whiteout
from zhiling_tui.changes.git import converts_line_endings
from zhiling_tui.changes.layers.survey import Layers
from zhiling_tui.changes.store.blobs import TEXT_LIMIT
from zhiling_tui.changes.store.overlay_format import everything_below, real_status


def restore_what_git_forgets(project: Path, layers: Layers) -> None:
    upper = layers.upper
    allowed = _allowed_by_umask(upper.parent)
    for path, now in list(everything_below(upper, "")):
        root = layers.pending if real_status(layers.pending, path) else project
        if (before := real_status(root, path)) is None:
            continue
        if is_whiteout(now) and stat.S_ISDIR(before.st_mode) and _holds_no_file(root, path):
            (upper / path).unlink()
        elif stat.S_IFMT(now.st_mode) == stat.S_IFMT(before.st_mode) in (stat.S_IFREG, stat.S_IFDIR):
            if stat.S_ISREG(now.st_mode) and _only_line_endings_differ(project, path, root, upper):
                shutil.copyfile(root / path, upper / path)
            made_by_git = allowed & (0o777 if before.st_mode & stat.S_IXUSR else 0o666)
            if now.st_mode & 0o777 == made_by_git:
                (upper / path).chmod(stat.S_IMODE(before.st_mode))


def _allowed_by_umask(scratch: Path) -> int:
    """Found by trying, since `os.umask` would change it for all threads."""
    (probe := scratch / "umask").mkdir()
    return probe.stat().st_mode & 0o777


def _holds_no_file(root: Path, folder: str) -> bool:
    return all(stat.S_ISDIR(status.st_mode) for _, status in everything_below(root, folder))


def _only_line_endings_differ(project: Path, path: str, lower: Path, upper: Path) -> bool:
    files = lower / path, upper / path
    if not all(os.access(file, os.R_OK) and file.stat().st_size <= TEXT_LIMIT for file in files):
        return False
    old, new = (file.read_bytes() for file in files)
    same_lines = old != new and old.replace(b"\r\n", b"\n") == new.replace(b"\r\n", b"\n")
    return same_lines and converts_line_endings(project, path)
