"""Reading a command's upper layer: what it wrote and removed. Nothing is taken in yet."""

import contextlib
import os
import stat
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.whiteouts import is_opaque, is_whiteout
from zhiling_tui.changes.git import tracked_below
from zhiling_tui.changes.operations.ignore_rules import Rules, ignored, read_rules
from zhiling_tui.changes.rebuildable import is_cache
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Content, Version, is_folder, is_large, version_of
from zhiling_tui.changes.store.overlay_format import DEBUG_FOLDER, names_in, real_status
from zhiling_tui.changes.store.paths import folders_above, parent_of

# Each changed file's old bytes are stored, so a command that deletes a data set is turned away.
MOST_FILES, MOST_OLD_BYTES, DEEPEST = 20_000, 2**30, 200


@dataclass(frozen=True)
class Layers:
    """The overlay layers of one sandboxed command: what it saw, and where its writes went."""

    pending: Path
    upper: Path
    seen: dict[str, Version | None]  # what it found at each path that was, or became, pending while it ran
    started: int  # in nanoseconds
    delivered: dict[str, Version | None] = field(default_factory=dict)  # later edits, put in the upper layer


@dataclass(frozen=True)
class Written:
    """A file, link or folder that a command wrote. `row` is set if its name marks it as build output."""

    status: os.stat_result
    row: str = ""
    cache: bool = False


@dataclass
class Writes:
    """Everything that one sandboxed command wrote or removed, by path."""

    files: dict[str, Written] = field(default_factory=dict)
    folders: dict[str, Written] = field(default_factory=dict)  # new ones, and those with a new mode
    removed: list[str] = field(default_factory=list)  # a folder comes after what it held
    removed_caches: dict[str, str] = field(default_factory=dict)  # on disk; each with its row
    cleared: list[str] = field(default_factory=list)  # whatever output stood there is gone
    raced: set[str] = field(default_factory=set)  # changed on disk too, so the command may not have seen it
    left_out: list[str] = field(default_factory=list)  # .git, or nested too deep
    unreadable: list[str] = field(default_factory=list)  # no copy of the old file could be kept for undo


@dataclass(frozen=True)
class _Place:
    """What holds for everything in one folder."""

    rules: Rules
    row: str = ""  # the ignored or cache folder that it is in
    cache: bool = False
    emptied: bool = False
    raced: bool = False


class Survey:
    """Walks a command's upper layer to list its `Writes`."""

    def __init__(self, changeset: Changeset, layers: Layers) -> None:
        self._changeset, self._project, self._disk = changeset, changeset.project, changeset.disk()
        self._layers, self._upper, self._seen = layers, layers.upper, layers.seen
        self._writes = Writes()
        self._tracked: dict[str, set[str]] = {}
        self._count = self._old_bytes = 0
        self._git_removed = self._git_made = False

    def run(self) -> Writes:
        self._look_through("", _Place(read_rules(f"{self._project}/", ".git/info/exclude", {})))
        if self._git_removed and self._git_made:
            raise Refusal(
                "It moved a git repository, which cannot be done in the sandbox, so nothing that it wrote "
                "was kept. Run it with outside=true."
            )
        return self._writes

    @cached_property
    def _pending_names(self) -> dict[str, set[str]]:
        names = defaultdict(set)
        for path in self._seen.keys() | folders_above(self._seen):
            names[parent_of(path)].add(os.path.basename(path))
        return names

    @cached_property
    def _delivered_names(self) -> dict[str, set[str]]:
        """No lower layer need have these, so one that the command removed may have left no whiteout."""
        names = defaultdict(set)
        for path, version in self._layers.delivered.items():
            if version:
                names[parent_of(path)].add(os.path.basename(path))
        return names

    @cached_property
    def _above_delivered(self) -> set[str]:
        """Folders that a delivery copied up. They stay in the upper layer though the user removes them."""
        return folders_above(self._layers.delivered)

    def _is_as_delivered(self, path: str) -> bool:
        version = self._layers.delivered.get(path)
        with contextlib.suppress(OSError):
            return version is not None and version == version_of(Content.at(self._upper / path))
        return False

    def _look_through(self, folder: str, place: _Place) -> None:
        here = self._upper / folder
        if not os.access(here, os.R_OK | os.W_OK | os.X_OK):
            here.chmod(0o700)
        names = sorted(os.listdir(here))
        is_delivered = is_folder(self._layers.delivered.get(folder))  # which a kernel may mark as opaque
        emptied = place.emptied or (is_opaque(here) and not is_delivered)
        raced = place.raced or (emptied and self._changed_on_disk(folder))
        place = replace(
            place, rules=self._rules_in(folder, names) + place.rules, emptied=emptied, raced=raced
        )
        expected = self._names_below(folder) if emptied else self._delivered_names.get(folder, set())
        for name in sorted(expected - set(names)):
            self._removed(os.path.join(folder, name), place)
        for name in names:
            path, status = os.path.join(folder, name), (here / name).lstat()
            if is_whiteout(status):
                self._removed(path, place)
            elif name.lower() == ".git" or path.count("/") > DEEPEST:
                self._git_made |= name.lower() == ".git"
                self._writes.left_out.append(path)
            elif stat.S_ISDIR(status.st_mode) and path != DEBUG_FOLDER:
                self._wrote_folder(path, status, place)
            elif (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)) and not self._is_as_delivered(
                path
            ):
                self._wrote_file(path, status, place)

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
        lower = (*names_in(self._project, folder), *names_in(self._changeset.outputs_folder, folder))
        return {*lower, *self._pending_names.get(folder, ())}

    def _within(self, path: str, place: _Place) -> _Place:
        cache = place.cache or is_cache(self._upper / path, self._project / path)
        folded = cache or ignored(f"{self._project}/{path}/", place.rules)
        return replace(place, row=place.row or (f"{path}/" if folded else ""), cache=cache)

    def _kind(self, path: str) -> str:
        """Of what the command found there, leaving build output aside."""
        if path in self._seen:
            version = self._seen[path]
            return "" if version is None else "folder" if version.folder else "file"
        if (status := self._disk.status(path)) and stat.S_ISDIR(status.st_mode):
            return "folder"
        return "file" if status and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)) else ""

    def _is_users(self, path: str, place: _Place) -> bool:
        """What exists is the user's, unless it is in a cache and git does not track it."""
        if path in self._seen or not place.cache:
            return path in self._seen or bool(self._kind(path))
        if not self._kind(path):
            return False
        if place.row not in self._tracked:
            files = tracked_below(self._project, place.row)
            self._tracked[place.row] = files | folders_above(files)
        return path in self._tracked[place.row]

    def _wrote_folder(self, path: str, status: os.stat_result, place: _Place) -> None:
        inside, kind = self._within(path, place), self._kind(path)
        if kind == "file":
            self._removed(path, replace(place, cache=False))
        lowers = (self._layers.pending, self._changeset.outputs_folder, self._project)
        found = next(filter(None, (real_status(root, path) for root in lowers)), None)
        is_new = found is None or found.st_mode != status.st_mode or is_opaque(self._upper / path)
        left_over = found is None and path in self._above_delivered and path not in self._seen
        if is_new and not (left_over or self._is_as_delivered(path)):
            own = self._is_users(path, inside)
            self._writes.folders[path] = Written(status, "" if own else inside.row, inside.cache)
        self._look_through(path, inside)

    def _wrote_file(self, path: str, status: os.stat_result, place: _Place) -> None:
        if replaces_folder := self._kind(path) == "folder":
            self._remove_contents(path, replace(place, cache=False))
        row = place.row
        if not row and ignored(f"{self._project}/{path}", place.rules):
            row = f"{parent_of(path) or os.curdir}/*"
        if row and not (replaces_folder or self._is_users(path, place)):
            if not self._changed_on_disk(path):  # or it would hide the newer file
                self._writes.files[path] = Written(status, row, place.cache)
        elif self._can_change(path, place):
            self._writes.files[path] = Written(status)

    def _removed(self, path: str, place: _Place, with_its_folder: bool = False) -> None:
        if path in self._layers.delivered and self._layers.delivered[path] is None:
            return
        self._writes.cleared.append(path)
        kind = self._kind(path)
        if kind == "folder" and not with_its_folder:  # a cache goes with the user's folder that it is in
            place = self._within(path, place)
        if os.path.basename(path).lower() == ".git":
            self._git_removed = True
            self._writes.left_out.append(path)
        elif kind and not self._is_users(path, place):
            if not self._changed_on_disk(path):
                self._writes.removed_caches[path] = place.row
        elif kind:
            if kind == "folder":
                self._remove_contents(path, place)
            if self._can_change(path, place):
                self._writes.removed.append(path)

    def _remove_contents(self, folder: str, place: _Place) -> None:
        place = replace(place, cache=False, raced=place.raced or self._changed_on_disk(folder))
        for name in sorted(self._names_below(folder)):
            self._removed(f"{folder}/{name}", place, with_its_folder=True)

    def _changed_on_disk(self, path: str) -> bool:
        return bool((status := self._disk.status(path)) and status.st_ctime_ns > self._layers.started)

    def _can_change(self, path: str, place: _Place) -> bool:
        """Also counts the change against the limits."""
        status = None if path in self._seen else self._disk.status(path)
        if status and stat.S_ISREG(status.st_mode) and not is_large(status):
            if not os.access(self._project / path, os.R_OK):
                self._writes.unreadable.append(path)
                return False
            self._old_bytes += status.st_size
        if status and (place.raced or self._changed_on_disk(path)):
            self._writes.raced.add(path)
        self._count += 1
        check_size(self._count, self._old_bytes)
        return True


def check_size(files: int, old_bytes: int = 0) -> None:
    if files > MOST_FILES or old_bytes > MOST_OLD_BYTES:
        raise Refusal(
            f"It changed over {MOST_FILES:,} files or {MOST_OLD_BYTES >> 30} GB of old ones, too much "
            "to review, so nothing that it wrote was kept. Run it with outside=true."
        )
