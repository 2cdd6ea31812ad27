import random
from itertools import pairwise

import pyte
from rich.color import ColorSystem
from rich.segment import Segment
from rich.style import Style

from zhiling_tui.ui.terminal.grid import ScreenGrid
from zhiling_tui.ui.terminal.input import Input, Token
from zhiling_tui.ui.terminal.pacing import Pacing


def test_any_frames_with_any_skipped_leave_the_last_on_screen():
    rng, styles = random.Random(1), [None, Style(bold=True), Style(color="red"), Style(bgcolor="blue")]
    grid, screen = ScreenGrid(ColorSystem.STANDARD), pyte.Screen(31, 3)
    grid.resize(30, 3)
    stream, wanted = pyte.Stream(screen), {}
    for _ in range(1500):
        y = rng.randrange(3)
        pieces = rng.choices(["a", "bc", "中", "文字", " ", " " * 11, "─"], k=rng.randrange(12))
        wanted[y] = Segment.adjust_line_length([Segment(text, rng.choice(styles)) for text in pieces], 30)
        grid.put(0, y, wanted[y])
        if rng.random() < 0.5:
            stream.feed(grid.changes([y]))
            shown = [screen.buffer[y][x] for x in range(30)]
            assert [(cell.data, cell.bg == "blue") for cell in shown if cell.data] == [
                (character, style == styles[3]) for text, style, _ in wanted[y] for character in text
            ]
            grid.put(0, y, wanted[y])
            assert grid.changes([y]) == ""


def test_input_reads_the_same_however_it_is_cut():
    data = "你\x1b[A\x1b[200~a\x1b\r文\x1b[201~\x1b[0n\x1b[M !!\x1bOP\x1b[97;5u".encode()
    keys = ["你", "\x1b[A", "\x1b[<0;1;1M", "\x1bOP", "\x01"]
    expected = [Token("key", key) for key in keys]
    expected[2:2] = Token("paste", "a\x1b\r文"), Token("answer")
    rng = random.Random(2)
    for _ in range(300):
        cuts, reader = [0, *sorted(rng.sample(range(len(data)), 5)), len(data)], Input()
        assert [token for a, b in pairwise(cuts) for token in reader.feed(data[a:b])] == expected


def test_no_bytes_break_the_reader_for_good():
    rng, reader = random.Random(3), Input()
    pieces = [
        b"\x1b",
        b"[",
        b"M",
        b"u",
        b";",
        b":",
        b"~",
        b"27",
        b"9" * 9,
        b"\xe4",
        b"\xff",
        b"\r",
        b"\x1b[200~",
    ]
    for _ in range(3000):
        list(reader.feed(b"".join(rng.choices(pieces, k=rng.randrange(14)))))
        [*reader.pause(), *reader.give_up(), *reader.feed(b"\x03")]
        assert list(reader.feed(b"x"))[-1] == Token("key", "x")


def test_frames_fill_a_slow_link_without_queueing_in_it():
    """Six kilobytes are wanted every 50 ms, of a link that carries 32 a second."""
    pacing, answers, free_at, waits = Pacing(), [], 0.0, []
    for now in (tick / 100 for tick in range(3000)):
        while answers and answers[0] <= now:
            pacing.answered(answers.pop(0))
        if (now == 0 or now > 0.5) and round(now * 100) % 5 == 0 and pacing.open:
            size = 6000 if now else 100
            waits.append(max(0, free_at - now))
            free_at = max(free_at, now) + size / 32_000
            answers += [free_at + 0.2] if pacing.sending(size, now) else []
    assert max(waits) < 0.2 and len(waits) > 60


def test_alt_keys_are_no_escape_and_a_stalled_paste_stays_one():
    for data in (b"\x1bd", b"\x1b\x7f\x1b\x7f", b"\x1bb\x1b[0n", b"\x1b\x1b[D", b"\x1bO2P"):
        assert Token("key", "\x1b") not in list(Input().feed(data))
    reader = Input()
    tokens = [*reader.feed(b"\x1b[200~a\r"), *reader.pause(), *reader.give_up()]
    tokens += reader.feed(b"b\x1b[0n\r\x1b[201~")
    assert tokens == [Token("answer"), Token("paste", "a\rb\r")]
