import codecs
import random

import pytest

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations.edit import EDIT_LIMIT, as_text, edit, rewrite

BOM = codecs.BOM_UTF8


@pytest.mark.parametrize(
    ("data", "old", "new", "expected"),
    [
        ("# 测试\nx=1\n".encode("gbk"), "1", "2", "# 测试\nx=2\n".encode("gbk")),
        (BOM + b"hello", "hello", "bye", BOM + b"bye"),
        ("a=1\r\n".encode("utf-16"), "1", "2\nb", "a=2\r\nb\r\n".encode("utf-16")),
        (b"a\r\nb\nc\r\n", "b", "B", b"a\r\nB\nc\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc\n", "x\na\nB\nc\n", b"x\r\na\r\nB\nc\r\n"),
        (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\rb\r", "a\nb", "a\nx\nb", b"a\rx\rb\r"),
        (b"a\nb\n", "a\r\nb", "a\r\nc", b"a\nc\n"),
        (b"a\n", "a", "b", b"b\n"),
        (b"a", "a\n", "b\n", b"b"),
        (b"", "", "a\n", b"a\n"),
        ("测试".encode() + b"\xff=1\n", "\ufffd=1", "\ufffd=2", "测试".encode() + b"\xff=2\n"),
        # Loose matches
        (b"a  \nb\t\nc\n", "a\nb\nc", "a\nb\nC", b"a  \nb\t\nC\n"),
        (b"a\nb \nc\n", "b\n", "", b"a\nc\n"),
        (b"x  =  1\ny  =  2\n", "x = 1\ny = 2", "x = 1\ny = 3", b"x  =  1\ny = 3\n"),
        (b"a\nb\nc\n", "\n\nb\n\n", "\n\nB\n\n", b"a\nB\nc\n"),
        (b"f:\n    a\n    b\n", "a\nb", "if c:\n    a\nb", b"f:\n    if c:\n        a\n    b\n"),
        (
            b"\tif a:\n\t\tb\n",
            "  if a:\n    b",
            "  if a:\n    if c:\n      b",
            b"\tif a:\n\t\tif c:\n\t\t\tb\n",
        ),
        (b"if a:\n  b\n", "if a:\n\tb\n", "if a:\n\tif c:\n\t\tb\n", b"if a:\n  if c:\n    b\n"),
        (
            b"    if a: \n        b\n",
            "if a:\n        b",
            "if c:\n        b\n    d",
            b"    if c:\n        b\n    d\n",
        ),
        (b"    a\n      \n    b\n", "a\n\nb", "a\n\nc", b"    a\n      \n    c\n"),
        ("甲，乙 \n丙\n（丁）\n".encode(), "甲，乙\n丙", "甲，乙\n戊", "甲，乙 \n戊\n（丁）\n".encode()),
    ],
)
def test_only_the_edited_bytes_change(data, old, new, expected):
    assert edit("f", data, old, new, False) == expected


def test_every_occurrence_takes_its_own_indentation_and_ending():
    assert edit("f", b"a\r\nb\na\n", "a", "x\ny", True) == b"x\r\ny\r\nb\nx\ny\n"
    assert edit("f", b"  a\n  b\n\ta\n\tb\n", "a\nb", "a\nc", True) == b"  a\n  c\n\ta\n\tc\n"


@pytest.mark.parametrize(
    ("data", "old", "new", "reason"),
    [
        ("# 测试\n".encode("gbk"), "测试", "😀", "GBK.*😀"),
        (b"x\ny\nx\n", "x", "z", "lines 1, 3"),
        (b"a\na\na\n", "a\na", "z", "lines 1, 2"),
        (b" a\n b\nc\n\ta\n\tb\n", "a\nb", "z", "lines 1, 4"),
        (b"max = 1\n", "x  = 1", "z", "1\tmax = 1"),
        (b"a\n", "1\ta", "b", "line numbers"),
        (b"a\n", "", "b", "empty"),
        (b"", "a", "b", "empty"),
        (b"a\n", "a", "a", "same"),
        (b"a\n", "a", "\0", "NUL"),
        (b"a\0\1", "a", "b", "binary"),
    ],
)
def test_refusals(data, old, new, reason):
    with pytest.raises(Refusal, match=reason):
        edit("f", data, old, new, False)


def test_the_size_limit_is_stated():
    with pytest.raises(Refusal, match="32 MB"):
        edit("f", b"a" * (EDIT_LIMIT + 1), "a", "b", False)


def test_a_miss_in_a_long_file_shows_the_nearest_lines():
    data = "".join(f"value_{n} = compute({n * 7})\n" for n in range(1, 100_001)).encode()
    with pytest.raises(Refusal, match=r"\n71234\tvalue_71234 = compute\(498638\)\n"):
        edit("f", data, "value_71234 = compote(498638)", "", False)


@pytest.mark.parametrize(
    ("data", "content", "expected"),
    [
        (None, "测\r\nb", "测\r\nb".encode()),
        (BOM + b"a\r\n", "b\nc", BOM + b"b\r\nc\r\n"),
        (BOM + b"a", "\ufeffb\n", BOM + b"b"),
        (b"a\n", "", b""),
        (b"a\r\nb\nc\r\n", "b\nc\nd\n", b"b\nc\r\nd\r\n"),
        ("测试\n".encode("gbk"), "文件\n", "文件\n".encode("gbk")),
    ],
)
def test_rewriting_keeps_the_habits_of_the_file(data, content, expected):
    assert rewrite("f", data, content) == expected


def test_random_edits_leave_all_other_lines_alone():
    chance = random.Random(7)
    for _ in range(1500):
        codec, bom = chance.choice([("utf-8", b""), ("utf-8", BOM), ("gbk", b""), ("utf-16-be", b"\xfe\xff")])
        words = [chance.choice([f"测试<{n}>", f"测试<{n}>", "", "}"]) for n in range(chance.randint(3, 12))]
        first, last = sorted(chance.sample(range(len(words)), 2))
        changed = chance.randint(first, last)
        words[changed] = "旧的"
        lines = ["\t" * chance.randrange(3) + word + chance.choice(["\n", "\r\n", " \n"]) for word in words]
        quoted = lines[first : last + 1]
        if chance.random() < 0.5:
            quoted = [line.rstrip().replace("\t", "  ") + "\n" for line in quoted]
        old = "".join(quoted).replace("\r", "")
        data = bom + "".join(lines).encode(codec)
        expected = "".join(lines).replace("旧的", "新的文字")
        result = edit("f", data, old, old.replace("旧的", "新的文字"), False)
        assert result.startswith(bom)
        assert result[len(bom) :].decode(codec) in (expected, expected.replace("文字 ", "文字"))
        assert rewrite("f", data, as_text("f", data).replace("旧的", "新的文字")) == bom + expected.encode(
            codec
        )
