"""A change as lines to decide on, and the exact bytes that any choice of them gives.

A decision unit is an int: `-(i + 1)` for removed old line `i`, `j + 1` for added new line `j`, and
`WHOLE` for all that is not a line: a mode, an encoding, a move, a link, a folder, a binary or an empty file.
"""

import contextlib
from collections.abc import Collection
from collections.abc import Set as AbstractSet
from typing import Literal

from zhiling_tui.base.encoding import Decoded
from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line, printable
from zhiling_tui.changes.diffing.lines import Block, compare, split_lines
from zhiling_tui.changes.diffing.words import Pair, pair_lines
from zhiling_tui.changes.store.blobs import TEXT_LIMIT, Content, text_of, version_of
from zhiling_tui.changes.store.changeset import Change, Changeset

WHOLE = 0
# Only "text" has blocks. "moved_away" is the half of a move whose other half shows the lines.
Kind = Literal[
    "text", "binary", "large", "link", "folder", "moved_away", "moved", "empty", "encoding", "mode"
]

_EXCERPT_LINES = 40


class FileDiff:
    """One file's diff: the lines removed and added, and the bytes that any choice of them gives."""

    def __init__(self, change: Change, old: Content | None, new: Content | None) -> None:
        self.change = change
        self.before, self.after = version_of(old), version_of(new)
        self.old_lines: list[str] = []
        self.new_lines: list[str] = []
        self.blocks: list[Block] = []
        self.recoded: tuple[str, str] | None = None  # the names of both encodings, if they differ
        self._old, self._new = old, new
        self._encodings: tuple[Decoded, Decoded] | None = None
        self.kind = self._compare()

    @property
    def mode_changed(self) -> bool:
        return bool(self.before and self.after and self.before.mode != self.after.mode)

    @property
    def has_whole_unit(self) -> bool:
        return bool(not self.blocks or self.mode_changed or self.recoded or self.change.moved_from)

    def units(self) -> list[int]:
        """Every unit, in the order of a unified diff."""
        lines = [unit for block in self.blocks for unit in units_of(block)]
        return [WHOLE, *lines] if self.has_whole_unit else lines

    def pairs(self, block: Block) -> list[Pair]:
        return pair_lines(self.old_lines, self.new_lines, block)

    def bytes_with(self, units: Collection[int]) -> bytes | None:
        """The file with just these units applied. None if it then does not exist."""
        content = self.content_with(units)
        return content.read() if content else None

    def content_with(self, units: Collection[int]) -> Content | None:
        every = set(self.units())
        chosen = every.intersection(units)
        if chosen == every:
            return self._new
        if not chosen or self._encodings is None:
            return self._old
        whole = WHOLE in chosen
        like = (self._new if whole else self._old) or self._old or self._new
        assert like
        encoding = self._encodings[whole]
        try:
            return Content.of(encoding.encode("".join(self._lines_with(chosen))), like.version.mode)
        except Refusal:
            path = one_line(self.change.path)
            raise UserError(
                tr(
                    f"{encoding.name} cannot hold the lines chosen in {path}. Decide on the file as a whole.",
                    f"{encoding.name} 编码无法保存 {path} 中选定的行，请接受或拒绝整个文件。",
                )
            ) from None

    def excerpt(self, units: Collection[int]) -> str:
        """Changed lines with their numbers, cut to a length fit for the model."""
        wanted = set(units)
        return self.quote([unit for unit in self.units() if unit and unit in wanted])

    def quote(self, lines: list[int]) -> str:
        """As `excerpt`, for any lines in the given order, unchanged ones too."""
        changed = set(self.units())
        rows = []
        for unit in lines[:_EXCERPT_LINES]:
            text = self.old_lines[-unit - 1] if unit < 0 else self.new_lines[unit - 1]
            sign = " " if unit not in changed else "-" if unit < 0 else "+"
            rows.append(
                f"{sign} {abs(unit)}: {printable(text[:200].rstrip())}{'…' if len(text) > 201 else ''}"
            )
        if len(lines) > _EXCERPT_LINES:
            rows.append(f"  (and {len(lines) - _EXCERPT_LINES} more lines)")
        return "\n".join(rows)

    def _compare(self) -> Kind:
        if self.change.moved_to:
            return "moved_away"
        versions = [version for version in (self.before, self.after) if version]
        if any(version.folder for version in versions):
            return "mode" if len(versions) == 2 and versions[0].blob == versions[1].blob else "folder"
        if any(version.link for version in versions):
            return "link"
        old, new = text_of(self._old), text_of(self._new)
        if old and new:
            self.old_lines, self.new_lines = split_lines(old.text), split_lines(new.text)
            self.blocks = compare(self.old_lines, self.new_lines)
            sides = [text for text, content in ((old, self._old), (new, self._new)) if content]
            shared = shared_encoding(sides or [old])
            self._encodings = (shared, shared) if shared else (old, new)
            self.recoded = None if shared else (old.name, new.name)
            if self.blocks:
                return "text"
            if self.recoded or len(versions) < 2:
                return "encoding" if self.recoded else "empty"
        if len(versions) == 2 and versions[0].blob == versions[1].blob:
            return "moved" if self.change.moved_from else "mode"
        return (
            "large" if any(version.large or version.size > TEXT_LIMIT for version in versions) else "binary"
        )

    def _lines_with(self, chosen: AbstractSet[int]) -> list[str]:
        old, new = self.old_lines, self.new_lines
        lines: list[str] = []
        done = 0
        for block in self.blocks:
            if chosen.isdisjoint(units := units_of(block)):
                continue
            lines += old[done : block.old_start]
            done = block.old_end
            if chosen >= set(units):
                lines += new[block.new_start : block.new_end]
                continue
            for i, j in self.pairs(block):
                if i is not None and -i - 1 not in chosen:
                    lines.append(old[i])
                if j is not None and j + 1 in chosen:
                    lines.append(new[j])
        lines += old[done:]
        # A last line that is no longer last needs an ending.
        ending = "\r\n" if any(side[0].endswith("\r\n") for side in (old, new) if side) else "\n"
        return [line if line[-1] == "\n" else line + ending for line in lines[:-1]] + lines[-1:]


def diff_of(changeset: Changeset, change: Change) -> FileDiff:
    """The destination of a move is compared with the file that it came from."""
    try:
        return FileDiff(change, *map(changeset.blobs.get, (changeset.origin(change), change.proposed)))
    except FileNotFoundError:
        raise stale(change.path) from None


def units_of(block: Block) -> list[int]:
    return [
        *range(-block.old_start - 1, -block.old_end - 1, -1),
        *range(block.new_start + 1, block.new_end + 1),
    ]


def shared_encoding(texts: list[Decoded]) -> Decoded | None:
    """One that gives each text its own bytes back. Plain ASCII goes with most."""
    if len({(text.codec, text.bom, text.errors) for text in texts}) == 1:
        return texts[0]
    for candidate in sorted(texts, key=lambda text: (text.text.isascii(), text.errors == "strict")):
        with contextlib.suppress(Refusal):
            if all(candidate.encode(text.text) == text.encode(text.text) for text in texts):
                return candidate
    return None


def stale(path: str) -> UserError:
    return UserError(
        tr(
            f"{one_line(path)} has changed since it was shown. Review it again.",
            f"{one_line(path)} 在显示之后又有变化，请重新审阅。",
        )
    )
