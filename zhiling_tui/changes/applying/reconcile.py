"""From what is wanted to what must be written, given the files as they are on disk now."""

from collections.abc import Collection
from dataclasses import dataclass, field

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.diffing.diff import WHOLE, diff_of
from zhiling_tui.changes.diffing.merge import Clash, Keep, merge, same_content
from zhiling_tui.changes.store.blobs import Content, is_folder, version_of
from zhiling_tui.changes.store.changeset import Change, Changeset
from zhiling_tui.changes.store.disk import Disk
from zhiling_tui.changes.store.paths import folders_above
from zhiling_tui.changes.store.records import Step


@dataclass(frozen=True)
class Intent:
    """A wanted change to one path, before it is checked against the disk.

    `path` held `base` and is to hold `wanted`, which may be what another intent's path held.
    """

    path: str
    base: Content | None
    wanted: Content | None
    came_from: str | None = None

    @property
    def changes_nothing(self) -> bool:
        return version_of(self.base) == version_of(self.wanted)


@dataclass
class Reconciled:
    """The steps that carry out some intents, with the paths that were merged and those that clashed."""

    steps: list[Step] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)
    clashes: list[str] = field(default_factory=list)


def intents_of(changeset: Changeset, change: Change, *, only_accepted: bool = False) -> list[Intent]:
    """What a change asks for once its rejected units, or all but its accepted ones, are left out.

    A rename is asked at its destination, and gives the source's intent first.
    """
    origin, wanted = changeset.blobs.get(changeset.origin(change)), changeset.blobs.get(change.proposed)
    moves = True
    if change.rejected or only_accepted:
        diff = diff_of(changeset, change)
        units = change.accepted if only_accepted else set(diff.units()) - change.rejected
        wanted, moves = diff.content_with(units), WHOLE in units
    if not change.moved_from:
        return [Intent(change.path, origin, wanted, change.came_from)]
    if not moves:
        return [Intent(change.moved_from, origin, wanted)]
    return [Intent(change.moved_from, origin, None), Intent(change.path, None, wanted, change.moved_from)]


class Rebase:
    """A three-way merge of intents with the disk as it is now, which follows content through moves."""

    def __init__(self, disk: Disk, intents: Collection[Intent], keep: Keep | None = None) -> None:
        self._disk, self._keep = disk, keep
        self._by_path = {intent.path: intent for intent in intents}
        self._sources = {intent.came_from for intent in intents}

    def of(self, intent: Intent) -> Intent:
        """Raises `Clash`."""
        now, wanted, base = self._now(intent), intent.wanted, intent.base
        source = self._by_path.get(intent.came_from or "")
        if source and not is_folder(version_of(wanted)):
            if same_content(now, wanted) and same_content(self._now(source), source.wanted):
                return Intent(intent.path, now, now)  # the user made the same move
            if source_now := self._now(source):
                if source_now.version.folder:
                    raise Clash
                wanted = merge(source.base, source_now, wanted, self._keep)
            elif now and not base:
                base = source.base  # the user made the same move, and edited the file
            elif self._keep is None:
                raise Clash
        # What the user did to a file that moves away goes with it, and so need not be merged here.
        moves_away = intent.path in self._sources and not is_folder(version_of(base))
        if not (moves_away and (wanted is None or source)):
            wanted = merge(base, now, wanted, self._keep)
        return Intent(intent.path, now, wanted, intent.came_from)

    def _now(self, intent: Intent) -> Content | None:
        if self._disk.version(intent.path) == version_of(intent.base):
            return intent.base
        return self._disk.read(intent.path)


def reconcile(changeset: Changeset, intents: list[Intent]) -> Reconciled:
    """Every version that the steps need is stored."""
    intents = [intent for intent in intents if not intent.changes_nothing]
    disk, result = changeset.disk(), Reconciled()
    rebase, steps = Rebase(disk, intents), {}
    for intent in intents:
        try:
            met = rebase.of(intent)
        except Clash:
            result.clashes.append(intent.path)
            continue
        if not met.changes_nothing:
            before, after = changeset.blobs.keep(met.base), changeset.blobs.keep(met.wanted)
            steps[met.path] = Step(met.path, before, after, met.came_from)
            if after != version_of(intent.wanted):
                result.merged.append(met.path)
    if not result.clashes:
        _make_folders(changeset, disk, steps)
        _keep_filled_folders(disk, steps)
    for path, step in sorted(steps.items()):
        if {"", "..", ".git"} & set(path.lower().split("/")):
            name = one_line(path)
            raise UserError(tr(f"{name} cannot be changed. Discard it.", f"不能更改 {name}，请放弃该更改。"))
        result.steps.append(step if step.moved_from in steps else Step(path, step.before, step.after))
    return result


def _make_folders(changeset: Changeset, disk: Disk, steps: dict[str, Step]) -> None:
    """Add the steps that give every new file a folder to be in."""
    for folder in sorted(folders_above(path for path, step in steps.items() if step.after)):
        step = steps.get(folder)
        if is_folder(step.after) if step else disk.is_folder(folder):
            continue
        if step.after if step else disk.status(folder):
            name = one_line(folder)
            raise UserError(
                tr(
                    f"Nothing was written: {name} is a link or a file, where a folder is needed. "
                    "Restore the folder, or discard the changes below it.",
                    f"未写入任何文件：{name} 是链接或文件，而这里需要文件夹。"
                    "请恢复该文件夹，或放弃其中的更改。",
                )
            )
        if step and is_folder(step.before):
            del steps[folder]
        else:
            steps[folder] = Step(folder, step.before if step else None, changeset.new_folder(folder))


def _keep_filled_folders(disk: Disk, steps: dict[str, Step]) -> None:
    """A folder goes only if all that it holds goes."""
    for path, step in sorted(steps.items(), reverse=True):
        if not is_folder(step.before) or is_folder(step.after):
            continue
        if all(f"{path}/{name}" in steps for name in disk.names_in(path)):
            continue
        if step.after:
            raise filled_folder(path)
        del steps[path]


def filled_folder(path: str) -> UserError:
    name = one_line(path)
    return UserError(
        tr(
            f"Nothing was written: {name} is a folder that holds other files. "
            "Move it away, or discard the change.",
            f"未写入任何文件：{name} 是文件夹，其中还有其他文件。请将它移走，或放弃该更改。",
        )
    )
