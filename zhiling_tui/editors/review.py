"""The pending changes as diffs for an editor."""

from dataclasses import dataclass, field
from typing import Any

from acp import schema

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import storable
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Version
from zhiling_tui.editors.updates import tool_text

LARGEST_SHOWN = 2**20  # bytes of one version


@dataclass
class Offer:
    """What an editor is shown, and the revision of each file then, so that nothing newer is applied."""

    content: list[Any] = field(default_factory=list)
    seen: dict[str, str] = field(default_factory=dict)
    files: int = 0


def offer_of(changeset: Changeset) -> Offer:
    """It reads the disk, so call it from a thread."""
    offer = Offer(seen={change.path: change.revision for change in changeset.all_changes()})
    for change in changeset.changes():
        if change.moved_to:
            continue
        offer.files += 1
        origin = changeset.get(change.moved_from or change.path) or change
        old, new = (_text(changeset, version) for version in (origin.base, change.proposed))
        is_plain = (old is not None or not origin.base) and (new is not None or not change.proposed)
        notes = {
            tr("not shown: it is no small text file", "未显示：不是较小的文本文件"): not is_plain,
            tr("deleted", "将被删除"): not change.proposed,
            tr(f"moved from {change.moved_from}", f"移动自 {change.moved_from}"): change.moved_from,
            tr("its permissions change", "权限有变化"): (
                origin.base and change.proposed and origin.base.mode != change.proposed.mode
            ),
            tr("in conflict with your own edit", "与你的修改冲突"): change.conflict or change.marked,
            tr("partly rejected in review", "已在审阅中部分拒绝"): change.rejected,
        }
        if said := tr("; ", "；").join(note for note, holds in notes.items() if holds):
            offer.content.append(tool_text(storable(f"{change.path}: {said}")))
        if is_plain:
            path = storable(str(changeset.project / change.path))
            offer.content.append(
                schema.FileEditToolCallContent(type="diff", path=path, old_text=old, new_text=new or "")
            )
    return offer


def _text(changeset: Changeset, version: Version | None) -> str | None:
    if version is None or version.folder or version.link or version.size > LARGEST_SHOWN:
        return None
    decoded = decode(changeset.content(version))
    return storable(decoded.text) if decoded else None
