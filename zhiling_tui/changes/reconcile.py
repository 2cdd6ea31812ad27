"""From what is wanted to what must be written, given the files as they are on disk now."""

import os
import stat
from dataclasses import dataclass

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import count_files, tr
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.blobs import Content, status_of, version_of
from zhiling_tui.changes.diff import WHOLE, diff_of
from zhiling_tui.changes.merge import Clash, merge
from zhiling_tui.changes.records import Step
from zhiling_tui.changes.store import Change, Changeset, parents_of


@dataclass(frozen=True)
class Intent:
    """The file `source`, which held `base`, is to be at `path` and hold `wanted`."""

    source: str
    path: str
    base: Content | None
    wanted: Content | None


@dataclass
class Reconciled:
    steps: list[Step]
    merged: list[str]
    clashes: list[str]


def intent_of(changeset: Changeset, change: Change, *, only_accepted: bool = False) -> Intent:
    """What a change asks for once its rejected units, or all but its accepted ones, are left out."""
    source = change.moved_from or change.path
    base, wanted = changeset.blobs.get(changeset.origin(change)), changeset.blobs.get(change.proposed)
    if not change.rejected and not only_accepted:
        return Intent(source, change.path, base, wanted)
    diff = diff_of(changeset, change)
    units = change.accepted if only_accepted else set(diff.units()) - change.rejected
    return Intent(source, change.path if WHOLE in units else source, base, diff.content_with(units))


class Disk:
    """The project's files, given that some are about to be removed."""

    def __init__(self, changeset: Changeset, intents: list[Intent]) -> None:
        self.project = changeset.project
        self.leaving = {i.source for i in intents if i.base and (i.wanted is None or i.source != i.path)}

    def read(self, path: str) -> Content | None:
        """Never through a link: what lies behind one is not the file that was reviewed."""
        return None if self._obstacle(path) else Content.at(self.project / path)

    def meet(self, intent: Intent) -> tuple[Intent, bool]:
        """The intent as based on the disk, and whether that took a merge. Raises `Clash`."""
        source, now = intent.source, self.read(intent.source)
        if source != intent.path and (there := self.read(intent.path)):
            if now:
                raise Clash
            source, now = intent.path, there  # the user made the same move
        elif source != intent.path and not now:
            raise Clash
        wanted = merge(intent.base, now, intent.wanted)
        return Intent(source, intent.path, now, wanted), version_of(wanted) != version_of(intent.wanted)

    def require_room(self, path: str) -> None:
        name, obstacle = one_line(path), self._obstacle(path)
        if {"", "..", ".git"} & set(path.lower().split("/")):
            raise UserError(tr(f"{name} cannot be changed. Discard it.", f"不能更改 {name}，请放弃该更改。"))
        if obstacle and obstacle not in self.leaving:
            raise UserError(
                tr(
                    f"Nothing was written: {one_line(obstacle)} is now a link or a file, so {name} has no "
                    "place. Restore the folder, or discard the change.",
                    f"未写入任何文件：{one_line(obstacle)} 现在是链接或文件，无法写入 {name}。"
                    "请恢复该文件夹，或放弃该更改。",
                )
            )
        if not obstacle and not self._vacated(path):
            raise UserError(
                tr(
                    f"Nothing was written: {name} is a folder. Move it away, or discard the change.",
                    f"未写入任何文件：{name} 是文件夹。请将它移走，或放弃该更改。",
                )
            )

    def _obstacle(self, path: str) -> str | None:
        for parent in parents_of(path):
            status = status_of(self.project / parent)
            if status and not stat.S_ISDIR(status.st_mode):
                return parent
        return None

    def _vacated(self, path: str, inside: bool = False) -> bool:
        status = status_of(self.project / path)
        if status and stat.S_ISDIR(status.st_mode):
            return all(self._vacated(f"{path}/{name}", True) for name in os.listdir(self.project / path))
        return not inside or path in self.leaving


def reconcile(changeset: Changeset, intents: list[Intent]) -> Reconciled:
    """The steps that carry the intents out, with every version that they need stored."""
    result = Reconciled([], [], [])
    disk = Disk(changeset, intents)
    for intent in intents:
        if changes_nothing(intent):
            continue
        if intent.wanted:
            disk.require_room(intent.path)
        try:
            met, merged = disk.meet(intent)
        except Clash:
            result.clashes.append(intent.path)
            continue
        if changes_nothing(met):
            continue
        before, after = changeset.blobs.keep(met.base), changeset.blobs.keep(met.wanted)
        if met.source == met.path:
            result.steps.append(Step(met.path, before, after))
        else:
            result.steps += [Step(met.source, before, None), Step(met.path, None, after, met.source)]
        if merged:
            result.merged.append(met.path)
    return result


def changes_nothing(intent: Intent) -> bool:
    return intent.source == intent.path and version_of(intent.base) == version_of(intent.wanted)


def listed(paths: list[str], most: int = 3) -> str:
    """A few names for the user."""
    names = tr(", ", "、").join(one_line(path, 80) for path in paths[:most])
    total = count_files(len(paths))
    return names if len(paths) <= most else tr(f"{names}, … ({total})", f"{names} 等 {total}")
