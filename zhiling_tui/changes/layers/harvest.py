"""Taking what a command wrote, which is its upper layer, into the changeset."""

import contextlib
import os
import shutil
import stat
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from zhiling_tui.base.files import own_folder, remove_tree
from zhiling_tui.base.whiteouts import make_whiteout
from zhiling_tui.changes.diffing.merge import Clash, merge
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.layers.moves import Moves
from zhiling_tui.changes.layers.pending import PendingLayer
from zhiling_tui.changes.layers.survey import Layers, Survey, Written, check_size
from zhiling_tui.changes.rebuildable import is_compiled
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Version, folder_version
from zhiling_tui.changes.store.overlay_format import DEBUG_FOLDER, is_real_folder, real_status
from zhiling_tui.changes.store.paths import folders_above, implied_folders, parents_of

RACED = "raced"
_WORTH_COLLECTING = 2**20  # bytes of earlier proposals that a command replaced


@dataclass
class Harvest:
    """A report, by path, of what became of the files that a sandboxed command wrote."""

    changed: list[str] = field(default_factory=list)
    clashed: list[str] = field(default_factory=list)
    raced: list[str] = field(default_factory=list)
    built: list[str] = field(default_factory=list)  # output rows
    left_out: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)  # by the user's rules, and so dropped


class Harvester:
    """Sorts one command's writes into changes and build output, by where their bytes came from."""

    def __init__(self, changeset: Changeset, layer: PendingLayer, layers: Layers) -> None:
        self._changeset, self._layer, self._layers = changeset, layer, layers
        self._upper, self._seen, self._outputs = layers.upper, layers.seen, changeset.outputs_folder
        self._writes = writes = Survey(changeset, layers).run()
        self._result = Harvest(left_out=writes.left_out, unreadable=writes.unreadable)
        self._staged: dict[str, tuple[Version | None, Version | None]] = {}

    def harvest(self, label: str) -> Harvest:
        changeset, writes = self._changeset, self._writes
        self._keep_debug_logs()
        for path, written in writes.files.items():
            if stat.S_ISREG(written.status.st_mode) and not os.access(self._upper / path, os.R_OK):
                (self._upper / path).chmod(stat.S_IRUSR)
        with changeset.transaction():
            replaced = [*writes.removed, *(path for path, written in writes.files.items() if not written.row)]
            left = {path: version for path in replaced if (version := self._found_at(path))}
            moves = Moves(writes, left, self._layers, changeset.blobs)
            homes = {new: changeset.first_home(old) for new, old in moves.sources.items()}
            reviewed = self._for_review(moves, left)
            check_size(len(reviewed))
            self._keep_outputs(reviewed)
            self._stage_all(reviewed, moves, left, label)
            for new, home in homes.items():
                if home:
                    changeset.link(home, new)
            copies = outputs.promote_copies(changeset, writes.removed)
        implied = implied_folders(self._staged)
        self._result.changed = sorted([*(self._staged.keys() - implied), *copies])
        self._result.built = [row for row in self._result.built if row in changeset.outputs]
        self._layer.save_times()
        if sum(version.size for path, version in left.items() if path in self._seen) > _WORTH_COLLECTING:
            changeset.collect()
        return self._result

    def _found_at(self, path: str) -> Version | None:
        return self._seen[path] if path in self._seen else self._changeset.current(path)

    def _for_review(self, moves: Moves, left: dict[str, Version]) -> set[str]:
        """What the user had is never build output, whatever name it ends under."""
        writes, arrived = self._writes, set(moves.sources.values())
        # After `gzip data.csv`, the ignored archive is all that is left of the data.
        used_up = any(
            not (path in arrived or left[path].folder or is_compiled(path))
            and self._changeset.first_home(path)
            for path in left.keys() & writes.removed
        )
        reviewed = {
            path
            for path, written in (writes.folders | writes.files).items()
            if not written.row
            or path in moves.sources
            or (used_up and not written.cache and not is_compiled(path))
        }
        return reviewed | (folders_above(reviewed) & writes.folders.keys())

    def _keep_debug_logs(self) -> None:
        """Once this folder exists it is mounted as it is, and commands write to it directly."""
        if is_real_folder(self._upper, DEBUG_FOLDER) and os.listdir(logs := self._upper / DEBUG_FOLDER):
            folder = own_folder(self._changeset.project, "debug")
            shutil.copytree(logs, folder, symlinks=True, dirs_exist_ok=True)

    # Build output

    def _keep_outputs(self, reviewed: set[str]) -> None:
        writes, rows = self._writes, set()
        gone = [
            p for p in [*writes.cleared, *(reviewed & writes.files.keys())] if real_status(self._outputs, p)
        ]
        for path in gone:
            remove_tree(self._outputs / path)
        for path, written in writes.folders.items():
            if path not in reviewed:
                self._make_folder(path, written.status.st_mode)
        for path, row in writes.removed_caches.items():
            make_whiteout(self._make_room(path))
            rows.add(row)
        for path, written in writes.files.items():
            if path not in reviewed:
                (self._upper / path).rename(self._make_room(path))
                rows.add(written.row)
        outputs.recount(self._changeset, rows.union(self._changeset.outputs if gone else ()))
        self._result.built = sorted(rows)

    def _make_room(self, path: str) -> Path:
        if (folder := os.path.dirname(path)) and not is_real_folder(self._outputs, folder):
            self._make_folder(folder, (self._upper / folder).stat().st_mode)
        remove_tree(self._outputs / path)
        return self._outputs / path

    def _make_folder(self, path: str, mode: int) -> None:
        for folder in (*parents_of(path), path):
            if not is_real_folder(self._outputs, folder):
                remove_tree(self._outputs / folder)
                (self._outputs / folder).mkdir()
                (self._outputs / folder).chmod((self._upper / folder).stat().st_mode | stat.S_IRWXU)
        (self._outputs / path).chmod(stat.S_IMODE(mode) | stat.S_IRWXU)

    # Changes

    def _stage_all(self, reviewed: set[str], moves: Moves, left: dict[str, Version], label: str) -> None:
        writes = self._writes
        for path in writes.removed:
            self._stage(path, None, label)
        for path in sorted(reviewed):
            if path in writes.folders:
                self._stage(path, folder_version(writes.folders[path].status.st_mode), label)
                continue
            known = left.get(path if path in moves.unchanged else moves.sources.get(path, ""))
            version = self._version(path, writes.files[path], known)
            self._layer.note_written(path, version, writes.files[path].status.st_mtime_ns)
            self._stage(path, version, label)

    def _version(self, path: str, written: Written, known: Version | None) -> Version:
        version = known or outputs.take(self._changeset, self._upper / path)
        return version if version.link else replace(version, mode=stat.S_IMODE(written.status.st_mode))

    def _stage(self, path: str, written: Version | None, label: str) -> None:
        """Merged with whatever happened to the path in the view while the command ran."""
        changeset, get = self._changeset, self._changeset.blobs.get
        now, clashed, proposed = changeset.current(path), False, written
        if self._seen.get(path, now) != now and path not in self._staged:
            sides = get(self._seen[path]), get(now), get(written)
            try:
                merged = merge(*sides)
            except Clash:
                clashed, merged = True, sides[2]
                with contextlib.suppress(Clash):
                    merged = merge(*sides, "markers")
            proposed = changeset.blobs.keep(merged)
            changeset.release(written)
        raced = path in self._writes.raced and proposed != now
        change = changeset.stage(path, proposed, label or (RACED if raced else ""))
        if change and clashed:
            changeset.put(replace(change, marked=True))
            self._result.clashed.append(path)
        if change and raced and not (now and now.folder):
            self._result.raced.append(path)
        before = self._staged.pop(path, (now, None))[0]
        if proposed != before:
            self._staged[path] = before, proposed
