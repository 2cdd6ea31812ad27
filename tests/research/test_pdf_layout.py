import random
import re

from tests.support.pdfs import pdf, put
from zhiling_tui.research.pdf.cache import pages_of_bytes
from zhiling_tui.research.pdf.layout import Layout
from zhiling_tui.research.pdf.runs import Run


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


async def test_a_page_printed_sideways():
    page = grid([("A", "B"), ("1", "2"), ("3", "4")])
    turns = ("0 1 -1 0 700 0", "0 -1 1 0 -100 700", "-1 0 0 -1 612 792")
    found = await pages_of_bytes(pdf(*(f"{turn} cm\n{page}" for turn in turns)))
    assert found == ["| A | B |\n| --- | --- |\n| 1 | 2 |\n| 3 | 4 |"] * 3


def test_a_page_that_would_lose_a_number_keeps_its_plain_text():
    page = [[Run(0, 10, 0, 10, False, False, "12"), Run(50, 60, 0, 10, False, False, ".5")]]
    assert Layout([page]).markdown(page, "12.5") == "12.5"
