"""The hooks that a session wrote, and knowing them again after edits and formatters."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from zhiling_tui.debug.added import addition
from zhiling_tui.debug.hooks import Hook, open_brackets, outside_strings, unended

_ALIKE = 0.8  # a hook that the user has touched is still the same hook
_MOST_WRAPPED_LINES = 60


@dataclass(frozen=True)
class WrittenHook:
    """A debug hook that the session wrote, with what else must be undone to restore the file."""

    lines: tuple[str, ...] = ()
    real: str = ""  # the real lines that it took in
    above: int = 0  # blank lines that came with it
    below: int = 0
    ended_file: bool = False  # it gave the file its final line end
    doubtful: bool = False


def written_by(path: str, old: list[str], new: list[str]) -> Iterator[WrittenHook]:
    found = addition(path, old, new)
    for hook in outside_strings(path, new, found.hooks):
        start, end, above, below = hook.start, hook.end, 0, 0
        # In a new file every line is written, and most are real.
        while old and not hook.closed and end in found.written and " END" not in new[start]:
            end += 1
        while start - above - 1 in found.padding:
            above += 1
        while end + below in found.padding:
            below += 1
        found.padding.difference_update(range(start - above, end + below))
        yield WrittenHook(
            tuple(line.rstrip() for line in new[start:end]),
            "".join(found.covered.get(number, "") for number in range(start, end)),
            above,
            below,
            bool(old) and old[-1] == unended(old[-1]) and end + below == len(new),
            not hook.closed or any(start <= number < end for number in found.dropped),
        )


def words(lines: Sequence[str]) -> str:
    """What a formatter leaves as it is."""
    return re.sub(r"\W+", "", "".join(lines))


def recognised(
    own: list[WrittenHook], lines: list[str], hooks: list[Hook], foreign: Counter[str]
) -> Iterator[tuple[Hook, WrittenHook]]:
    """Those of `hooks` that are the session's, each at its full extent."""
    unseen, foreign, known = list(own), foreign.copy(), {words(each.lines): each for each in own}
    for hook in hooks if own else ():
        if foreign[text := words(lines[hook.start : hook.end])]:
            foreign[text] -= 1
            continue
        hook = _unwrapped(known, lines, hook) if hook.closed else _extent(own, lines, hook)
        now = tuple(line.rstrip() for line in lines[hook.start : hook.end])
        if same := next((each for each in unseen if each.lines == now), None):
            unseen.remove(same)
        close = [] if same else difflib.get_close_matches(words(now), known, 1, _ALIKE)
        if match := same or (known[close[0]] if close else None):
            yield hook, match
        elif not hook.closed or open_brackets(now[0]) < 0:
            yield hook, WrittenHook()


def _depth(lines: Sequence[str]) -> int:
    return sum(map(open_brackets, lines))


def _unwrapped(known: dict[str, WrittenHook], lines: list[str], hook: Hook) -> Hook:
    """A formatter spreads a hook over several lines, and leaves the marker on the last."""
    for start in range(hook.start, max(-1, hook.start - _MOST_WRAPPED_LINES), -1):
        whole = lines[start : hook.end]
        if (same := known.get(words(whole))) and _depth(whole) == _depth(same.lines):
            return Hook(start, hook.end)
    return hook


def _extent(own: list[WrittenHook], lines: list[str], edge: Hook) -> Hook:
    """Half a block reaches as far as the lines that the session wrote into a block."""
    step = -1 if " END" in lines[edge.start] else 1
    reach = 1
    for block in own:
        for count, known in enumerate(block.lines[::step], 1):
            number = edge.start + step * (count - 1)
            if not 0 <= number < len(lines) or lines[number].strip() != known.strip():
                break
            reach = max(reach, count)
    return (
        Hook(edge.start, edge.start + reach, False) if step > 0 else Hook(edge.end - reach, edge.end, False)
    )
