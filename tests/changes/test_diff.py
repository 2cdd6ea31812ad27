import random
from itertools import pairwise

import pytest

from zhiling_tui.base.errors import UserError
from zhiling_tui.changes.diffing.diff import WHOLE, FileDiff, units_of
from zhiling_tui.changes.diffing.lines import compare, split_lines
from zhiling_tui.changes.diffing.words import changed_spans
from zhiling_tui.changes.store.blobs import Content
from zhiling_tui.changes.store.changeset import Change

ENCODINGS = [(b"", "utf-8"), (b"\xef\xbb\xbf", "utf-8"), (b"", "gbk"), (b"\xff\xfe", "utf-16-le")]


def between(old, new, new_mode=0o644):
    old, new = (
        None if data is None else Content.of(data, mode) for data, mode in [(old, 0o644), (new, new_mode)]
    )
    return FileDiff(Change("f", None, None), old, new)


def spliced(old, new, blocks):
    lines = list(old)
    for block in reversed(blocks):
        lines[block.old_start : block.old_end] = new[block.new_start : block.new_end]
    return lines


def test_blocks_lead_from_old_to_new():
    rng = random.Random(1)
    for _ in range(1500):
        kinds = rng.choice([2, 5, 40])
        old, new = ([str(rng.randrange(kinds)) for _ in range(rng.randrange(40))] for _ in range(2))
        blocks = compare(old, new)
        assert spliced(old, new, blocks) == new
        for one, following in pairwise(blocks):
            assert following.old_start - one.old_end == following.new_start - one.new_end > 0


def test_large_and_repetitive_files_keep_small_blocks():
    for old in (
        [f"{n}\n" for n in range(100_000)],
        ["same\n"] * 100_000,
        [f"{n % 7}\n" for n in range(100_000)],
    ):
        new = [f"new {n}\n" if n % 50 == 25 else line for n, line in enumerate(old)]
        blocks = compare(old, new)
        assert spliced(old, new, blocks) == new
        assert sum(block.new_end - block.new_start for block in blocks) == 2000
        assert len(blocks) >= 2000


def test_noise_ends_within_the_budget():
    rng = random.Random(2)
    old, new = ([rng.choice("abc") for _ in range(50_000)] for _ in range(2))
    assert spliced(old, new, compare(old, new)) == new


def test_a_moved_line_does_not_drag_the_rest_along():
    old = [f"{n}\n" for n in range(20)]
    assert compare(old, old[1:] + old[:1]) == [(0, 1, 0, 0), (20, 20, 19, 20)]


@pytest.mark.parametrize(("bom", "codec"), ENCODINGS)
def test_any_subset_of_blocks_gives_exactly_those_bytes(bench, bom, codec):
    rng = random.Random(3)
    for _ in range(150):
        old, new = ("# 测试文件的内容\n" + text for text in bench.random_texts(rng))
        diff = between(bom + old.encode(codec), bom + new.encode(codec))
        blocks = [block for block in diff.blocks if rng.random() < 0.5]
        expected = "".join(spliced(split_lines(old), split_lines(new), blocks))
        assert diff.bytes_with([u for block in blocks for u in units_of(block)]) == bom + expected.encode(
            codec
        )


def test_any_subset_of_lines_keeps_both_orders_and_glues_nothing(bench):
    rng = random.Random(4)
    for _ in range(400):
        diff = between(*(text.encode() for text in bench.random_texts(rng)))
        chosen = {unit for unit in diff.units() if rng.random() < 0.5}
        kept = [line.rstrip("\r\n") for i, line in enumerate(diff.old_lines) if -i - 1 not in chosen]
        added = [line.rstrip("\r\n") for j, line in enumerate(diff.new_lines) if j + 1 in chosen]
        result = [line.rstrip("\r\n") for line in split_lines(diff.bytes_with(chosen).decode())]
        assert sorted(result) == sorted(kept + added)
        for part in (kept, added):
            rest = iter(result)
            assert all(line in rest for line in part)


@pytest.mark.parametrize(
    ("old", "new", "units", "expected"),
    [
        (b"a\nb\n", b"A\nB\n", [-1, 1], b"A\nb\n"),
        (b"x = 1\n", b"# why\nx = 2\n", [1], b"# why\nx = 1\n"),
        (b"z\r\na", b"z\r\na\r\nb", [3], b"z\r\na\r\nb"),
        (None, b"a\nb\n", [], None),
        (None, b"a\nb\n", [2], b"b\n"),
        (b"a\nb\n", None, [-1], b"b\n"),
        (b"a\nb\n", None, [-1, -2], None),
        (b"\xef\xbb\xbfa\nb\n", None, [-1], b"\xef\xbb\xbfb\n"),
        (b"a\n", b"\xef\xbb\xbfb\n", [-1, 1], b"b\n"),
        (b"a\n", b"\xef\xbb\xbfb\n", [WHOLE], b"\xef\xbb\xbfa\n"),
        (b"a\n", "a\n测试文件\nb\n".encode("gbk"), [2], "a\n测试文件\n".encode("gbk")),
    ],
)
def test_partial_choices(old, new, units, expected):
    assert between(old, new).bytes_with(units) == expected


def test_a_choice_that_the_encoding_cannot_hold_is_refused():
    diff = between("测试文件\n".encode("gbk"), "测试文件\n😀\n".encode())
    assert diff.recoded == ("GBK", "UTF-8")
    with pytest.raises(UserError, match="GBK"):
        diff.bytes_with([2])


def test_what_is_not_a_line_is_one_unit():
    diffs = {
        "binary": between(b"\0\1\2", b"a"),
        "empty": between(None, b""),
        "mode": between(b"a", b"a", 0o755),
        "encoding": between(b"a", b"\xef\xbb\xbfa"),
    }
    assert {kind: (diff.kind, diff.units()) for kind, diff in diffs.items()} == {
        k: (k, [WHOLE]) for k in diffs
    }
    assert between(b"a\n", b"a", 0o755).units() == [WHOLE, -1, 1]


def test_changed_words():
    assert changed_spans("total = old_name + 1", "total = new_name + 1") == ([(8, 16)], [(8, 16)])
    assert changed_spans("今天天气很好", "今天天气不好啊") == ([(4, 5)], [(4, 5), (6, 7)])
    long = "x" * 2_500_000
    assert changed_spans(long + "a" + long, long + long) == ([(2_500_000, 2_500_001)], [])
