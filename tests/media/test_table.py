import random

import numpy as np
import pytest

from zhiling_tui.base.errors import Refusal
from zhiling_tui.media.charts.chart import Chart
from zhiling_tui.media.charts.child import draw_file
from zhiling_tui.media.charts.preview import Series
from zhiling_tui.media.charts.shape import shape
from zhiling_tui.media.charts.table import read_table


def listed(values):
    return [None if np.isnan(value) else value for value in values.tolist()]


@pytest.fixture
def read(tmp_path):
    def read(content, kind="line", **options):
        path, chart = tmp_path / "data", Chart(kind, **options)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_table(path, chart)
        plot = shape(table, chart)
        plot.frame.series = [Series(name, x.tolist(), listed(y)) for name, x, y in plot.series]
        plot.frame.cells = [listed(row) for row in plot.cells]
        return plot.frame, table.report()

    return read


@pytest.mark.parametrize(
    "content",
    [
        "t,v\n1,1.5\n2,-2500\n",
        "t\tv\r\n1\t1.5\r\n\r\n2\t−2500\r\n",
        "t;v\r1;1,5\r2;-2.500,0",
        "sep=;\nt;v;\n1;1,5;\n2;-2 500;\n;;\n",
        't,v\n1,"1.5"\n2,"-2,500"\n',
        't,v\n1,"1,5"\n2,"-2500"\n',
        "t, v\n1, 1.5\n2, -2500\n",
        "t v\n1 1,5\n2 -2500,0\n",
        "Results, run 3\nOperator,Li\n\nt,v\n1,1.5\n2,-2500\nTotal,-2498.5\n",
        "Results,,\n,,\nt,v,\n1,1.5,\n2,-2500,\n",
        "Rate,100\nt,v\n1,1.5\n# a remark\n2,-2500\nSource: the lab\n",
        "# made by a program, today\n#  t   v\n# ------\n  1.0D+00  0.15D+01\n  2  -2.5d3 # odd\n",
        "```csv\nt,v\n1,1.5\n2,(2500)\n```\n",
        '// exported\n{"t": [1, 2], "v": [1.5, "2500-"]}',
        "#t,v\n1,1.5\n2,-2500\n",
        '@ title "x"\n% t v\n1 1.5\n2 -2500\n',
        "温度记录\nt,v\n1,1.5\n2,-2500\n".encode("gbk"),
        "t,v\n1,1.5\n2,-2500\n".encode("utf-8-sig"),
        "t\tv\n1\t1.5\n2\t-2500\n".encode("utf-16"),
        '[{"t": 1, "v": 1.5}, {"v": -2.5e3, "t": 2}]',
        '{"t": 1, "v": 1.5}\n{"t": 2, "v": "-2500"}\n',
        '{"t": [1, 2], "v": [1.5, -2500]}',
        '{"name": "x", "rows": [["t", "v"], [1, 1.5], [2, -2500]]}',
        '{"columns": ["t", "v"], "index": [0, 1], "data": [[1, 1.5], [2, -2500]]}',
    ],
)
def test_one_table_however_it_was_saved(read, content):
    preview, _ = read(content)
    assert [(preview.x_label, s.name, s.x, s.y) for s in preview.series] == [("t", "v", [1, 2], [1.5, -2500])]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("1 2\n3 4\n", ["column 2"]),
        ("# time (s)  heat (J)\n1 2\n3 4\n", ["heat (J)"]),
        ("time,heat\ns,J\n1,2\n3,4\n", ["heat (J)"]),
        ("land,2023,2024\nPeru,1,2\nChad,3,4\n", ["2023", "2024"]),
        ("Date,2024-01-05\n\ncity,n\nOslo,1\nLima,2\nRome,3\n", ["n"]),
        ("#,n\n1,5\n2,6\n", ["n"]),
        ("k,a,b\nx,about 1,2\ny,3,4\nz,4,5\n", ["a", "b"]),
        ("k,a\nx,#DIV/0!\ny,3\nz,4\n", ["a"]),
        ('[{"n": 1, "k": "x"}, {"n": 2, "k": "y"}]', ["n"]),
        ("n\n5\n6\n", ["n"]),
        ("t,a,b\n1,oops,2\n2,3,4\n3,4,5\n", ["a", "b"]),
    ],
)
def test_headers(read, content, names):
    preview, report = read(content)
    assert [series.name for series in preview.series] == names, report


def test_every_row_that_is_left_out_is_reported(read):
    preview, report = read("Title\nt,v\n1,1\n2,\n3,<0.1\n4,4,4\n# c\n5,5\n6,6\n7,7\n8,inf\n")
    assert preview.series[0].y == [1, None, None, 5, 6, 7, None]
    for part in ("header is line 2", "(above the table): line 1", "cells): line 6", "(comments): line 7"):
        assert part in report
    assert "such as '<0.1'): line 4, 5, 11" in report and "Used 4 of 7 rows" in report


@pytest.mark.parametrize(
    ("content", "options", "why"),
    [
        ("", {}, "no rows"),
        (b"PK\3\4\0\0\1\2", {}, "not text"),
        ("t;v\n1;1,234\n2;2,345\n", {}, "decimals or thousands"),
        ("t;v\n1;1,5\n2;2.5\n", {}, "mixes decimal marks"),
        ("v\n1,5\n2,5\n", {}, "either two columns"),
        ('t,v\n1,"2\n3,4\n', {}, "Line 2 cannot be read"),
        ("t,v,v\n1,2,3\n", {"y": ["v"]}, "Several columns"),
        ("t,v\n1,2\n", {"y": ["w"]}, "no column 'w'"),
        ("t,v\na,2\na,3\n", {"kind": "bar"}, "aggregate"),
        ("t,v\n1,-2\n", {"log_y": True}, "No row"),
        ('[{"t": 1,', {}, "broken at line 1"),
        pytest.param("[" * 100_000, {}, "too deeply", id="deep"),
    ],
)
def test_what_is_unclear_is_refused(read, content, options, why):
    with pytest.raises(Refusal, match=why):
        read(content, **options)


def test_arguments_settle_what_is_unclear(read):
    assert read("t;v\n1;1,234\n", decimal="comma")[0].series[0].y == [1.234]
    assert read("v\n1,5\n2,5\n", delimiter="semicolon")[0].series[0].y == [1.5, 2.5]
    assert read("x\n0,10\n1,2\n", header_line=2)[0].y_label == "10"


def test_dates_are_spaced_by_time_unless_their_order_is_unclear(read):
    for days in (
        ("1970-01-02", "1970-01-14T12:00Z"),
        ("1970年1月2日", "1970/1/14 12:00"),
        ("2.1.1970", "14.1.1970 12:00"),
    ):
        assert read("d,v\n{},1\n{},2\n".format(*days))[0].series[0].x == [1, 13.5]
    assert "no date in 'd'" in read("d,v\n2024-01-01,1\n2024-01-02,2\n9999-12-31,3\n")[1]
    assert read("d,v\n01/02/2024,1\n01/03/2024,2\n")[0].x_names == ["01/02/2024", "01/03/2024"]


def test_bars_histograms_and_heat_maps(read):
    sales = "city,year,n\nOslo,2023,1\nLima,2023,2\nOslo,2024,3\nOslo,2024,5\n"
    bars, _ = read(sales, "bar", group="year", aggregate="mean")
    assert [(s.name, s.y) for s in bars.series] == [("2023", [1, 2]), ("2024", [4, None])]
    assert read(sales, "bar", aggregate="count")[0].series[0].y == [3, 1]
    assert read(sales, "histogram", y=["n"])[0].series[0].y == [1, 1, 1, 0, 1]
    assert "'n' spans 1 to 5." in str(read(sales, "histogram", y=["year", "n"])[1])
    heat, _ = read(sales, "heatmap", x="city", y=["year"], value="n", aggregate="sum")
    assert (heat.y_names, heat.cells) == (["2024", "2023"], [[8, None], [1, 2]])
    assert read("1 2\n3 4\n", "heatmap")[0].cells == [[1, 2], [3, 4]]
    assert read(",a,b\n7,1,2\n8,3,4\n", "heatmap")[0].y_names == ["7", "8"]


@pytest.mark.parametrize("kind", ["line", "scatter", "heatmap"])
def test_reducing_keeps_spikes(tmp_path, kind):
    values = np.random.default_rng(1).random(30_000).round(3)
    values[[777, 20_001]] = 50, -50
    (tmp_path / "d").write_text("t,v\n" + "".join(f"{n},{v}\n" for n, v in enumerate(values)))
    drawn = draw_file(tmp_path / "d", Chart(kind, y=["v"]))
    # A series is in shares of its axis, which has a margin of 5% at each end.
    kept = [row[0] for row in drawn.preview.cells] or [y * 110 - 55 for y in drawn.preview.series[0].y if y]
    assert (round(min(kept)), round(max(kept))) == (-50, 50) and len(kept) < 3100
    assert "Used 30,000 of" in drawn.report


def test_any_text_is_drawn_or_refused(read):
    rng, drawn = random.Random(7), 0
    cells = ["1", "2.5", "-3", "0", "1,5", "", "a", "温", "NA", '"', "#", "1e999", "2024-02-03", "[", "(s)"]
    for _ in range(1000):
        mark, width = rng.choice(",;\t "), rng.randint(1, 4)
        pool = cells[: rng.randint(2, len(cells))]
        rows = [rng.choices(pool, k=width + (rng.random() < 0.1)) for _ in range(rng.randint(1, 6))]
        kind = rng.choice(["line", "scatter", "bar", "histogram", "heatmap"])
        try:
            read("\n".join(map(mark.join, rows)), kind, header_line=rng.choice([None, None, 0, 1, 2]))
            drawn += 1
        except Refusal:
            pass
    assert drawn > 300
