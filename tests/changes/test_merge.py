import random

import pytest

from zhiling_tui.changes.diffing.merge import Clash, merge
from zhiling_tui.changes.store.blobs import Content


def merged(base, mine, proposal, keep=None):
    result = merge(
        *(None if data is None else Content.of(data, 0o644) for data in (base, mine, proposal)), keep
    )
    return result and result.read()


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_edits_in_different_places_are_all_kept(codec):
    rng = random.Random(5)
    for _ in range(150):
        base, mine, proposal, both = texts = [["# 测试文件的内容\n"] for _ in range(4)]
        for n in range(rng.randint(1, 8)):
            old = [f"旧的 {n} {k}\n" for k in range(rng.randrange(3))]
            new = [f"新的 {n} {k}\r\n" for k in range(rng.randrange(3))]
            editors = rng.choice([[mine], [proposal], [mine, proposal]])
            for text in texts:
                text += (new if any(text is editor for editor in [*editors, both]) else old) + [
                    f"fixed {n}\n"
                ]
        base, mine, proposal, both = ("".join(text).encode(codec) for text in texts)
        assert merged(base, mine, proposal) == merged(base, proposal, mine) == both


def test_neighbouring_lines_merge():
    assert merged(b"a\nb\nc\n", b"A\nb\nC\n", b"a\nB\nc\n") == b"A\nB\nC\n"


def test_the_users_change_of_encoding_or_mode_is_kept():
    assert merged(b"a\n-\nb\n", b"\xef\xbb\xbfa\n-\nb\n", b"a\n-\nB\n") == b"\xef\xbb\xbfa\n-\nB\n"
    result = merge(Content.of(b"a", 0o644), Content.of(b"a", 0o755), Content.of(b"b", 0o644))
    assert (result.read(), result.version.mode) == (b"b", 0o755)


@pytest.mark.parametrize(
    "sides",
    [
        (b"a\n", b"b\n", b"c\n"),
        (b"a\n", b"a\nb\n", b"a\nc\n"),
        (b"a\nb\n", b"a\n", b"a\nb\nc\n"),
        (b"a\n", b"a", b"a\nb\n"),
        (None, b"a\n", b"b\n"),
        (b"a\n", None, b"b\n"),
        (b"a\n", b"b\n", None),
        (b"\0\1a", b"\0\1b", b"\0\1c"),
    ],
)
def test_clashes(sides):
    with pytest.raises(Clash):
        merged(*sides)
    assert (merged(*sides, "mine"), merged(*sides, "proposal")) == sides[1:]


def test_markers_stand_on_their_own_lines():
    assert merged(b"k\r\na", b"k\r\nb", b"k\r\nc", "markers") == (
        b"k\r\n<<<<<<< on disk\r\nb\r\n=======\r\nc\r\n>>>>>>> proposed\r\n"
    )
