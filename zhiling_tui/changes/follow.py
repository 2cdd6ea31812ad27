"""Keeping the pending changes based on the disk as it is now, whoever changes it."""

import contextlib
from dataclasses import dataclass, field

from msgspec.structs import replace

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.applying.reconcile import Intent, Rebase, filled_folder, intents_of
from zhiling_tui.changes.decisions import carry_decisions, is_rejected, rejections
from zhiling_tui.changes.diffing.diff import diff_of, stale
from zhiling_tui.changes.diffing.merge import Clash, Keep
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.store.blobs import Version, is_folder, version_of
from zhiling_tui.changes.store.changeset import Change, Changeset
from zhiling_tui.changes.store.disk import settled_stamps
from zhiling_tui.changes.store.ledger import Followed
from zhiling_tui.changes.store.paths import folders_above
from zhiling_tui.changes.wording import listed, named


@dataclass
class News:
    """A report, by path, of how changes made on disk affected the pending changes."""

    merged: list[str] = field(default_factory=list)
    clashed: list[str] = field(default_factory=list)  # the proposal stays, in conflict
    dropped: list[str] = field(default_factory=list)  # nothing is left to do there
    kept_folders: list[str] = field(default_factory=list)  # they were to go, but hold other files
    replaced_outputs: list[str] = field(default_factory=list)  # real files have taken their place
    rejections: list[str] = field(default_factory=list)  # for the model: what went without an apply

    def for_user(self) -> list[tuple[str, bool]]:
        """Sentences, each with whether it is a warning."""
        merged, clashed, dropped = listed(self.merged), listed(self.clashed), listed(self.dropped)
        kept, replaced = listed(self.kept_folders), listed(self.replaced_outputs)
        sentences = [
            (
                merged,
                f"Merged your edits to {merged} into the pending changes.",
                f"已把你对 {merged} 的改动并入待审阅的更改。",
            ),
            (
                dropped,
                f"No longer pending, after changes on disk: {dropped}.",
                f"磁盘上有了改动，{dropped} 已无需审阅。",
            ),
            (
                kept,
                f"Not removed, since other files are in it: {kept}.",
                f"{kept} 中还有其他文件，不再删除。",
            ),
            (
                replaced,
                f"Your own files replace what commands built: {replaced}.",
                f"命令生成的 {replaced} 已被你的文件取代。",
            ),
        ]
        told = [(tr(english, chinese), False) for names, english, chinese in sentences if names]
        if clashed:
            english = f"Conflict: what is pending for {clashed} clashes with the disk. Resolve it in review."
            told.append((tr(english, f"冲突：{clashed} 的更改与磁盘上的改动冲突，请在审阅中解决。"), True))
        return told

    def for_model(self) -> str:
        sentences = (
            (self.merged, "Changed on disk and merged with your pending changes, so read again: {}."),
            (
                self.clashed,
                "Changed on disk in ways that clash with your pending changes: {}. Your tools still show "
                "your version, and it cannot be applied until the user resolves that in review. Tell them.",
            ),
            (self.dropped, "Changed on disk, so that nothing of yours is pending there any more: {}."),
            (self.kept_folders, "These folders now hold files that are not being deleted, so they stay: {}."),
            (self.replaced_outputs, "Real files have replaced what your commands built at: {}."),
        )
        return "\n".join(
            [*(text.format(named(paths)) for paths, text in sentences if paths), *self.rejections]
        )


def follow(changeset: Changeset) -> News:
    """Costs one `lstat` for each pending path, and a merge for those that changed."""
    with changeset.transaction():
        if changeset.journal_file.exists():  # the disk is half written, and will be put back
            return News()
        news = _follow_if_needed(changeset)
        if not changeset.read_only:
            news.replaced_outputs = outputs.yield_to_disk(changeset, caches=False)
        return news


def _follow_if_needed(changeset: Changeset) -> News:
    """Nothing is, while both the changes and the stamps are those that the last pass started from."""
    changes = changeset.all_changes()
    if changes != changeset.followed.changes:
        paths = [change.path for change in changes]
        files = [f"{changeset.project}/{path}" for path in {*paths, *folders_above(paths)}]
        changeset.followed = Followed(changes, files)
    stamps = settled_stamps(changeset.followed.files)
    if stamps is not None and stamps == changeset.followed.stamps:
        return News()
    news = _Follower(changeset).follow()
    changeset.followed.stamps = stamps if changeset.all_changes() == changes else None
    return news


def resolve(changeset: Changeset, path: str, keep: Keep) -> Change | None:
    """Base a change in conflict on the disk. `keep` settles only the places that both sides changed."""
    with changeset.transaction():
        if (change := changeset.get(path)) is None:
            raise stale(path)
        group, disk = changeset.linked(change), changeset.disk()
        now = {each.path: disk.version(each.path) for each in group}
        if keep == "mine" and _cannot_keep_both(group, now):
            below = [inner for each in group for inner in changeset.below(each.path) if inner.proposed]
            changeset.discard([each.path for each in group + below])
            return None
        try:
            intents = _rebased(changeset, _asked_by(changeset, group), keep)
        except Clash:
            raise UserError(
                tr(
                    f"{one_line(path)} cannot hold conflict markers. Keep your file or the proposal.",
                    f"{one_line(path)} 无法写入冲突标记，请在你的版本和智能体的版本中二选一。",
                )
            ) from None
        _store(changeset, group, intents)
        changeset.drop_emptied_folders(now)
        for each in filter(None, (changeset.get(intent.path) for intent in intents)):
            if _hides_files(changeset, each) and each.proposed:
                raise filled_folder(each.path)
            changeset.put(replace(each, conflict=False, marked=each.marked or keep == "markers"))
        return changeset.get(change.moved_to or path)


def _cannot_keep_both(group: list[Change], now: dict[str, Version | None]) -> bool:
    """Whether the clash is about where things are, so that keeping the user's side leaves no change."""
    return any(
        (each.came_from and (now[each.path] != each.base or not now.get(each.came_from)))
        or is_folder(now[each.path])
        or is_folder(each.proposed)
        for each in group
    )


class _Follower:
    """One pass over the pending changes."""

    def __init__(self, changeset: Changeset) -> None:
        self._changeset, self._disk = changeset, changeset.disk()
        self._news = News()
        self._clashing: set[str] = set()

    def follow(self) -> News:
        changeset = self._changeset
        self._add_missing_folders()
        done: set[str] = set()
        for change in changeset.all_changes():
            if self._now(change.path) != change.base and change.path not in done:
                group = changeset.linked(changeset.get(change.path) or change)
                done.update(each.path for each in group)
                self._follow_group(group)
        changeset.drop_emptied_folders(done)
        for change in reversed(changeset.all_changes()):  # a folder after all that is in it
            if _hides_files(changeset, change):
                self._keep_folder(change)
        for change in changeset.all_changes():
            if change.conflict != (change.path in self._clashing):
                changeset.put(replace(change, conflict=not change.conflict))
        return self._news

    def _now(self, path: str) -> Version | OSError | None:
        try:
            return self._disk.version(path)
        except OSError as error:  # unreadable, or no longer a regular file
            return error

    def _add_missing_folders(self) -> None:
        changeset = self._changeset
        for path in sorted(folders_above(c.path for c in changeset.all_changes() if c.proposed)):
            change, now = changeset.get(path), self._now(path)
            there = change.proposed if change else isinstance(now, OSError) or is_folder(now)
            if not there:
                change = change or Change(path, None, None)
                changeset.put(replace(change, proposed=changeset.new_folder(path)))

    def _follow_group(self, group: list[Change]) -> None:
        changeset = self._changeset
        state = [(each.revision, each.rejected, str(self._now(each.path))) for each in group]
        shown = [each for each in group if not each.moved_to]
        if changeset.known_clashes.get(group[0].path) == state:
            self._clashing.update(each.path for each in shown)
        elif all(is_rejected(changeset, each) for each in shown) or self._has_lost_its_bytes(group):
            self._news.rejections += [line for each in shown for line in rejections(changeset, each)]
            self._news.dropped += [each.path for each in shown]
            changeset.drop(each.path for each in group)
        elif not self._merge(group):
            changeset.known_clashes[group[0].path] = state
            self._clashing.update(each.path for each in shown)
            self._news.clashed += [each.path for each in shown if not each.conflict]

    def _has_lost_its_bytes(self, group: list[Change]) -> bool:
        """A large file that was to move has no stored copy, so nothing is left to move once it is gone."""
        return any(
            each.proposed
            and each.proposed.large
            and not self._changeset.blobs.holds(each.proposed)
            and self._now(each.came_from or each.path) is None
            for each in group
        )

    def _merge(self, group: list[Change]) -> bool:
        """Whether it could be merged. What the user rejected never causes a clash, and stays rejected."""
        changeset, get = self._changeset, self._changeset.blobs.get
        if any(isinstance(self._now(each.path), OSError) for each in group):
            return False
        try:
            kept = whole = _rebased(changeset, _asked_by(changeset, group))
        except (Clash, UserError):
            return False
        if any(each.rejected for each in group):
            with contextlib.suppress(Clash):
                everything = [Intent(c.path, get(c.base), get(c.proposed), c.came_from) for c in group]
                whole = _rebased(changeset, everything)
        diffs = [
            diff_of(changeset, each) for each in group if each.accepted or each.rejected or each.comments
        ]
        rejected = [line for each in group for line in rejections(changeset, each)]
        for intents in (whole, kept):
            _store(changeset, group, intents)
            for diff in diffs:
                carry_decisions(changeset, diff)
            left = [change for each in group if (change := changeset.get(each.path))]
            if _outcome(_asked_by(changeset, left)) == _outcome(kept):
                break
        if not any(each.rejected for each in left):
            self._news.rejections += rejected
        for each in group:
            if not each.moved_to and not (is_folder(each.base) or is_folder(each.proposed)):
                if changeset.get(each.path):
                    self._news.merged.append(each.path)
                else:
                    self._news.dropped.append(each.path)
        return True

    def _keep_folder(self, change: Change) -> None:
        if change.proposed:
            self._clashing.add(change.path)
            self._news.clashed += [] if change.conflict else [change.path]
        else:
            self._changeset.drop([change.path])
            self._news.kept_folders.append(change.path)


def _hides_files(changeset: Changeset, change: Change) -> bool:
    """Whether it removes a folder that holds something which is not to be deleted."""
    if not is_folder(change.base) or is_folder(change.proposed):
        return False
    try:
        names = changeset.disk().names_in(change.path)
    except OSError:
        return True
    return not all(changeset.get(f"{change.path}/{name}") for name in names)


def _asked_by(changeset: Changeset, group: list[Change]) -> list[Intent]:
    return [intent for change in group if not change.moved_to for intent in intents_of(changeset, change)]


def _rebased(changeset: Changeset, intents: list[Intent], keep: Keep | None = None) -> list[Intent]:
    return list(map(Rebase(changeset.disk(), intents, keep).of, intents))


def _outcome(intents: list[Intent]) -> dict[str, Version | None]:
    return {intent.path: version_of(intent.wanted) for intent in intents if not intent.changes_nothing}


def _store(changeset: Changeset, group: list[Change], intents: list[Intent]) -> None:
    """Replace linked changes by these intents. Each path keeps its label and comments."""
    was = {change.path: change for change in group}
    changeset.drop(was)
    for intent in intents:
        base, proposed = changeset.blobs.keep(intent.base), changeset.blobs.keep(intent.wanted)
        changeset.put(replace(was[intent.path], base=base, proposed=proposed, came_from=None))
    for intent in intents:
        if intent.came_from:
            changeset.link(intent.came_from, intent.path)
