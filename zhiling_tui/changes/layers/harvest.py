"""Taking what a command wrote, which is its overlay's upper layer, into the changeset."""

import filecmp
import os
import shutil
import stat
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.files import own_folder, remove_tree
from zhiling_tui.changes.blobs import LARGE, Version, status_of
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.layers.folders import (
    is_cache,
    is_folder,
    is_opaque,
    is_whiteout,
    make_whiteout,
    names_in,
    real_status,
)
from zhiling_tui.changes.layers.pending import DEBUG_FOLDER, PendingLayer
from zhiling_tui.changes.merge import Clash, merge
from zhiling_tui.changes.store import Changeset, parents_of
from zhiling_tui.changes.walk import Rules, ignored, read_rules

# Each changed file's old bytes are stored, so a command that deletes a data set is turned away.
MOST_FILES, MOST_OLD_BYTES, DEEPEST = 20_000, 2**30, 200
RACED = "raced"


@dataclass
class Harvest:
    changed: list[str] = field(default_factory=list)
    clashed: list[str] = field(default_factory=list)
    built: list[str] = field(default_factory=list)  # output rows
    left_out: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Place:
    """What holds for everything in one folder."""

    rules: Rules
    row: str = ""  # the ignored or cache folder that it is in
    cache: bool = False
    emptied: bool = False


class Harvester:
    """`seen` is what the command found at each path that was, or became, pending while it ran."""

    def __init__(
        self,
        changeset: Changeset,
        layer: PendingLayer,
        upper: Path,
        seen: dict[str, Version | None],
        started: int,
    ) -> None:
        self._changeset, self._layer, self._upper, self._seen, self._started = (
            changeset,
            layer,
            upper,
            seen,
            started,
        )
        self._project, self._outputs = changeset.project, changeset.outputs_folder
        self._pending_names: dict[str, set[str]] = {}
        for path in seen:
            for name in (*parents_of(path), path):
                self._pending_names.setdefault(os.path.dirname(name), set()).add(os.path.basename(name))
        self._result = Harvest()
        self._written: list[str] = []
        self._deleted: list[str] = []
        self._folders_removed: list[str] = []
        self._folders_kept: list[str] = []
        self._built: list[tuple[str, str]] = []  # what to move to the outputs, and its row
        self._unbuilt: list[str] = []  # what to remove from them
        self._hidden: list[tuple[str, str]] = []  # caches on disk that were deleted
        self._old_bytes = 0

    def harvest(self, label: str) -> Harvest:
        self._look_through("", _Place(read_rules(f"{self._project}/", ".git/info/exclude", {})))
        with self._changeset.transaction():
            self._keep_outputs()
            self._stage_all(label)
        self._layer.save()
        return self._result

    # First look, and change nothing

    def _look_through(self, folder: str, place: _Place) -> None:
        here = self._upper / folder
        here.chmod(0o755)
        names = os.listdir(here)
        emptied = place.emptied or is_opaque(here)
        place = _Place(self._rules_in(folder, names) + place.rules, place.row, place.cache, emptied)
        if place.emptied:
            for name in self._names_below(folder) - set(names):
                self._removed(os.path.join(folder, name), place)
        statuses = {os.path.join(folder, name): (here / name).lstat() for name in sorted(names)}
        if folder and all(map(is_whiteout, statuses.values())):
            self._folders_kept.append(folder)
        for path, status in statuses.items():
            if is_whiteout(status):
                self._removed(path, place)
            elif os.path.basename(path).lower() == ".git" or path.count("/") > DEEPEST:
                self._result.left_out.append(path)
            elif stat.S_ISDIR(status.st_mode):
                self._enter(path, place)
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                self._wrote(path, place)

    def _rules_in(self, folder: str, names: list[str]) -> Rules:
        path, start = os.path.join(folder, ".gitignore"), os.path.join(self._project, folder, "")
        if ".gitignore" in names:
            holder: str | None = str(self._upper / path)
        elif path in self._seen:
            holder = str(self._changeset.blob_path(version)) if (version := self._seen[path]) else None
        else:
            holder = f"{start}.gitignore"
        return read_rules(start, ".gitignore", {f"{start}.gitignore": holder})

    def _names_below(self, folder: str) -> set[str]:
        lower = (*names_in(self._project, folder), *names_in(self._outputs, folder))
        return {*lower, *self._pending_names.get(folder, ())}

    def _within(self, path: str, place: _Place) -> _Place:
        cache = place.cache or is_cache(self._upper / path, self._project / path)
        folded = cache or ignored(f"{self._project}/{path}/", place.rules)
        return _Place(place.rules, place.row or (f"{path}/" if folded else ""), cache, place.emptied)

    def _enter(self, path: str, place: _Place) -> None:
        if path == DEBUG_FOLDER:
            return self._keep_debug_logs()
        if self._is_file(path):
            self._delete(path)
        self._changeset.removed_folders.pop(path, None)
        return self._look_through(path, self._within(path, place))

    def _is_file(self, path: str) -> bool:
        """In the command's view, leaving the outputs aside."""
        if path in self._seen:
            return self._seen[path] is not None
        status = real_status(self._project, path)
        return bool(status and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)))

    def _wrote(self, path: str, place: _Place) -> None:
        if is_folder(self._project, path) or path in self._pending_names:
            self._remove_folder(path, place)
        known = path in self._seen or (not place.cache and self._is_file(path))
        if not known and (place.row or ignored(f"{self._project}/{path}", place.rules)):
            self._built.append((path, place.row or f"{os.path.dirname(path) or os.curdir}/*"))
        else:
            self._unbuilt.append(path)
            self._written.append(path)
            self._count(path)

    def _removed(self, path: str, place: _Place) -> None:
        self._unbuilt.append(path)
        if os.path.basename(path).lower() == ".git":
            self._result.left_out.append(path)
        elif self._is_file(path) and (path in self._seen or not place.cache):
            self._delete(path)
        elif self._is_file(path):
            self._hidden.append((path, place.row))
        else:
            self._remove_folder(path, place)

    def _remove_folder(self, path: str, place: _Place) -> None:
        place, names = self._within(path, place), self._pending_names.get(path, set())
        if is_folder(self._project, path) and place.cache:
            self._hidden.append((path, place.row))
        elif is_folder(self._project, path):
            names = names | set(names_in(self._project, path))
            self._folders_removed.append(path)
        for name in sorted(names):
            self._removed(f"{path}/{name}", place)

    def _delete(self, path: str) -> None:
        self._deleted.append(path)
        self._count(path)

    def _count(self, path: str) -> None:
        status = None if path in self._seen else real_status(self._project, path)
        self._old_bytes += status.st_size if status and status.st_size <= LARGE else 0
        if len(self._written) + len(self._deleted) > MOST_FILES or self._old_bytes > MOST_OLD_BYTES:
            raise Refusal(
                f"It changed over {MOST_FILES:,} files or {MOST_OLD_BYTES >> 30} GB of old ones, too much "
                "to review, so nothing that it wrote was kept. Run it with outside=true."
            )

    def _keep_debug_logs(self) -> None:
        """Once this folder exists it is mounted as it is, and commands write to it directly."""
        if os.listdir(self._upper / DEBUG_FOLDER):
            shutil.copytree(
                self._upper / DEBUG_FOLDER,
                own_folder(self._project, "debug"),
                symlinks=True,
                dirs_exist_ok=True,
            )

    # Then take it in

    def _keep_outputs(self) -> None:
        removed = [path for path in self._unbuilt if real_status(self._outputs, path)]
        for path in removed:
            remove_tree(self._outputs / path)
        for folder in self._folders_kept:
            if not is_folder(self._project, folder):
                self._make_room(f"{folder}/file")
        for path, _ in self._hidden:
            make_whiteout(self._make_room(path))
        for path, _ in self._built:
            (self._upper / path).rename(self._make_room(path))
        touched = {row for _, row in self._built + self._hidden}
        outputs.recount(self._changeset, touched.union(self._changeset.outputs if removed else ()))
        self._result.built = sorted(touched & self._changeset.outputs.keys())

    def _make_room(self, path: str) -> Path:
        if not is_folder(self._outputs, os.path.dirname(path)):
            for parent in parents_of(path):
                if not is_folder(self._outputs, parent):
                    remove_tree(self._outputs / parent)
                    (self._outputs / parent).mkdir()
        remove_tree(self._outputs / path)
        return self._outputs / path

    def _stage_all(self, label: str) -> None:
        changeset, gone = self._changeset, {}
        for path in self._deleted:
            if (old := self._stage(path, None, label)) and old.size:
                gone[old.blob] = path, old
        large = {old.blob.split("-", 2)[2]: old for _, old in gone.values() if old.large}
        for path in self._written:
            file, status = self._upper / path, (self._upper / path).lstat()
            same = large.get(f"{status.st_size}-{status.st_mtime_ns}") or changeset.current(path)
            if (
                same
                and same.large
                and same.size == status.st_size
                and filecmp.cmp(file, changeset.blob_path(same))
            ):
                version = replace(same, mode=stat.S_IMODE(status.st_mode))
            else:
                version = outputs.take(changeset, file)
            self._layer.note_written(path, version, status.st_mtime_ns)
            self._stage(path, version, label)
            if version.blob in gone:
                changeset.pair(gone.pop(version.blob)[0], path)
        for folder in self._folders_removed:
            changeset.removed_folders[folder] = sum(
                c.path.startswith(f"{folder}/") for c in changeset.changes()
            )

    def _stage(self, path: str, written: Version | None, label: str) -> Version | None:
        """Merged with whatever happened to the file while the command ran. Returns what it replaced."""
        changeset, get = self._changeset, self._changeset.blobs.get
        now, clashed, proposed = changeset.current(path), False, written
        if self._seen.get(path, now) != now:
            sides = get(self._seen[path]), get(now), get(written)
            try:
                merged = merge(*sides)
            except Clash:
                clashed = True
                try:
                    merged = merge(*sides, "markers")
                except Clash:
                    merged = sides[2]
            proposed = changeset.blobs.keep(merged)
            changeset.release(written)
        elif path not in self._seen and (status := status_of(self._project / path)):
            label = label or (
                RACED if status.st_mtime_ns > self._started else ""
            )  # its old bytes are unknown
        change = changeset.stage(path, proposed, label)
        if change and clashed:
            changeset.put(replace(change, marked=True))
            self._result.clashed.append(path)
        if proposed != now:
            self._result.changed.append(path)
        return now
