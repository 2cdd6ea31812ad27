"""A round's log as the model gets it: repeats folded, and capped at the first and last lines with counts."""

from collections import Counter
from itertools import groupby
from pathlib import Path

from zhiling_tui.debug.records import count_hypotheses, parse_line
from zhiling_tui.debug.tail import LogChunk, Tail
from zhiling_tui.sessions.events import LogMark

READ_BYTES, MOST_ROWS, MOST_SHOWN_FILES, ROW_WIDTH, MOST_CHARACTERS = 2 * 2**20, 200, 20, 1000, 40_000


def digest(project: Path, marks: list[LogMark], hypotheses: list[str]) -> tuple[str, int]:
    """The text, and the number of lines."""
    pieces = Tail(project, marks).read(READ_BYTES, READ_BYTES, finish=True)
    counts = Counter(dict.fromkeys(hypotheses, 0))
    for piece in pieces:
        count_hypotheses(piece.lines, counts)
    total = sum(bool(line.strip()) for piece in pieces for line in piece.lines)
    if not total:
        return "The log is EMPTY: no hook wrote anything in this round. Check that the hooked code ran.", 0
    tally = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
    shown = pieces[:MOST_SHOWN_FILES]
    parts = [f"{total:,} lines were logged{f' ({tally})' if tally else ''}."]
    parts += [_file(piece, MOST_ROWS // len(shown), MOST_CHARACTERS // len(shown)) for piece in shown]
    if len(pieces) > len(shown):
        parts.append(f"[{len(pieces) - len(shown)} more files have lines too.]")
    return "\n".join(parts), total


def _file(piece: LogChunk, most_rows: int, most_characters: int) -> str:
    texts = (record.without_time for line in piece.lines for record in parse_line(line))
    rows = [(text[:ROW_WIDTH], sum(1 for _ in run)) for text, run in groupby(texts)]
    head = _within(rows, most_rows // 2, most_characters // 2)
    tail = _within(rows[len(head) :][::-1], most_rows // 2, most_characters // 2)[::-1]
    left_out = sum(count for _, count in rows[len(head) : len(rows) - len(tail)])
    unread = f" ({piece.skipped:,} bytes unread and uncounted, from its middle)" if piece.skipped else ""
    gap = [f"[{left_out:,} lines left out here]"] if left_out else []
    return "\n".join([f"--- {piece.name}{unread}", *map(_row, head), *gap, *map(_row, tail)])


def _within(rows: list[tuple[str, int]], most: int, room: int) -> list[tuple[str, int]]:
    taken: list[tuple[str, int]] = []
    for row in rows[:most]:
        if (room := room - len(row[0])) < 0 and taken:
            break
        taken.append(row)
    return taken


def _row(row: tuple[str, int]) -> str:
    return row[0] if row[1] == 1 else f"{row[0]}  (×{row[1]:,})"
