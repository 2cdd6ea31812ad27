"""The changeset: the project as seen through a session's pending changes, and proposing more of them."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.files import umask
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.store.blobs import Version, folder_version, is_folder, status_of
from zhiling_tui.changes.store.ledger import Ledger
from zhiling_tui.changes.store.overlay_format import (
    changed_since,
    is_real_folder,
    real_status,
    remove_empty_folders,
)
from zhiling_tui.changes.store.paths import parent_of, parents_of
from zhiling_tui.changes.store.records import Change, Comment
from zhiling_tui.settings.closed_paths import ClosedPath, Denied, closing_rule

__all__ = ["Change", "Changeset", "Comment"]

_MOST_LINKS = 40
_LONGEST_NAME, _LONGEST_PATH = 255, 4000


class Changeset(Ledger):
    """The pending view of a project: the disk, plus one session's changes."""

    closed: list[ClosedPath] = []

    def select(self, paths: list[str] | None, *, discarding: bool = False) -> list[Change]:
        """The changes at or below the paths that the user named, with those that are linked to them."""
        with self.lock:
            if paths is None:
                return self.all_changes()
            chosen: dict[str, Change] = {}
            ahead = [change for path in paths for change in self._named_by(path)]
            for change in ahead:
                for each in self.linked(change) if change.path not in chosen else ():
                    chosen[each.path] = each
                    ahead += self._needed_by(each, discarding)
            return [chosen[path] for path in sorted(chosen)]

    def _needed_by(self, change: Change, discarding: bool) -> list[Change]:
        """Where a file and a folder trade places: the folder for a path to be in, and all that must leave."""

        def sides(each: Change) -> tuple[Version | None, Version | None]:
            return (each.proposed, each.base) if discarding else (each.base, each.proposed)

        old, new = sides(change)
        if new is None:
            return []
        above = filter(None, map(self._changes.get, parents_of(change.path)))
        needed = [each for each in above if (there := sides(each)[0]) and not there.folder]
        return needed + (self.below(change.path) if is_folder(old) and not new.folder else [])

    # The pending view

    def locate(self, path: str, *, follow: bool = True) -> Path:
        """The real absolute path, which may be outside. Without `follow`, a last link stands for itself."""
        _check_spelling(path)
        here, links = Path("/"), 0
        ahead = list(reversed((self.project / os.path.expanduser(path)).parts[1:]))
        with self.lock:
            while ahead:
                name = ahead.pop()
                here = here.parent if name == ".." else here / name
                target = self._link_target(here) if ahead or follow else None
                if target is not None:
                    links += 1
                    if links > _MOST_LINKS:
                        raise Refusal(f"{path} leads into a loop of symbolic links.")
                    ahead += reversed((here.parent / target).parts[1:])
                    here = Path("/")
        return here

    def writable(self, path: str, *, follow: bool = True) -> str:
        relative = self._relative(self.locate(path, follow=follow))
        if relative is None:
            raise Refusal(f"{path} is outside the project ({self.project}). Give a path relative to it.")
        if ".git" in relative.lower().split("/"):
            raise Refusal(f"{path} is in .git, which cannot be changed. Use a git command.")
        return relative

    def require_open(self, path: str, *, editing: bool = False) -> None:
        """Raise if a rule closes the path, or where it leads."""
        for follow in (False, True) if self.closed else ():
            place = self.locate(path, follow=follow)
            name = f"{place}/" if os.path.isdir(place) else str(place)
            if closed := closing_rule(self.closed, name, editing=editing):
                raise Denied(path, closed.rule)

    def source(self, path: str) -> Path:
        """The file on disk that holds this path's bytes in the pending view."""
        with self.lock:
            self.require_open(path)
            file = self.locate(path)
            self._require_file(path, file)
            change = self._changes.get(self._relative(file) or "")
            return (
                self.blob_path(change.proposed) if change and change.proposed else self._built(file) or file
            )

    def current(self, path: str) -> Version | None:
        change = self._changes.get(path)
        return change.proposed if change else self._base(path)

    def first_home(self, path: str) -> str | None:
        """Where on disk the content lies that this path shows, edited or not. None if it is new."""
        change = self._changes.get(path)
        if change is None:
            return path
        return change.came_from or (path if change.base and not self.destination(path) else None)

    def new_folder(self, path: str) -> Version:
        """The folder that `mkdir` would make here."""
        parent = self._changes.get(parent_of(path))
        if parent and parent.proposed:
            inherited = parent.proposed.mode
        else:
            inherited = status.st_mode if (status := status_of((self.project / path).parent)) else 0
        return folder_version(0o777 & ~umask() | inherited & stat.S_ISGID)

    # Proposing

    def write(self, path: str, data: bytes, label: str = "") -> Change | None:
        with self.lock:
            self.require_open(path, editing=True)
            relative = self.writable(path)
            if path.endswith("/"):
                raise Refusal(f"{path} names a folder. Give the path of a file.")
            self._require_room(path, relative)
            current = self.current(relative)
            mode = current.mode if current else 0o666 & ~umask()
            if built := self._built(self.project / relative):
                mode = stat.S_IMODE(built.stat().st_mode)
            return self.stage(relative, self.blobs.put(data, mode), label)

    def delete(self, path: str, label: str = "") -> Change | None:
        with self.transaction():
            relative = self.writable(path, follow=False)
            self._require_file(path, self.project / relative)
            self._remove_built(relative)
            change = self.stage(relative, None, label)
            self.drop_emptied_folders([relative])
            return change

    def move(self, path: str, to: str, label: str = "") -> Change | None:
        """Returns the change at the destination."""
        with self.transaction():
            old, new = self.writable(path, follow=False), self.writable(to, follow=False)
            self._require_file(path, self.project / old)
            if to.endswith("/") or self._kind(self.project / new) == "folder":
                raise Refusal(f"{to} is a folder. Give the file's whole new path.")
            if self._kind(self.project / new) != "missing":
                raise Refusal(f"{to} already exists. Delete it first, or choose another name.")
            self._require_room(to, new)
            if self._built(self.project / old):
                raise Refusal(f"{path} is git-ignored output of a command. Move it with a command.")
            was = self._changes.get(old) or Change(old, None, None)
            label = label or was.label
            version, home = self.current(old), self.first_home(old)
            self._remove_built(old)
            if left := self.stage(old, None, label):
                self.put(replace(left, comments=(), user_edits=""))
            if arrived := self.stage(new, version, label):
                self.put(replace(arrived, comments=was.comments, user_edits=was.user_edits))
            if home:
                self.link(home, new)
            self.drop_emptied_folders([old])
            return self._changes.get(new)

    def stage(self, path: str, proposed: Version | None, label: str = "") -> Change | None:
        """Propose a stored version, or a deletion, for a real path as `writable` gives it."""
        with self.transaction():
            if proposed:
                self._make_folder(parent_of(path), label)
            change = self._changes.get(path) or Change(path, self._base(path), None)
            for seen in self.watchers:
                seen.setdefault(path, change.base)
            self.release(proposed)
            found = change.proposed if path in self._changes else change.base
            self.staged[path] = self.staged.get(path, (found, None))[0], proposed
            return self.put(replace(change, proposed=proposed, label=change.label or label))

    @contextlib.contextmanager
    def by_user(self) -> Iterator[None]:
        """What is staged in here is not the agent's work, so no receipt counts it."""
        with self.lock:
            by_agent = dict(self.staged)
            try:
                yield
            finally:
                self.staged = by_agent

    def discard(self, paths: list[str] | None) -> list[str]:
        """Returns the paths as review lists them."""
        with self.lock:
            chosen = {change.path for change in self.select(paths, discarding=True)}
            listed = [change.path for change in self.changes() if change.path in chosen]
            if chosen:
                with self.transaction():
                    self.drop(chosen)
                    self.drop_emptied_folders(chosen)
                self.collect()
            if paths is None:  # an ignored folder with no file in it has no row to be discarded by
                remove_empty_folders(self.outputs_folder)
            return listed

    def _make_folder(self, path: str, label: str) -> None:
        change = self._changes.get(path)
        if change and is_folder(change.base) and not change.proposed:
            self.stage(path, change.base, label)
        elif not (is_folder(change.proposed) if change else self.disk().is_folder(path)):
            self._make_folder(parent_of(path), label)  # first, since its mode is inherited
            self.stage(path, self.new_folder(path), label)

    def _named_by(self, path: str) -> list[Change]:
        if path in self._changes:
            return [self._changes[path], *self.below(path)]
        for follow in (False, True):
            with contextlib.suppress(Refusal):
                name = self.writable(path, follow=follow)
                if path and name == ".":
                    return self.all_changes()
                if found := [*filter(None, [self._changes.get(name)]), *self.below(name)]:
                    return found
        raise UserError(
            tr(
                f"No change is pending for {one_line(path)}. `zhiling diff` shows what is.",
                f"{one_line(path)} 没有待审阅的更改。可用 `zhiling diff` 查看。",
            )
        )

    def _relative(self, file: Path) -> str | None:
        return file.relative_to(self.project).as_posix() if file.is_relative_to(self.project) else None

    def _base(self, path: str) -> Version | None:
        return self.blobs.keep(self.disk().read(path))

    def _hidden(self, relative: str | None) -> bool:
        """Whether a change above, or build output, puts this path as it is on disk out of the view."""
        if not relative:
            return False
        above = filter(None, map(self._changes.get, parents_of(relative)))
        if any(not (is_folder(change.base) and is_folder(change.proposed)) for change in above):
            return True
        for path in (*parents_of(relative), relative) if self.outputs else ():
            if (built := real_status(self.outputs_folder, path)) and not stat.S_ISDIR(built.st_mode):
                return not changed_since(self.project, path, built.st_ctime_ns)
        return False

    def _link_target(self, file: Path) -> str | None:
        relative = self._relative(file)
        if change := self._changes.get(relative or ""):
            is_link = change.proposed and change.proposed.link
            return os.fsdecode(self.content(change.proposed)) if is_link else None
        if built := self._built(file):
            return os.readlink(built) if built.is_symlink() else None
        return os.readlink(file) if os.path.islink(file) and not self._hidden(relative) else None

    def _built(self, file: Path) -> Path | None:
        """Where the file or link lies that a command built at this path, if no real file is newer."""
        if not self.outputs or not (relative := self._relative(file)) or relative in self._changes:
            return None
        built = real_status(self.outputs_folder, relative)
        if not built or not (stat.S_ISREG(built.st_mode) or stat.S_ISLNK(built.st_mode)):
            return None
        outdated = changed_since(self.project, relative, built.st_ctime_ns)
        return None if outdated else self.outputs_folder / relative

    def _remove_built(self, relative: str) -> None:
        built = real_status(self.outputs_folder, relative) if self.outputs else None
        if built and not stat.S_ISDIR(built.st_mode):
            (self.outputs_folder / relative).unlink()

    def _kind(self, file: Path) -> str:
        relative = self._relative(file)
        if change := self._changes.get(relative or ""):
            return "folder" if is_folder(change.proposed) else "file" if change.proposed else "missing"
        try:
            if self._built(file):
                return "file"
            status = None if self._hidden(relative) else status_of(file)
        except OSError as error:
            raise Refusal(f"{relative or file} cannot be reached: {error.strerror}.") from None
        if status is None:
            built = relative and is_real_folder(self.outputs_folder, relative)
            return "folder" if built else "missing"
        if stat.S_ISDIR(status.st_mode):
            return "folder"
        return "file" if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode) else "special file"

    def _require_file(self, path: str, file: Path) -> None:
        kind = self._kind(file)
        if kind == "missing":
            change = self._changes.get(self._relative(file) or "")
            if change and change.moved_to:
                raise Refusal(f"{path} does not exist: it was moved to {change.moved_to}.")
            raise Refusal(f"{path} does not exist{': it was deleted' if change else ''}.")
        if kind != "file":
            raise Refusal(f"{path} is a {kind}, not a regular file.")

    def _require_room(self, path: str, relative: str) -> None:
        if (kind := self._kind(self.project / relative)) not in ("file", "missing"):
            raise Refusal(f"{path} is a {kind}, not a regular file.")
        for parent in parents_of(relative):
            if self._kind(self.project / parent) not in ("folder", "missing"):
                raise Refusal(f"{path} cannot be made, because {parent} is a file.")


def _check_spelling(path: str) -> None:
    try:
        raw = os.fsencode(path)
    except UnicodeError:
        raw = b"\0"
    if b"\0" in raw:
        raise Refusal("That path holds a character that no file name can have.")
    if len(raw) > _LONGEST_PATH or max(map(len, raw.split(b"/"))) > _LONGEST_NAME:
        raise Refusal(f"That path is too long: at most {_LONGEST_NAME} bytes a name, {_LONGEST_PATH} in all.")
