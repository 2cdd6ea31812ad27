"""Build output: the git-ignored files and caches that commands made from nothing.

It stays in a layer of its own, where the next command finds it and no file is hashed or copied. The
changeset knows only a row for each folder: `target/` for all of one, `src/*` for the files directly in one.
"""

import contextlib
import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.files import remove_tree, same_bytes
from zhiling_tui.base.whiteouts import is_whiteout
from zhiling_tui.changes.rebuildable import is_cache
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Content, Version, folder_version, is_folder, is_large, status_of
from zhiling_tui.changes.store.disk import Disk
from zhiling_tui.changes.store.overlay_format import (
    changed_since,
    everything_below,
    is_real_folder,
    real_status,
)
from zhiling_tui.changes.store.paths import parent_of, parents_of
from zhiling_tui.changes.store.records import OutputRow


def entries(changeset: Changeset, row: str) -> Iterator[tuple[str, os.stat_result]]:
    """A row's files and deletions."""
    root, folder = changeset.outputs_folder, row.removeprefix("./").removesuffix("*").rstrip("/")
    whole = row.endswith("/")
    if whole and (status := real_status(root, folder)) and is_whiteout(status):
        yield folder, status
    for path, status in everything_below(root, folder, deep=whole):
        if not stat.S_ISDIR(status.st_mode) and (whole or not is_whiteout(status)):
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
                changeset.outputs[row] = OutputRow(
                    row, len(sizes), sum(sizes), len(found) - len(sizes), revision
                )


def rows_named(changeset: Changeset, paths: list[str]) -> tuple[list[str], list[str]]:
    """The rows that the user named, and the other paths."""
    with changeset.lock:
        as_rows = {path: path if path.endswith("*") else os.path.normpath(path) + "/" for path in paths}
        rows = [row for row in as_rows.values() if row in changeset.outputs]
        return rows, [path for path, row in as_rows.items() if row not in rows or changeset.below(row[:-1])]


def drop(changeset: Changeset, rows: list[str]) -> None:
    with changeset.lock:
        for row in rows:
            for path in [row[:-1]] if row.endswith("/") else [path for path, _ in entries(changeset, row)]:
                remove(changeset, path)
        recount(changeset, changeset.outputs)


def remove(changeset: Changeset, path: str) -> None:
    """With the folders that only led to it, which commands would otherwise go on seeing."""
    root = changeset.outputs_folder
    if real_status(root, path):
        remove_tree(root / path)
        with contextlib.suppress(OSError):
            for parent in reversed(parents_of(path)):
                (root / parent).rmdir()


def yield_to_disk(changeset: Changeset, caches: bool = True) -> list[str]:
    """Drop the output that would hide a newer real file. Returns the paths, but for those in caches.

    Only folders that are both built and on disk are looked through. Caches can be large, so they may wait.
    """
    with changeset.lock:
        root, disk = changeset.outputs_folder, changeset.disk()
        cache_rows = {row[:-1] for row in changeset.outputs if _is_cache(changeset, row)}
        outdated = [row for row in cache_rows if not _has_folder(changeset, disk, parent_of(row))]
        ahead = [""] if changeset.outputs or caches else []
        for folder in ahead:
            for path, built in everything_below(root, folder, deep=False):
                real = disk.status(path) if caches or path not in cache_rows else None
                if real is None or changeset.get(path):
                    ahead += [path] if real and stat.S_ISDIR(built.st_mode) else []
                elif stat.S_ISDIR(built.st_mode) and stat.S_ISDIR(real.st_mode):
                    ahead.append(path)
                    if built.st_mode != real.st_mode | stat.S_IRWXU:  # commands see the upper layer's mode
                        (root / path).chmod(stat.S_IMODE(real.st_mode) | stat.S_IRWXU)
                elif not _in_cache(changeset, path) or changed_since(disk.project, path, built.st_ctime_ns):
                    outdated.append(path)
        for path in outdated:
            remove(changeset, path)
        if outdated:
            recount(changeset, changeset.outputs)
        return [path for path in outdated if path not in cache_rows and not _in_cache(changeset, path)]


def covering(changeset: Changeset) -> Iterator[tuple[str, os.stat_result]]:
    """The files, links and deletions in the output that stand in for something older on disk."""
    disk, ahead = changeset.disk(), [""] if changeset.outputs else []
    for folder in ahead:
        for path, built in everything_below(changeset.outputs_folder, folder, deep=False):
            real = disk.status(path)
            if real and stat.S_ISDIR(built.st_mode) and stat.S_ISDIR(real.st_mode):
                ahead.append(path)
            elif real and not changed_since(disk.project, path, built.st_ctime_ns):
                yield path, built


def _has_folder(changeset: Changeset, disk: Disk, path: str) -> bool:
    change = changeset.get(path)
    return is_folder(change.proposed) if change else disk.is_folder(path)


def _in_cache(changeset: Changeset, path: str) -> bool:
    """Not told by its row, since a cache may lie inside an ignored folder."""
    folders = [*parents_of(path), *([path] if is_real_folder(changeset.project, path) else [])]
    return any(_is_cache(changeset, f"{folder}/") for folder in folders)


def _is_cache(changeset: Changeset, row: str) -> bool:
    return row.endswith("/") and is_cache(changeset.outputs_folder / row, changeset.project / row)


def promote(changeset: Changeset, row: str) -> list[str]:
    """Turn a row into ordinary changes, and return their paths."""
    staged = []
    with changeset.transaction():
        for path, status in list(entries(changeset, row)):
            if is_whiteout(status):
                on_disk = [path, *(name for name, _ in everything_below(changeset.project, path))]
                staged += [changeset.stage(name, None) for name in on_disk if changeset.get(name) is None]
            elif changeset.get(path) is None and _has_a_place(changeset, path):
                _stage_output(changeset, path, take(changeset, changeset.outputs_folder / path))
                staged.append(changeset.get(path))
        drop(changeset, [row])
    return [change.path for change in staged if change and changeset.get(change.path)]


def promote_copies(changeset: Changeset, deleted: Iterable[str]) -> list[str]:
    """Where a user's file is deleted and an earlier command left a copy among its output, that is a move."""
    with changeset.transaction():
        by_size: dict[int, dict[str, Version]] = defaultdict(dict)
        for change in filter(None, map(changeset.get, deleted)):
            if change.base and not change.base.folder:
                by_size[change.base.size][change.path] = change.base
        promoted = []
        for row in list(changeset.outputs) if by_size else ():
            for path, status in list(entries(changeset, row)):
                if is_whiteout(status) or changeset.get(path):
                    continue
                for source, base in by_size.get(status.st_size, {}).items():
                    free = not changeset.destination(source) and _has_a_place(changeset, path)
                    if free and _is_copy(changeset, row, path, source, base):
                        copy = base if base.link else Version(base.blob, base.size, _mode(status), False)
                        _stage_output(changeset, path, copy)
                        changeset.link(source, path)
                        remove(changeset, path)
                        promoted.append(path)
                        break
        if promoted:
            recount(changeset, changeset.outputs)
        return promoted


def _is_copy(changeset: Changeset, row: str, path: str, source: str, base: Version) -> bool:
    """Empty files and links are often alike by chance, so their names must match too."""
    file = changeset.outputs_folder / path
    if file.is_symlink() != base.link:
        return False
    if (base.link or not base.size) and (file.name != os.path.basename(source) or _is_cache(changeset, row)):
        return False
    if base.link:
        return os.fsencode(os.readlink(file)) == changeset.content(base)
    return same_bytes(file, changeset.blob_path(base))


def _stage_output(changeset: Changeset, path: str, version: Version) -> None:
    for folder in parents_of(path):
        if not changeset.get(folder) and not is_real_folder(changeset.project, folder):
            changeset.stage(folder, folder_version((changeset.outputs_folder / folder).stat().st_mode))
    changeset.stage(path, version)


def _mode(status: os.stat_result) -> int:
    return stat.S_IMODE(status.st_mode)


def _has_a_place(changeset: Changeset, path: str) -> bool:
    try:
        return changeset.writable(path, follow=False) == path
    except Refusal:
        return False


def take(changeset: Changeset, file: Path) -> Version:
    """Store a file that a command wrote. A large one on another file system stays there until applied."""
    status, store = file.lstat(), status_of(changeset.folder)
    if is_large(status) and status.st_nlink == 1 and store and store.st_dev != status.st_dev:
        changeset.large_folder.mkdir(exist_ok=True)
        resting = file.rename(changeset.large_folder / os.urandom(6).hex())
        return changeset.blobs.keep(Content.at(resting)) or changeset.adopt(resting)
    return changeset.adopt(file)
