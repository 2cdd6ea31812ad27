"""What one change to a file did by way of hooks, and keeping an edit's hooks removable."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.diffing.lines import Block, compare
from zhiling_tui.debug.hooks import (
    MARKER,
    Hook,
    find_hooks,
    hook_lines,
    open_brackets,
    outside_strings,
    parse,
    split_lines,
    unended,
    without,
)
from zhiling_tui.debug.padding import settle_padding

_SPELLINGS = tuple(MARKER.encode(codec) for codec in ("ascii", "utf-16-le"))


def has_marker(data: bytes) -> bool:
    return any(spelling in data for spelling in _SPELLINGS)


@dataclass
class Addition:
    """The debug hooks that one change added to a file. Positions are lines of the new text."""

    hooks: list[Hook] = field(default_factory=list)
    written: set[int] = field(default_factory=set)
    covered: dict[int, str] = field(default_factory=dict)  # real lines that a hook took in, as they were
    dropped: dict[int, str] = field(default_factory=dict)  # real lines that went, or moved, beside a hook
    padding: set[int] = field(default_factory=set)  # blank lines that came with nothing but hooks
    same: dict[int, str] = field(default_factory=dict)  # real lines that stayed, with their old line ends


def addition(path: str, old: list[str], new: list[str]) -> Addition:
    blocks = compare([line.rstrip("\r\n") for line in old], [line.rstrip("\r\n") for line in new])
    written = {number for block in blocks for number in range(block.new_start, block.new_end)}
    earlier = [old[hook.start : hook.end] for hook in find_hooks(path, old)]
    found = Addition(written=written)
    for hook in find_hooks(path, new):
        if new[hook.start : hook.end] in earlier:
            earlier.remove(new[hook.start : hook.end])
        else:
            found.hooks.append(hook)
    hooked, was_hooked = hook_lines(found.hooks), hook_lines(find_hooks(path, old))
    # Compared again without any hook, so that a line which a hook merely repeats is not taken for its own.
    every = hook_lines(find_hooks(path, new))
    real_old = [number for number in range(len(old)) if number not in was_hooked]
    real_new = [number for number in range(len(new)) if number not in every]
    texts = (
        [lines[number].rstrip("\r\n") for number in real]
        for lines, real in ((old, real_old), (new, real_new))
    )
    changed = compare(*texts)
    found.same = {real_new[now]: old[real_old[was]] for was, now in _unchanged(changed, len(real_old))}
    gained = [number for block in changed for number in real_new[block.new_start : block.new_end]]
    if (
        hooked
        and not any(b.old_end > b.old_start for b in changed)
        and not any(new[n].strip() for n in gained)
    ):
        found.padding.update(gained)
        settle_padding(new, hooked, every, found.padding, found.same)
        return found
    for block in changed:
        first = real_new[block.new_start - 1] + 1 if block.new_start else 0
        last = real_new[block.new_end] if block.new_end < len(real_new) else len(new)
        if not (here := [number for number in range(first, last) if number in hooked]):
            continue
        lost = [old[number] for number in real_old[block.old_start : block.old_end]]
        gained = real_new[block.new_start : block.new_end]
        for number in here:
            if (line := next((line for line in lost if _holds(new[number], line)), None)) is not None:
                found.covered[number] = line
                lost.remove(line)
        if kept := {new[number].strip() for number in gained} - {""}:
            lost = [line for line in lost if line.strip() in kept]  # only indented, to stand under a hook
        elif not lost:
            found.padding.update(gained)
        for line in filter(str.strip, lost):
            free = [] if kept else [number for number in here if number not in found.covered]
            if rewritten := [number for number in free if _resembles(new[number], line)]:
                found.covered[rewritten[0]] = line
            else:
                found.dropped[here[0]] = line
    settle_padding(new, hooked, every, found.padding, found.same)
    return found


def _unchanged(blocks: list[Block], old_count: int) -> Iterator[tuple[int, int]]:
    """The old and the new number of each line outside the blocks."""
    old = new = 0
    for block in blocks:
        yield from zip(range(old, block.old_start), count(new))
        old, new = block.old_end, block.new_end
    yield from zip(range(old, old_count), count(new))


def _holds(hook_line: str, real_line: str) -> bool:
    real, line = real_line.strip(), hook_line.strip()
    return line == real or (
        bool(real)
        and bool(re.search(rf"(?:^|;\s*){re.escape(real)}(?:(?<=;)|\s*(?:;|#|//|/\*|!|--|%))", line))
    )


def _resembles(hook_line: str, real_line: str) -> bool:
    """Such as a call that was wrapped to log its result, or a last line that `>>` went on with."""
    real, code = real_line.strip(), hook_line.partition(MARKER)[0].strip()
    return MARKER in hook_line and (
        code.startswith(real) or difflib.SequenceMatcher(None, real, code).ratio() > 0.55
    )


def vetted(path: str, before: bytes, after: bytes) -> tuple[bytes, str]:
    """An edit's result as it may be staged, and a remark. Refuses hooks that could not be removed."""
    if not has_marker(after) or not (old := decode(before)) or not (new := decode(after)):
        return after, ""
    lines = split_lines(new.text)
    found = addition(path, split_lines(old.text), lines)
    hooks = outside_strings(path, lines, found.hooks)
    if unclosed := next((hook for hook in hooks if not hook.closed), None):
        raise Refusal(
            f"Not changed: the hook block at line {unclosed.start + 1} needs both its BEGIN and its END line."
        )
    if real := next(
        filter(str.strip, [*found.covered.values(), *found.dropped.values()]), None if hooks else ""
    ):
        raise Refusal(
            f"Not changed: `{real.strip()[:120]}` would be lost or altered when the hooks are deleted. "
            "Put hooks on new lines of their own, and make any real change in a separate edit."
        )
    if sum(open_brackets(lines[hook.start]) for hook in hooks) or (
        path.endswith(".py") and parse(new.text) and not parse(without(path, lines, hook_lines(hooks), {}))
    ):
        raise Refusal(
            "Not changed: the code would be broken once the hooks are deleted. "
            "Put the whole of a hook of several lines between a BEGIN and an END line."
        )
    for number, line in found.same.items() if found.hooks else ():
        # Among blank lines, the edit cannot tell the file's own from new ones, and may swap their ends.
        if line != unended(line) and lines[number] != unended(lines[number]):
            lines[number] = line
    text = "".join(line for number, line in enumerate(lines) if number not in found.padding)
    last = max(set(range(len(lines))) - found.padding)
    if old.text and old.text == unended(old.text) and last in hook_lines(found.hooks):
        text = unended(text)
    marked = hook_lines(outside_strings(path, lines, find_hooks(path, lines)))
    stray = [number + 1 for number in sorted(found.written - marked) if MARKER in lines[number]]
    remark = (
        f" Line {stray[0]} is no hook and will stay: a hook's comment starts with the marker."
        if stray
        else ""
    )
    return new.encode(text), remark
