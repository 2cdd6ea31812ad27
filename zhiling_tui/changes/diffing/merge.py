"""Three-way merge: a proposal, and what the user did meanwhile to the file that it was based on."""

from collections.abc import Iterator
from typing import Literal

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.diffing.diff import shared_encoding
from zhiling_tui.changes.diffing.lines import Block, compare, split_lines
from zhiling_tui.changes.store.blobs import Content, text_of, version_of

Keep = Literal["mine", "proposal", "markers"]


class Clash(Exception):
    """Raised when both sides of a merge changed the same thing."""


def merge(
    base: Content | None, mine: Content | None, proposal: Content | None, keep: Keep | None = None
) -> Content | None:
    """Both sides' changes; None is a missing file. A clash that `keep` does not settle is raised."""
    if version_of(mine) == version_of(base):
        return proposal
    if same_content(proposal, base) or same_content(proposal, mine):
        merged = mine
    elif same_content(mine, base):
        merged = proposal
    else:
        try:
            merged = _merge_text(base, mine, proposal, keep)
        except (Clash, Refusal):
            if keep not in ("mine", "proposal"):
                raise Clash from None
            return mine if keep == "mine" else proposal
    if merged and mine and proposal and _kind(mine) == _kind(proposal):
        proposes_mode = base and base.version.mode != proposal.version.mode
        return merged.with_mode((proposal if proposes_mode else mine).version.mode)
    return merged


def _kind(content: Content) -> tuple[bool, bool]:
    return content.version.link, content.version.folder


def same_content(one: Content | None, other: Content | None) -> bool:
    """Whatever their modes."""
    if one and other:
        return (one.version.blob, one.version.link) == (other.version.blob, other.version.link)
    return one is other


def _merge_text(
    base: Content | None, mine: Content | None, proposal: Content | None, keep: Keep | None
) -> Content:
    old, ours, theirs = text_of(base), text_of(mine), text_of(proposal)
    survivor = mine or proposal
    if not (old and ours and theirs and survivor) or not (keep == "markers" or (base and mine and proposal)):
        raise Clash
    sides = [text for text, content in ((ours, mine), (theirs, proposal)) if content]
    user_recoded = shared_encoding([old, ours]) is None
    encoding = shared_encoding(sides) or (ours if user_recoded else theirs)
    lines = _merge_lines(split_lines(old.text), split_lines(ours.text), split_lines(theirs.text), keep)
    return Content.of(encoding.encode("".join(lines)), survivor.version.mode)


def _merge_lines(base: list[str], mine: list[str], proposal: list[str], keep: Keep | None) -> list[str]:
    merged: list[str] = []
    done = 0
    for start, end, my_blocks, proposed_blocks in _regions(compare(base, mine), compare(base, proposal)):
        merged += base[done:start]
        done = end
        ours, theirs = _side(mine, my_blocks, start, end), _side(proposal, proposed_blocks, start, end)
        if not my_blocks or not proposed_blocks or ours == theirs:
            merged += ours or theirs
        elif keep is None:
            raise Clash
        elif keep == "markers":
            merged += _marked(ours, theirs, "\r\n" if (mine or proposal)[0].endswith("\r\n") else "\n")
        else:
            merged += ours if keep == "mine" else theirs
    return merged + base[done:]


def _regions(mine: list[Block], proposal: list[Block]) -> Iterator[tuple[int, int, list[Block], list[Block]]]:
    """Stretches of the base, each with the blocks of both sides that overlap or touch there."""
    ordered = sorted([(block, 0) for block in mine] + [(block, 1) for block in proposal])
    start = end = 0
    sides: tuple[list[Block], list[Block]] = ([], [])
    for block, side in ordered:
        # Neighbouring lines that were each rewritten where they stand cannot disturb one another.
        touches = block.old_start == end and not all(map(_line_for_line, [block, *sides[1 - side][-1:]]))
        if any(sides) and block.old_start >= end and not touches:
            yield start, end, *sides
            sides = ([], [])
        if not any(sides):
            start = block.old_start
        sides[side].append(block)
        end = max(end, block.old_end)
    if any(sides):
        yield start, end, *sides


def _line_for_line(block: Block) -> bool:
    return block.old_end - block.old_start == block.new_end - block.new_start


def _side(lines: list[str], blocks: list[Block], start: int, end: int) -> list[str]:
    if not blocks:
        return []
    first, last = blocks[0], blocks[-1]
    return lines[first.new_start - (first.old_start - start) : last.new_end + (end - last.old_end)]


def _marked(mine: list[str], proposal: list[str], ending: str) -> list[str]:
    lines = ["<<<<<<< on disk", *mine, "=======", *proposal, ">>>>>>> proposed"]
    return [line if line.endswith("\n") else line + ending for line in lines]
