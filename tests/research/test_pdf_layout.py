import random
import re

from tests.support.pdfs import pdf, put
from zhiling_tui.research.pdf.cache import pages_of_bytes
from zhiling_tui.research.pdf.graphics import Graphics
from zhiling_tui.research.pdf.layout import Layout
from zhiling_tui.research.pdf.runs import Direction, Run


def lines(*texts, x=72, y=100):
    return "".join(put(x, y + 12 * n, text) for n, text in enumerate(texts))


def grid(rows, y=200, xs=(72, 220, 330, 480)):
    return "".join(
        put(x, y + 14 * n, cell)
        for n, row in enumerate(rows)
        for x, cell in zip(xs, row, strict=False)
        if cell
    )


async def test_columns_read_in_order_however_they_are_stored():
    def line(side, n):
        return put(
            (72, 320)[side], 120 + 12 * n, f"line {side}{n} of a column that fills all of its usual width"
        )

    down = [line(side, n) for side in (0, 1) for n in range(10)]
    across = [line(side, n) for n in range(10) for side in (0, 1)]
    table = grid([("Run", "Mean", "SD", "N"), ("a", "1.5", "0.2", "10"), ("b", "2.5", "0.3", "20")], y=280)
    rest = put(200, 70, "A Study of Reading Order", 20) + table + put(530, 750, "7")
    orders = (down, across, random.Random(1).sample(down, 20))
    for page in await pages_of_bytes(pdf(*("".join(order) + rest for order in orders))):
        assert re.findall(r"line (\d\d)", page) == [f"{n:02}" for n in range(20)]
        assert page.startswith("# A Study of Reading Order\n")
        assert page.endswith("| a | 1.5 | 0.2 | 10 |\n| b | 2.5 | 0.3 | 20 |\n\n7")


async def test_headings_hyphens_exponents_and_chinese():
    english = put(72, 80, "2.1", bold=True) + put(96, 80, "Methods", bold=True)
    english += lines(
        "A long-term plan needs a most careful experi-",
        "ment, and the results of any such study are long-",
        "term ones, as the reader will see on pages 10-",
        "20 of the report.",
    )
    power = put(72, 100, "about 10") + put(111, 96, "3", 7) + put(118, 100, "cells")
    chinese = lines("我们提出了一种新的方法来测量样", "品的温度，结果表明误差很小。")
    spread = "".join(put(72 + 13 * n, 200, character) for n, character in enumerate("两端对齐的文字"))
    assert await pages_of_bytes(pdf(english, power, chinese + spread)) == [
        "### 2.1 Methods\n\nA long-term plan needs a most careful experiment, and the results of any such "
        "study are long-term ones, as the reader will see on pages 10-20 of the report.",
        "about 10^{3} cells",
        "我们提出了一种新的方法来测量样品的温度，结果表明误差很小。\n\n两端对齐的文字",
    ]


async def test_every_number_stays_in_its_cell():
    chance = random.Random(7)
    tables = []
    for _ in range(20):
        rows = [[f"{chance.uniform(-999, 999):.{chance.randrange(4)}f}" for _ in range(4)] for _ in range(6)]
        rows[chance.randrange(1, 6)][chance.randrange(4)] = ""
        tables.append([["A", "B", "C", "D"], *rows])
    for rows, page in zip(tables, await pages_of_bytes(pdf(*map(grid, tables))), strict=True):
        head, _, *body = [[cell.strip() for cell in line.split("|")[1:-1]] for line in page.splitlines()]
        assert [head, *body] == rows


async def test_a_table_with_unclear_columns_keeps_its_lines():
    rows = [
        ("a", "1.10", "2.20"),
        ("b", "3.30", "4.40"),
        ("c", "one cell that lies over two columns"),
        ("d", "5", "6"),
    ]
    [page] = await pages_of_bytes(pdf(grid(rows)))
    assert [line.split() for line in page.splitlines()[1:-1]] == [" ".join(row).split() for row in rows]


def rule(x1, y1, x2, y2):
    return f"{x1} {792 - y1} m {x2} {792 - y2} l S\n"


def column(x, y, count, name, end=""):
    texts = [f"{name} line {n} of a column that fills all of its usual width" for n in range(count)]
    return lines(*texts[:-1], texts[-1] + end, x=x, y=y)


async def test_a_table_across_both_columns_stays_whole_with_its_caption():
    rows = [
        ("Site", "", "Share", ""),
        ("", "10", "20", "30"),
        ("North", "0.8", "", "0.7"),
        ("South", "1", "2", "3"),
    ]
    table = put(72, 300, "Table 3. Fits", 8) + grid(rows, y=320, xs=(72, 220, 330, 480))
    table += "".join(rule(70, y, 550, y) for y in (308, 338, 368)) + rule(215, 324, 550, 324)
    [page] = await pages_of_bytes(
        pdf(column(72, 100, 14, "left") + column(320, 100, 14, "right", ".") + table)
    )
    text, caption, table = page.split("\n\n")
    assert "usual width right line 0" in text and caption == "Table 3. Fits"
    assert table.splitlines()[::2] == [
        "| Site | Share 10 | Share 20 | Share 30 |",
        "| North | 0.8 |  | 0.7 |",
    ]


async def test_ruled_cells_keep_their_wrapped_text_together():
    ruled = "".join(rule(70, y, 330, y) for y in (100, 120, 150, 170))
    ruled += "".join(rule(x, 100, x, 170) for x in (70, 200, 262, 330))
    ruled += grid([("项目", "本期", "上期")], 114, (72, 202, 264)) + lines("归属于股东的", "净利润", y=132)
    ruled += (
        put(211, 138, "9,154,985.1") + put(263, 138, "4.5") + grid([("合计", "1", "2")], 164, (72, 202, 264))
    )
    [page] = await pages_of_bytes(pdf(ruled))
    assert page.splitlines()[2:] == ["| 归属于股东的净利润 | 9,154,985.1 | 4.5 |", "| 合计 | 1 | 2 |"]


async def test_a_figure_leaves_the_sentence_that_it_interrupts():
    figure = "330 600 200 90 re S 330 600 m 400 680 450 610 530 690 c S\n"
    figure += put(340, 120, "control", 7) + put(420, 202, "Time (s)", 7) + put(320, 225, "Fig. 1. Growth.", 8)
    [page] = await pages_of_bytes(
        pdf(column(72, 100, 25, "left") + figure + column(320, 260, 12, "right", "."))
    )
    text, labels, caption = page.split("\n\n")
    assert "usual width right line 0" in text and caption == "Fig. 1. Growth."
    assert labels == "[Text in a figure: control · Time (s)]"


async def test_a_page_printed_sideways():
    page = grid([("A", "B"), ("1", "2"), ("3", "4")])
    turns = ("0 1 -1 0 700 0", "0 -1 1 0 -100 700", "-1 0 0 -1 612 792")
    found = await pages_of_bytes(pdf(*(f"{turn} cm\n{page}" for turn in turns)))
    assert found == ["| A | B |\n| --- | --- |\n| 1 | 2 |\n| 3 | 4 |"] * 3


def test_a_page_that_would_lose_a_number_keeps_its_plain_text():
    runs = [Run(0, 10, 0, 10, False, False, "12"), Run(50, 60, 0, 10, False, False, ".5")]
    page = [Direction(runs, Graphics())]
    assert Layout([page]).markdown(page, "12.5") == "12.5"
