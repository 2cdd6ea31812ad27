"""Git in the sandbox: it writes to scratch layers, which are checked and thrown away after each command."""

import filecmp
import os
import re
import stat
from dataclasses import dataclass, replace
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.whiteouts import is_opaque, is_whiteout
from zhiling_tui.changes.git import git_folders, repository_top, staged_entries
from zhiling_tui.changes.rebuildable import is_cache
from zhiling_tui.changes.store.overlay_format import everything_below, names_in, real_status
from zhiling_tui.changes.store.paths import parents_of
from zhiling_tui.changes.wording import named
from zhiling_tui.shell.exposure import Layout

_STASHES = re.compile(r"\bgit\b[^;&|\n]*\bstash\b")
_PACKS = ("objects/pack", "modules/*/objects/pack", "modules/*/*/objects/pack")
# Paths in a git folder. Those of a submodule or a worktree begin with that one's own folder.
_OWNER = r"(?P<owner>(?:(?:modules/.+?|worktrees/[^/]+)/)??)"
_REF = re.compile(
    _OWNER + r"(?P<name>(?:refs|reftable|logs/refs/stash)(?:/.+)?|packed-refs|"
    r"(?:MERGE_|CHERRY_PICK_|REVERT_)?HEAD)"
)
_BOOKKEEPING = re.compile(_OWNER + r"(?:(?:objects|logs|lfs|rr-cache)(?:/.+)?|[A-Z_]+|sharedindex\..+)")


class Dropped(Refusal):
    """A command left the repository in a state that cannot be kept, so none of its writes are."""


@dataclass(frozen=True)
class _Layer:
    """A real folder, and the upper layer that takes a command's writes to it."""

    folder: Path
    upper: Path

    def written(self) -> list[str]:
        """Each file that was written, and each file or folder that was removed."""
        paths = []
        for path, status in everything_below(self.upper, ""):
            if not stat.S_ISDIR(status.st_mode):
                paths.append(path)
            elif self._hides(path):
                gone = set(names_in(self.folder, path)) - set(names_in(self.upper, path))
                paths += [f"{path}/{name}" for name in sorted(gone)]
        return paths

    def file(self, path: str) -> Path | None:
        """Where the regular file lies that the command left at a path."""
        status, root = real_status(self.upper, path), self.upper
        if status is None and not any(map(self._hides, parents_of(path))):
            status, root = real_status(self.folder, path), self.folder
        return root / path if status and stat.S_ISREG(status.st_mode) else None

    def differs(self, path: str) -> bool:
        old, new = real_status(self.folder, path), real_status(self.upper, path)
        if new is None or is_whiteout(new):
            return old is not None
        if old is None or stat.S_IFMT(old.st_mode) != stat.S_IFMT(new.st_mode):
            return True
        if stat.S_ISLNK(new.st_mode):
            return os.readlink(self.folder / path) != os.readlink(self.upper / path)
        return not filecmp.cmp(self.folder / path, self.upper / path, shallow=False)

    def _hides(self, folder: str) -> bool:
        """Whether what the real folder holds is gone."""
        for path in (*parents_of(folder), folder):
            status = real_status(self.upper, path)
            if status and (not stat.S_ISDIR(status.st_mode) or is_opaque(self.upper / path)):
                return True
        return False


class GitScratch:
    """The scratch layers of one command. There are none if the project is in no repository."""

    def __init__(self, project: Path, run_folder: Path, command: str) -> None:
        self._project, self._run_folder = project, run_folder
        self._top = top = repository_top(project)
        self._stashes = bool(top and _STASHES.search(command))
        self._git = [self._cover(folder) for folder in git_folders(top)] if top else []
        # A stash also rewrites the files around a project that is a subfolder. For any other command they
        # stay read-only, so that a job which writes there fails at once and not at its end.
        is_subfolder = top and top != project and not run_folder.is_relative_to(top)
        self._around = self._cover(top) if top and is_subfolder and self._stashes else None

    def _cover(self, folder: Path) -> _Layer:
        upper = self._run_folder / f"git-{len(os.listdir(self._run_folder))}"
        upper.mkdir()
        return _Layer(folder, upper)

    def add_to(self, layout: Layout) -> Layout:
        in_tmp = tuple(f"{path}/" for _, path in layout.private)
        hidden_top = self._top != self._project and str(self._top).startswith(in_tmp)
        # Git touches a pack that holds an object it is about to write, which would copy all of the pack.
        packs = [str(path) for layer in self._git for each in _PACKS for path in layer.folder.glob(each)]
        return replace(
            layout,
            git=[(str(each.folder), str(each.upper)) for each in (self._around, *self._git) if each],
            kept=[str(self._top), *layout.kept] if hidden_top else layout.kept,
            frozen=layout.frozen + packs,
        )

    @property
    def was_reset(self) -> bool:
        """Whether git put files back wholesale, as a stash does."""
        written = (path for layer in self._git for path in layer.written())
        return self._stashes or any(path.endswith(("ORIG_HEAD", "logs/HEAD")) for path in written)

    def check(self) -> list[str]:
        """What the command changed here that is lost. Raises `Dropped` if its other writes depend on that."""
        lost = []
        for layer in self._git:
            written = layer.written()
            owners = {found["owner"] for path in written if (found := _REF.fullmatch(path))}
            owners = {owner for owner in owners if "logs" not in owner.split("/")[2:]}
            if moved := [owner + ref for owner in sorted(owners) for ref in _moved_refs(layer, owner)]:
                raise Dropped(
                    f"It left git's HEAD, a ref or the stash changed ({named(moved, 5)}), which cannot last "
                    "in the sandbox, so nothing that it wrote was kept. Pop a stash in the command that "
                    "makes it. To commit or switch branches, call again with outside=true, which asks the "
                    "user and runs without your pending changes."
                )
            lost += [self._name(layer, path) for path in written if _is_lost(layer, path)]
        if self._around:
            self._check_around(self._around)
        return lost

    def _check_around(self, layer: _Layer) -> None:
        changed = [
            self._name(layer, path)
            for path in layer.written()
            if layer.differs(path)
            and not any(is_cache(layer.upper / up, layer.folder / up) for up in parents_of(path))
        ]
        if changed:
            raise Dropped(
                f"It changed files outside the project ({named(changed, 5)}), "
                "so nothing that it wrote was kept. `git stash -- .` stashes only the project."
            )

    def _name(self, layer: _Layer, path: str) -> str:
        return os.path.relpath(layer.folder / path, self._project)


def _is_lost(layer: _Layer, path: str) -> bool:
    """Whether the model would miss this write in its next command."""
    if _REF.fullmatch(path) or _BOOKKEEPING.fullmatch(path) or not layer.differs(path):
        return False
    if os.path.basename(path) == "index" and (index := layer.file(path)):  # `git status` refreshes its dates
        real = layer.folder / path
        return staged_entries(real.parent, index) != staged_entries(real.parent, real)
    return True


def _moved_refs(layer: _Layer, owner: str) -> list[str]:
    untouched = _Layer(layer.folder, layer.folder)
    before, after = _refs(untouched, owner), _refs(layer, owner)
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


def _refs(layer: _Layer, owner: str) -> dict[str, bytes]:
    """What each ref points at, whether it is packed or loose."""

    def read(name: str) -> bytes:
        return file.read_bytes().strip() if (file := layer.file(owner + name)) else b""

    packed = (line.partition(b" ") for line in read("packed-refs").splitlines())
    refs = {os.fsdecode(name): target for target, _, name in packed if name.startswith(b"refs/")}
    loose = {"HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "reftable/tables.list"}
    for root in {layer.folder, layer.upper}:
        loose.update(path.removeprefix(owner) for path, _ in everything_below(root, f"{owner}refs"))
    refs |= {name: target for name in loose if (target := read(name))}
    # Older stashes are only in the log. Each line has the one before it, and then its own commit.
    stashes = [commit for line in read("logs/refs/stash").splitlines() for commit in line.split()[1:2]]
    refs["refs/stash"] = b" ".join([refs.get("refs/stash", b""), *stashes])
    return refs
