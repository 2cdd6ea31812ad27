"""Telling the blank lines that came with a hook from those that the file had."""

from itertools import groupby

_MOST_BLANK_LINES = 60  # in one gap; the search grows with their cube


def settle_padding(
    lines: list[str], added: set[int], hooked: set[int], padding: set[int], same: dict[int, str]
) -> None:
    """Correct `padding` and `same`, for which a diff took any blank line to be as good as another.

    Padding touches one of the `added` hook lines, and what is left has the old line ends in their order.
    """
    for in_gap, numbers in groupby(range(len(lines)), lambda n: n in hooked or not lines[n].strip()):
        gap = list(numbers)
        if not in_gap or padding.isdisjoint(gap) or added.isdisjoint(gap):
            continue
        blanks = [number for number in gap if number not in hooked]
        if len(blanks) > _MOST_BLANK_LINES or not all(n in padding or n in same for n in blanks):
            continue
        runs: list[list[int]] = [[]]
        for number in gap:
            if number in added and (len(runs) == 1 or runs[-1]):
                runs.append([])
            elif number not in hooked:
                runs[-1].append(number)
        old = [same[number] for number in blanks if number in same]
        if (kept := _kept(lines, runs, old)) is not None:
            padding.update(blanks)
            padding.difference_update(kept)
            for number in blanks:
                same.pop(number, None)
            same.update(zip(kept, old, strict=True))


def _kept(lines: list[str], runs: list[list[int]], old: list[str]) -> list[int] | None:
    """The lines that spell `old`, when each run loses lines only on a side where it meets a hook."""
    ways: dict[int, list[int]] = {0: []}  # by how many of the old lines they account for
    for index, run in enumerate(runs):
        starts = [0] if index == 0 else range(len(run) + 1)
        longer = {}
        for done, kept in ways.items():
            for start in starts:
                for end in [len(run)] if index == len(runs) - 1 else range(start, len(run) + 1):
                    if [lines[number] for number in run[start:end]] != old[done : done + end - start]:
                        break
                    longer[done + end - start] = kept + run[start:end]
        ways = longer
    return ways.get(len(old))
