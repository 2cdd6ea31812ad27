import random

import pytest
from rich.cells import cell_len
from rich.segment import Segment

from zhiling_tui.ui.text.highlight import highlight
from zhiling_tui.ui.text.markdown import render_markdown, render_piece
from zhiling_tui.ui.text.pieces import Splitter
from zhiling_tui.ui.text.wrap import chop, fit, wrap
from zhiling_tui.ui.theme import style

SCRAPS = [
    *(
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "    ",
        "\t",
        "word ",
        "中文，",
        "（注）",
        "👩‍🔬",
        "e\u0301",
        "\x1b[2J",
    ),
    *("- ", "1. ", "> ", "# ", "```", "```py\n", "~~~", "**", "*", "`", "$$", "\\[", "[x] ", "&#27;", "---"),
    *("| a | b |\n", "|-|-:|\n", "[a](b)", "![a](b)", "<b>", "x" * 70),
]


def plain(rows):
    return ["".join(segment.text for segment in row).rstrip() for row in rows]


def shown(text, width=60):
    return plain(render_markdown(text, width))


def test_chinese_fills_the_line_and_punctuation_never_opens_one():
    text = "使用 PyTorch 训练模型的时候需要注意显存占用，否则会报错。"
    assert plain(wrap([Segment(text)], 30)) == [
        "使用 PyTorch 训练模型的时候需",
        "要注意显存占用，否则会报错。",
    ]
    for width in range(4, 60):
        assert not any(line[0] in "，。" for line in plain(wrap([Segment(text)], width)))


def test_wrapping_keeps_every_character_and_its_style():
    def letters(segments):
        return [(letter, segment.style) for segment in segments for letter in segment.text if letter != " "]

    rng = random.Random(1)
    for _ in range(300):
        words = rng.choices(["a", "word ", "  ", "中文", "，", "（", "x" * 30, "e\u0301"], k=20)
        segments = [Segment(word, style(rng.choice(["text", "code"]))) for word in words]
        width = rng.randint(2, 40)
        for rows in (wrap(segments, width), chop(segments, width)):
            assert letters(segment for row in rows for segment in row) == letters(segments)
            assert max(map(cell_len, plain(rows))) <= width


def test_fit():
    assert [fit("中文标题", width) for width in (8, 7, 6, 1, 0)] == ["中文标题", "中文标…", "中文…", "…", ""]


@pytest.mark.parametrize("filename", ["a.py", "src/A.C", "Makefile", "a.json", "a.md", "a.sh", "a.unknown"])
def test_highlighting_changes_no_character(filename):
    rng = random.Random(2)
    for _ in range(30):
        code = "".join(rng.choices(SCRAPS, k=20))
        lines = ["".join(segment.text for segment in line) for line in highlight(code, filename=filename)]
        assert lines == code.split("\n")


@pytest.mark.parametrize("choice", [{"language": "Python"}, {"language": "py"}, {"filename": "a/B.PY"}])
def test_lexers_are_found(choice):
    assert next(highlight("def f(): pass", **choice))[0] == Segment("def", style("syntax.keyword"))


@pytest.mark.parametrize(
    "text",
    [
        r"\(a*b*c\odd\) and $a_i + b_i\odd$ and $$x*y*z\odd$$ and \[a_1 \\ b_1\]",
        "$$\na *b* c\n- \\odd\n$$",
        "x[i] = a[b], [/data/x], <b>bold</b>",
        "[1]: https://example.org",
        "$5 and $6 for snake_case_name",
    ],
)
def test_what_stays_literal(text):
    assert shown(text, 80) == text.split("\n")


@pytest.mark.parametrize(
    "text, bold", [("**注意：**这是", "注意："), ("这是**“重点”**和**别的**", "“重点”别的")]
)
def test_chinese_emphasis(text, bold):
    (row,) = render_markdown(text, 40)
    assert "".join(segment.text for segment in row if segment.style.bold) == bold


def test_blocks():
    text = "# Title\n1. one\n   - two\n   ```py\n   x = 1\n   ```\n   after\n\n"
    text += "- [x] did\n- [ ] to do\n\n> [a](b)"
    assert shown(text) == [
        *("Title", "1. one", "   ◦ two", "", "     x = 1", "", "   after", ""),
        *("✓ did", "☐ to do", "", "│ a (b)"),
    ]


def test_tables_align_and_fit():
    table = "| 材料 | gap |\n|---|--:|\n| 硅 | 1.12 |\n| gallium arsenide | 1.4 |"
    assert shown(table, 15) == [
        "材料        gap",
        "────────   ────",
        "硅         1.12",
        "",
        "gallium     1.4",
        "arsenide",
    ]
    assert shown(table, 12)[:2] == ["材料: 硅", "gap: 1.12"]


def test_any_chunking_gives_the_same_safe_rows():
    rng = random.Random(3)
    for _ in range(300):
        text = "".join(rng.choices(SCRAPS, k=40))
        whole, streamed, start = Splitter(), Splitter(), 0
        whole.feed(text)
        while start < len(text):
            end = start + rng.randint(1, 9)
            streamed.feed(text[start:end])
            streamed.pieces()
            start = end
        assert streamed.pieces() == whole.pieces()
        assert not any(set(line) & set("\x1b\r\n\t") or cell_len(line) > 40 for line in shown(text, 40))


@pytest.mark.parametrize(
    "start, unit",
    [
        ("```py\n", "x = 1\n"),
        ("- a\n", "  - x\n"),
        ("", "x and "),
        ("", "> x\n"),
        ("|a|b|\n|-|-|\n", "|x|y|\n"),
    ],
)
def test_long_blocks_are_cut_small_and_lose_nothing(start, unit):
    splitter = Splitter()
    for chunk in [start, *[unit] * 2000]:
        splitter.feed(chunk)
    assert max(len(piece.text) for piece in splitter.pieces()) < 7000
    rows = plain(row for piece in splitter.pieces() for row in render_piece(piece, 80))
    assert "".join(rows).count("x") == 2000
    assert "|" not in "".join(rows)
