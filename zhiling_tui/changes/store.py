"""The changeset: what a session proposes, kept outside the project, and the project as seen through it."""

import contextlib
import os
import stat
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.language import tr
from zhiling_tui.base.paths import private_folder
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.blobs import Blobs, Version, status_of, text_of
from zhiling_tui.changes.lines import compare, split_lines
from zhiling_tui.changes.records import (
    FORMAT,
    Change,
    Checkpoint,
    Comment,
    Entry,
    Index,
    Output,
    damaged,
    dump,
    load,
    revision_of,
)
from zhiling_tui.sessions.owner import confirm_ownership

__all__ = ["Change", "Changeset", "Comment", "Version"]

_MOST_LINKS = 40
_LONGEST_NAME, _LONGEST_PATH = 255, 4000

_UMASK = os.umask(0o077)
os.umask(_UMASK)


class Changeset:
    def __init__(self, project: Path, folder: Path) -> None:
        self.project = Path(os.path.realpath(project))
        self.folder = folder
        self.blobs = Blobs(folder / "blobs")
        self.journal_file = folder / "journal.json"
        self.lock = threading.RLock()
        self._changes: dict[str, Change] = {}
        self._in_transaction = False
        self._awaited: Counter[str] = Counter()  # blobs handed out but not yet staged or recorded
        # For each running command: the version that it found at each path that is or becomes pending.
        self.watchers: list[dict[str, Version | None]] = []
        self.reload()

    @property
    def outputs_folder(self) -> Path:
        return (self.folder / "layers" / "outputs").resolve()

    def reload(self) -> None:
        with self.lock:
            self._take(self._read_index())

    def changes(self) -> list[Change]:
        with self.lock:
            return [self._changes[path] for path in sorted(self._changes)]

    def get(self, path: str) -> Change | None:
        with self.lock:
            return self._changes.get(path)

    def select(self, paths: list[str] | None) -> list[Change]:
        """The changes at or below the paths that the user named, with both halves of each move."""
        with self.lock:
            if paths is None:
                return self.changes()
            chosen = {name for path in paths for name in self._named_by(path)}
            chosen |= {self._changes[name].other_half or name for name in chosen}
            return [self._changes[name] for name in sorted(chosen)]

    def origin(self, change: Change) -> Version | None:
        """What the proposal is compared with: its base, or that of the file it was moved from."""
        return (self.get(change.moved_from or "") or change).base

    def blob_path(self, version: Version) -> Path:
        return self.blobs.path(version)

    def content(self, version: Version | None) -> bytes:
        return self.blobs.path(version).read_bytes() if version else b""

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

    def source(self, path: str) -> Path:
        """The file on disk that holds this path's bytes in the pending view."""
        with self.lock:
            file = self.locate(path)
            self._require_file(path, file)
            change = self._changes.get(self._relative(file) or "")
            return (
                self.blob_path(change.proposed) if change and change.proposed else self._built(file) or file
            )

    # Proposing

    def write(self, path: str, data: bytes, label: str = "") -> Change | None:
        with self.lock:
            relative = self.writable(path)
            if path.endswith("/"):
                raise Refusal(f"{path} names a folder. Give the path of a file.")
            self._require_room(path, relative)
            current = self.current(relative)
            mode = current.mode if current else 0o666 & ~_UMASK
            return self.stage(relative, self.blobs.put(data, mode), label)

    def delete(self, path: str, label: str = "") -> Change | None:
        with self.lock:
            relative = self.writable(path, follow=False)
            self._require_file(path, self.project / relative)
            if built := self._built(self.project / relative):
                built.unlink()
            return self.stage(relative, None, label)

    def move(self, path: str, to: str, label: str = "") -> Change | None:
        """Returns the change at the destination."""
        with self.lock:
            old, new = self.writable(path, follow=False), self.writable(to, follow=False)
            self._require_file(path, self.project / old)
            if to.endswith("/") or self._kind(self.project / new) == "folder":
                raise Refusal(f"{to} is a folder. Give the file's whole new path.")
            if self._kind(self.project / new) != "missing":
                raise Refusal(f"{to} already exists. Delete it first, or choose another name.")
            self._require_room(to, new)
            if self._built(self.project / old):
                raise Refusal(f"{path} is git-ignored output of a command. Move it with a command.")
            with self.transaction():
                was = self._changes.get(old) or Change(old, None, None)
                label = label or was.label
                version = self.current(old)
                self.stage(old, None, label)
                arrived = self.stage(new, version, label)
                left = self._changes.get(was.moved_from or old)
                if arrived and left and arrived.base is None:
                    arrived = replace(arrived, comments=was.comments, user_edits=was.user_edits)
                    self.put(replace(left, moved_to=new, comments=left.comments if was.moved_from else ()))
                    self.put(replace(arrived, moved_from=left.path))
                return self._changes.get(new)

    def stage(self, path: str, proposed: Version | None, label: str = "") -> Change | None:
        """Propose a stored version, or a deletion, for a real path as `writable` gives it."""
        with self.transaction():
            change = self._changes.get(path) or Change(path, self._base(path), None)
            for seen in self.watchers:
                seen.setdefault(path, change.base)
            self.release(proposed)
            return self.put(replace(change, proposed=proposed, label=change.label or label))

    def pair(self, old: str, new: str) -> None:
        """Let a deletion and a creation read as one move."""
        left, arrived = self.get(old), self.get(new)
        if left and arrived and not (left.proposed or left.moved_to or arrived.base or arrived.moved_from):
            with self.transaction():
                self.put(replace(left, moved_to=new))
                self.put(replace(arrived, moved_from=old))

    def adopt(self, file: Path) -> Version:
        """Move a scratch file or link into the store, for `stage`. It is never loaded."""
        with self.lock:
            version = self.blobs.adopt(file)
            self._awaited[version.blob] += 1
            return version

    def snapshot(self, path: str) -> Version | None:
        """Store what the project holds at a real path now, for `undo.record`."""
        with self.lock:
            version = self.blobs.snapshot(self.project / path)
            if version:
                self._awaited[version.blob] += 1
            return version

    def release(self, version: Version | None) -> None:
        """Let go of a version from `adopt` or `snapshot`. Staging or recording it does so too."""
        with self.lock:
            if version and version.blob in self._awaited:
                self._awaited -= Counter([version.blob])

    def discard(self, paths: list[str] | None) -> list[str]:
        with self.lock:
            chosen = [change.path for change in self.select(paths)]
            if chosen:
                with self.transaction():
                    self.drop(chosen)
                self.collect()
            return chosen

    # Keeping the record

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is changed inside is stored at once, or, after an error, not at all."""
        with self.lock:
            if self._in_transaction:
                yield
                return
            before = self._index()
            self._in_transaction = True
            try:
                yield
                if (after := self._index()) != before:
                    confirm_ownership()
                    write_atomically(private_folder(self.folder) / "index.json", dump(after), mode=0o600)
            except BaseException:
                self._take(before)
                raise
            finally:
                self._in_transaction = False

    def put(self, change: Change) -> Change | None:
        """Store a change. If its content is new, it is counted again and its decisions start afresh."""
        with self.transaction():
            if change.other_half and (change.base if change.moved_from else change.proposed):
                change = self._unpair(change)
            if change.base == change.proposed:
                self._unpair(change)
                self._changes.pop(change.path, None)
                return None
            revision = revision_of(self.origin(change), change.proposed, change.other_half)
            if revision != change.revision:
                added, removed = self._count(change)
                change = replace(change, revision=revision, added=added, removed=removed, conflict=False)
                change = replace(change, accepted=frozenset(), rejected=frozenset())
            self._changes[change.path] = change
            return change

    def drop(self, paths: list[str]) -> None:
        """Forget changes. Both halves of a move must be named."""
        with self.transaction():
            for path in paths:
                self._changes.pop(path, None)

    def entry(self, version: Version) -> Entry:
        """One that is damaged costs its undo, and not the session."""
        file = self.blob_path(version)
        return load(file, Entry) or Entry([], unsaved=[str(file)])

    def collect(self) -> None:
        """Remove the blobs that nothing refers to."""
        with self.lock:
            if self._in_transaction or self.journal_file.exists():
                return
            used = [
                version for change in self._changes.values() for version in (change.base, change.proposed)
            ]
            used += [version for seen in self.watchers for version in seen.values()]
            for stored in self.checkpoints:
                then = (load(self.blob_path(stored), Checkpoint) or Checkpoint([], None)).changes
                used += [stored, *(version for change in then for version in (change.base, change.proposed))]
            for stored in self.undoable + self.redoable:
                used.append(stored)
                used += [
                    version for step in self.entry(stored).steps for version in (step.before, step.after)
                ]
            self.blobs.keep_only({version.blob for version in used if version} | set(self._awaited))

    def _read_index(self) -> Index:
        file = self.folder / "index.json"
        index = load(file, Index) if file.exists() else Index()
        if index is None or index.format != FORMAT:
            raise damaged(file)
        return index

    def _index(self) -> Index:
        history = [*self.undoable], [*self.redoable], self.committed
        return Index(
            FORMAT,
            [*self._changes.values()],
            *history,
            {**self.outputs},
            {**self.removed_folders},
            [*self.checkpoints],
        )

    def _take(self, index: Index) -> None:
        self._changes = {change.path: change for change in index.changes}
        self.undoable: list[Version] = index.undoable
        self.redoable: list[Version] = index.redoable
        self.committed: str = index.committed
        self.outputs: dict[str, Output] = index.outputs
        self.removed_folders: dict[str, int] = index.removed_folders
        self.checkpoints: list[Version] = index.checkpoints

    def _unpair(self, change: Change) -> Change:
        other = self._changes.get(change.other_half or "")
        if other:
            self.put(replace(other, moved_from=None, moved_to=None))
        return replace(change, moved_from=None, moved_to=None)

    def _count(self, change: Change) -> tuple[int, int]:
        old, new = text_of(self.blobs.get(self.origin(change))), text_of(self.blobs.get(change.proposed))
        if old is None or new is None or change.moved_to:
            return 0, 0
        blocks = compare(split_lines(old.text), split_lines(new.text))
        return sum(b.new_end - b.new_start for b in blocks), sum(b.old_end - b.old_start for b in blocks)

    def _named_by(self, path: str) -> list[str]:
        if path in self._changes:
            return [path]
        for follow in (False, True):
            with contextlib.suppress(Refusal):
                name = self.writable(path, follow=follow)
                found = [p for p in self._changes if name in (".", p) or p.startswith(name + "/")]
                if path and (found or name == "."):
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
        return None if self._hidden(path) else self.blobs.snapshot(self.project / path)

    def current(self, path: str) -> Version | None:
        change = self._changes.get(path)
        return change.proposed if change else self._base(path)

    def _hidden(self, relative: str | None) -> bool:
        """Whether a folder above is, on disk, a file or link that the changeset removes."""
        above = [self._changes.get(parent) for parent in parents_of(relative or "")]
        return any(change and change.base for change in above)

    def _link_target(self, file: Path) -> str | None:
        relative = self._relative(file)
        if change := self._changes.get(relative or ""):
            is_link = change.proposed and change.proposed.link
            return os.fsdecode(self.content(change.proposed)) if is_link else None
        return os.readlink(file) if os.path.islink(file) and not self._hidden(relative) else None

    def _built(self, file: Path) -> Path | None:
        """Where a command's folded output for this path lies, if there is one."""
        if not self.outputs or not (relative := self._relative(file)) or relative in self._changes:
            return None
        built = self.outputs_folder / relative
        return built if os.path.isfile(built) and os.path.realpath(built) == str(built) else None

    def _kind(self, file: Path) -> str:
        relative = self._relative(file)
        change = self._changes.get(relative or "")
        if (change and change.proposed) or self._built(file):
            return "file"
        try:
            status = None if change or self._hidden(relative) else status_of(file)
        except OSError as error:
            raise Refusal(f"{relative or file} cannot be reached: {error.strerror}.") from None
        if status is None:
            below = f"{relative}/"
            filled = relative and any(c.proposed for p, c in self._changes.items() if p.startswith(below))
            return "folder" if filled else "missing"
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


def parents_of(path: str) -> list[str]:
    """The folders above a relative path, outermost first."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def _check_spelling(path: str) -> None:
    try:
        raw = os.fsencode(path)
    except UnicodeError:
        raw = b"\0"
    if b"\0" in raw:
        raise Refusal("That path holds a character that no file name can have.")
    if len(raw) > _LONGEST_PATH or max(map(len, raw.split(b"/"))) > _LONGEST_NAME:
        raise Refusal(f"That path is too long: at most {_LONGEST_NAME} bytes a name, {_LONGEST_PATH} in all.")
