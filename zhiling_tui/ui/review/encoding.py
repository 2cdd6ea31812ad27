"""Naming a reviewed file's encoding, since a wrong guess shows other characters than the file holds."""

from zhiling_tui.base.language import tr
from zhiling_tui.changes.diffing.diff import FileDiff
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import text_of
from zhiling_tui.ui.review.facts import Note


def encoding_notes(changeset: Changeset, diff: FileDiff) -> list[Note]:
    if diff.kind not in ("text", "encoding"):
        return []
    for version in (diff.after, diff.before):
        text = text_of(changeset.blobs.get(version))
        if text and text.guessed:
            english = f"Encoding: {text.name} (detected; it may be wrong)."
            return [("warning", tr(english, f"编码：{text.name}（自动识别，可能有误）。"))]
        if text and text.codec != "utf-8":
            return [("muted", tr(f"Encoding: {text.name}.", f"编码：{text.name}。"))]
    return []
