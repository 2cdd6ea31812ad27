"""Making the commit, from an index of its own, and bringing the user's index up to it."""

import os
import shutil
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from zhiling_tui.base.errors import UserError, explain
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import storable
from zhiling_tui.changes.committing.repository import Entry, Repository, TooSlow
from zhiling_tui.changes.committing.separate import Edit, Separator
from zhiling_tui.changes.git import repository_top
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Content, Version
from zhiling_tui.changes.store.paths import parents_of
from zhiling_tui.changes.store.records import HistoryEntry, Step
from zhiling_tui.changes.wording import listed, storable_paths
from zhiling_tui.sessions.results import Commit

_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
Entries = dict[str, Entry | None]


def commit(
    changeset: Changeset, history: list[HistoryEntry], message: str, environment: dict[str, str]
) -> Commit:
    """Commit the apply that ends the history. A failure is part of the result, since the apply stands."""
    try:
        if (top := repository_top(changeset.project)) is None:
            raise UserError(tr("The project is not in a git repository.", "项目不在 git 仓库中。"))
        repository = Repository(top, environment)
        _check_idle(repository)
        edits = _edits(changeset, history[-1].steps, top)
        return _Committer(repository).commit(_with_earlier(changeset, edits, history[:-1], top), message)
    except (UserError, OSError) as error:
        return Commit(failure=storable(explain(error)))


def _check_idle(repository: Repository) -> None:
    for name, work in _UNDER_WAY.items():
        if repository.own_file(name).exists():
            raise UserError(tr(f"A git {work} is in progress.", f"git {work} 尚未完成。"))
    if os.path.exists(lock := f"{repository.own_file('index')}.lock"):
        raise UserError(
            tr(f"Another git is at work, or left {lock}.", f"另一个 git 正在运行，或遗留了 {lock}。")
        )


def _edits(changeset: Changeset, steps: list[Step], top: Path) -> list[Edit]:
    def content(version: Version | None) -> Content | None:
        return None if version is None or version.folder else changeset.blobs.get(version)

    def from_top(path: str) -> str:
        return str((changeset.project / path).relative_to(top))

    was = {step.path: step.before for step in steps}
    edits = []
    for step in steps:
        source = step.moved_from if step.moved_from in was else step.path
        after = content(step.after)
        if after and after.version.large:  # the store keeps no copy of it
            after = Content(after.version, changeset.project / step.path)
        if after or content(step.before):
            edits.append(Edit(from_top(step.path), from_top(source), content(was[source]), after))
    return edits


def _with_earlier(
    changeset: Changeset, edits: list[Edit], history: list[HistoryEntry], top: Path
) -> list[Edit]:
    """Give each edit those that earlier applies made to its file, since it last moved or went."""
    wanted = {top / edit.source for edit in edits if edit.before}
    earlier: dict[str, list[Edit]] = defaultdict(list)
    for entry in history:
        for step in entry.steps:
            if (file := changeset.project / step.path) not in wanted:
                continue
            path = str(file.relative_to(top))
            large = any(version and version.large for version in (step.before, step.after))
            if step.moved_from or large or not step.after or step.after.folder:
                earlier[path].clear()
            elif entry.is_apply:
                earlier[path] += _edits(changeset, [step], top)
    return [replace(edit, earlier=tuple(earlier[edit.source])) for edit in edits]


class _Committer:
    """One commit, on top of `HEAD` as it is now."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._parent = repository.head()
        self._committed, self._staged = repository.tree(self._parent), repository.staged()

    def commit(self, edits: list[Edit], message: str) -> Commit:
        repository = self._repository
        self._check_own(edits)
        known = self._committed.keys() | self._staged.keys()
        ignored = repository.ignored([edit.path for edit in edits if edit.path not in known])
        for_commit, for_index, with_earlier = self._entries(
            [edit for edit in edits if edit.path not in ignored]
        )
        if all(entry == self._committed.get(path) for path, entry in for_commit.items()):
            return Commit(ignored=storable_paths(sorted(ignored)))
        by_hooks = self._run_git_commit(for_commit, message)
        for path, entry in by_hooks.items():
            if for_index.get(path, self._staged.get(path)) == for_commit.get(path, self._committed.get(path)):
                for_index[path] = entry
        made = Commit(
            id=repository.line("rev-parse", "--short", "HEAD"),
            ignored=storable_paths(sorted(ignored)),
            changed_by_hooks=storable_paths(sorted(by_hooks)),
            with_earlier=storable_paths(sorted(with_earlier)),
        )
        try:
            repository.stage(for_index)  # or the index would now hold the commit's reverse
        except UserError as error:
            made.failure = tr(
                f"Your index was not brought up to it; `git reset` does that. {error}",
                f"暂存区未能同步到该提交，可用 `git reset` 同步。{error}",
            )
        return made

    def _check_own(self, edits: list[Edit]) -> None:
        for folder in sorted({folder for edit in edits for folder in parents_of(edit.path)}):
            if os.path.lexists(self._repository.top / folder / ".git"):
                name = listed([folder])
                raise UserError(tr(f"{name} is a repository of its own.", f"{name} 是另一个仓库。"))

    def _entries(self, edits: list[Edit]) -> tuple[Entries, Entries, set[str]]:
        """The edits made on `HEAD`, and on what the user has staged; the paths that took earlier ones."""
        separator = Separator(self._repository)
        for_commit: Entries = {}
        for_index: Entries = {}
        with_earlier = set()
        for edit in edits:
            committed, staged = self._committed.get(edit.source), self._staged.get(edit.source)
            entry, took_earlier = separator.onto(edit, committed)
            for_commit[edit.path] = entry
            if took_earlier:
                with_earlier.add(edit.path)
            if staged == committed or edit.before is None:
                for_index[edit.path] = entry
            elif staged:
                for_index[edit.path], _ = separator.onto(edit, staged)
        return for_commit, for_index, with_earlier

    def _run_git_commit(self, entries: Entries, message: str) -> Entries:
        """Returns what the hooks changed in the commit."""
        repository = self._repository
        index = repository.own_file("index")
        with tempfile.TemporaryDirectory(prefix="zhiling-", dir=index.parent) as folder:
            own = repository.with_index(Path(folder, "index"))
            if index.exists():  # for its dates, without which git would read every file
                shutil.copy2(index, folder + "/index")
            own.run("read-tree", *(["--reset", self._parent] if self._parent else ["--empty"]))
            own.stage(entries)
            meant, users_work = own.staged(), own.unstaged()
            try:
                own.run("commit", "--quiet", "--file=-", data=message.encode())
            except TooSlow:
                if repository.head() == self._parent:  # else only a `post-commit` hook was stopped
                    raise
        made = repository.head()
        tree = repository.tree(made)
        by_hooks = {path: tree.get(path) for path in {*meant, *tree} if tree.get(path) != meant.get(path)}
        if names := listed(sorted(users_work & by_hooks.keys())):
            back = ["HEAD", self._parent] if self._parent else ["-d", "HEAD"]
            repository.run("update-ref", "-m", "zhiling: take back a commit", *back, made)
            raise UserError(
                tr(
                    f"A git hook added your uncommitted work in {names}, so the commit was taken back.",
                    f"git 钩子把 {names} 中你未提交的内容加了进来，因此已撤回该提交。",
                )
            )
        return by_hooks
