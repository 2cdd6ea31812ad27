"""What commands built: git-ignored files and caches.

They stay in a layer of their own, where the next command finds them and no file is hashed or copied. The
changeset knows only a row for each folder: `target/` for all of one, `src/*` for the files directly in one.
"""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.files import remove_tree
from zhiling_tui.changes.apply import apply
from zhiling_tui.changes.blobs import LARGE, Content, Version, status_of
from zhiling_tui.changes.layers.folders import files_below, is_cache, is_folder, is_whiteout, real_status
from zhiling_tui.changes.records import Output
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.undo import Outcome


def entries(changeset: Changeset, row: str) -> Iterator[tuple[str, os.stat_result]]:
    """A row's files and deletions."""
    root, folder = changeset.outputs_folder, row.removeprefix("./").removesuffix("*").rstrip("/")
    if row.endswith("/") and (status := real_status(root, folder)) and is_whiteout(status):
        yield folder, status
    for path, status in files_below(root, folder, deep=row.endswith("/")):
        if row.endswith("/") or not is_whiteout(status):
            yield path, status


def recount(changeset: Changeset, rows: Iterable[str]) -> None:
    with changeset.transaction():
        for row in list(rows):
            found = sorted(entries(changeset, row))
            sizes = [status.st_size for _, status in found if not is_whiteout(status)]
            stamps = repr([(path, status.st_size, status.st_mtime_ns) for path, status in found])
            revision = hashlib.sha256(stamps.encode()).hexdigest()[:16]
            changeset.outputs.pop(row, None)
            if found:
                changeset.outputs[row] = Output(
                    row, len(sizes), sum(sizes), len(found) - len(sizes), revision
                )


def rows_named(changeset: Changeset, paths: list[str]) -> tuple[list[str], list[str]]:
    """The rows that the user named, and the other paths."""
    with changeset.lock:
        as_rows = {path: path if path.endswith("*") else os.path.normpath(path) + "/" for path in paths}
        rows = [row for row in as_rows.values() if row in changeset.outputs]
        pending = [change.path for change in changeset.changes()]
        return rows, [
            path
            for path, row in as_rows.items()
            if row not in rows or any(p.startswith(row) for p in pending)
        ]


def drop(changeset: Changeset, rows: list[str]) -> None:
    with changeset.lock:
        for row in rows:
            for path in [row] if row.endswith("/") else [path for path, _ in entries(changeset, row)]:
                remove_tree(changeset.outputs_folder / path)
        recount(changeset, changeset.outputs)


def yield_to_disk(changeset: Changeset) -> None:
    """Where a cache was since rebuilt or installed for real, commands must find that and not ours."""
    with changeset.lock:
        rows = [
            row
            for row in changeset.outputs
            if _is_cache(changeset, row) and is_folder(changeset.project, row[:-1])
        ]
        for row in rows:
            for path, status in list(entries(changeset, row)):
                if (real := real_status(changeset.project, path)) and real.st_ctime_ns > status.st_ctime_ns:
                    remove_tree(changeset.outputs_folder / path)
        if rows:
            recount(changeset, rows)


def _is_cache(changeset: Changeset, row: str) -> bool:
    return row.endswith("/") and is_cache(changeset.outputs_folder / row, changeset.project / row)


def apply_rows(changeset: Changeset, rows: list[str], others: list[str]) -> Outcome:
    """The files keep their times, or `make` would take an old build for a fresh one."""
    built = {path: status for row in rows for path, status in entries(changeset, row)}
    paths = [path for row in rows for path in promote(changeset, row)]
    outcome = apply(changeset, others + paths)
    for path in paths:
        if (status := built.get(path)) and status.st_size <= LARGE and changeset.get(path) is None:
            with contextlib.suppress(OSError):
                os.utime(changeset.project / path, ns=(status.st_mtime_ns,) * 2, follow_symlinks=False)
    return outcome


def promote(changeset: Changeset, row: str) -> list[str]:
    """Turn a row into ordinary changes, and return those that may be applied unopened.

    A file outside a cache that has appeared on disk since is not among them: its diff is worth a look.
    """
    promoted = []
    cache = _is_cache(changeset, row)
    with changeset.transaction():
        for path, status in list(entries(changeset, row)):
            if is_whiteout(status):
                on_disk = (
                    files_below(changeset.project, path)
                    if is_folder(changeset.project, path)
                    else [(path, status)]
                )
                changes = [changeset.stage(name, None) for name, _ in on_disk if changeset.get(name) is None]
                changeset.removed_folders[path] = len(changes)
            elif changeset.get(path) is None and _has_a_place(changeset, path):
                changes = [changeset.stage(path, take(changeset, changeset.outputs_folder / path))]
            else:
                continue
            promoted += [change.path for change in changes if change and (cache or not change.base)]
        drop(changeset, [row])
    return promoted


def _has_a_place(changeset: Changeset, path: str) -> bool:
    try:
        return changeset.writable(path, follow=False) == path
    except Refusal:
        return False


def take(changeset: Changeset, file: Path) -> Version:
    """Store a file that a command wrote. A large one on another file system stays there until applied."""
    status, store = file.lstat(), status_of(changeset.folder)
    if stat.S_ISREG(status.st_mode) and status.st_size > LARGE and store and store.st_dev != status.st_dev:
        resting = changeset.outputs_folder.with_name("large") / str(status.st_ino)
        resting.parent.mkdir(exist_ok=True)
        file.rename(resting)
        return changeset.blobs.keep(Content.at(resting)) or changeset.adopt(resting)
    return changeset.adopt(file)
