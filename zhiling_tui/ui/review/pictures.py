"""The pictures of a change: before and after, side by side."""

from itertools import zip_longest
from pathlib import Path

from rich.segment import Segment

from zhiling_tui.base.language import tr
from zhiling_tui.changes.diffing.diff import FileDiff
from zhiling_tui.changes.store import Changeset
from zhiling_tui.media.formats import LARGEST_FILE, format_of
from zhiling_tui.ui.pictures.picture import InlinePicture
from zhiling_tui.ui.text.wrap import Row, cells, fit_row
from zhiling_tui.ui.theme import style

_GAP = 3
_WIDEST = 110


def pictures_of(changeset: Changeset, diff: FileDiff, media: Path) -> list[InlinePicture]:
    """Loaded, so call it from a thread."""
    from zhiling_tui.media.store import is_kept

    found: dict[str, InlinePicture] = {}
    for name, version in ((tr("before", "更改前"), diff.before), (tr("after", "更改后"), diff.after)):
        if version and not (version.link or version.folder) and version.size <= LARGEST_FILE:
            file = changeset.blob_path(version)
            with file.open("rb") as opened:
                head = opened.read(12)
            if (diff.kind in ("binary", "large") and format_of(head)) or is_kept(media, version.blob):
                label = name if diff.before and diff.after else diff.change.path
                found[version.blob] = InlinePicture(label, media, version.blob, file.read_bytes)
                found[version.blob].load()
    return list(found.values())


def side_by_side(pictures: list[InlinePicture], width: int, height: int, colours: str | None) -> list[Row]:
    if not pictures or height < 3:
        return []
    each = min(width // len(pictures) - _GAP, _WIDEST)
    columns = [
        [fit_row([Segment(picture.caption, style("muted"))], each), *picture.rows(each, height - 1, colours)]
        for picture in pictures
    ]
    rows: list[Row] = []
    for parts in zip_longest(*columns):
        rows.append([])
        for part in parts:
            rows[-1] += [Segment(" " * _GAP), *(part or []), Segment(" " * (each - cells(part or [])))]
    return rows
