import asyncio
import os
import random
import subprocess
import sys

import pytest
from rich.cells import cell_len

from tests.support.driver import until
from tests.support.model import call
from zhiling_tui.base.errors import Refusal
from zhiling_tui.media.charts import make
from zhiling_tui.media.charts.chart import Chart
from zhiling_tui.media.charts.child import draw_file
from zhiling_tui.media.charts.preview import Preview, Series, draw
from zhiling_tui.sessions.events import Picture


def text(preview, width, height):
    return ["".join(part for part, _ in row) for row in draw(preview, width, height)]


def child_results(model):
    last = [request for request in model.requests if request["messages"][1]["content"].startswith("chart")][
        -1
    ]
    return [message["content"] for message in last["messages"] if message["role"] == "tool"]


def test_a_small_preview_has_axes_and_a_legend_that_needs_no_colour():
    series = [Series("北京", [0, 5, 10], [0, 20, 5]), Series("Oslo", [0, 5, 10], [9, 1, 12])]
    title, legend, *body, axis, ticks, label = text(Preview("line", "气温\x1b", "天", "°C", series), 40, 10)
    assert title.strip() == "气温␛" and legend.split() == ["°C", "●", "北京", "×", "Oslo"]
    assert body[0].startswith("20 ┤") and body[-1].startswith(" 0 ┤") and {"●", "×"} < set("".join(body))
    assert ticks.split() == ["0", "5", "10"] and axis.count("┬") == 3 and label.strip() == "天"


def test_previews_fit_any_size():
    rng = random.Random(3)
    for _ in range(300):
        kind, count = rng.choice(["line", "scatter", "bar", "histogram", "heatmap"]), rng.choice([1, 3, 30])
        size, offset = 10.0 ** rng.randint(-30, 30), rng.choice([0, 1, 1e9])
        rows = [
            [None if rng.random() < 0.1 else offset + rng.uniform(-size, size) for _ in range(count)]
            for _ in range(rng.choice([1, 2, 12]))
        ]
        names = [rng.choice(["a", "很长的名字" * 9, "é😀"]) for _ in range(30)]
        preview = Preview(kind, *names[:3], x_names=names[:count] * (kind in ("bar", "heatmap")))
        if kind == "heatmap":
            preview.cells, preview.y_names = rows, names[: len(rows)]
        else:
            step = rng.choice([1, 1] if kind == "bar" else [1e-4, 1, 400])
            x = [n * step for n in range(count + (kind == "histogram"))]
            preview.series = [Series(name, x, y) for name, y in zip(names, rows, strict=False)]
            preview.x_scale = rng.choice(["linear", "date"])
        width, height = rng.randint(1, 120), rng.randint(1, 30)
        lines = text(preview, width, height)
        assert len(lines) <= height and {cell_len(line) for line in lines} == {width}


@pytest.mark.parametrize(
    ("kind", "format", "start"),
    [("scatter", "pdf", b"%PDF"), ("bar", "svg", b"<?xml"), ("heatmap", "png", b"\x89PNG")],
)
def test_labels_are_never_maths(tmp_path, kind, format, start):
    (tmp_path / "d").write_text("k,$\\oops{$,_b\n$x^$,1,20\ny,3,4000\n")
    chart = Chart(kind, format, title="$5 or \\bad $6", log_y=kind != "heatmap")
    assert draw_file(tmp_path / "d", chart).picture.startswith(start)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_character_that_no_font_has_is_reported(tmp_path):
    (tmp_path / "d").write_text("1\n2\n")
    report = draw_file(tmp_path / "d", Chart("histogram", "svg", title="\U0003fff0")).report
    assert "No installed font" in report


async def test_a_sub_session_draws_pending_data_as_a_pending_chart(engine, model, project):
    (project / "matplotlibrc").write_text("text.usetex: True\n")
    await engine.results(call("write_file", path="d.csv", content="日;温度\n1;1,5\n2;\n3;4\n"))
    model.tasks["chart"] = [
        [
            call("plot_data", data="d.csv", path="out/t.png", x=1, y="温度"),
            call("plot_data", data="d.csv", path="t.gif"),
        ],
        "done",
    ]
    await engine.results(call("delegate_plot", task="chart"), mode="plan")
    drawn, refused = child_results(model)
    assert "Used 2 of 3 rows" in drawn and "line 3" in drawn and ".svg" in refused
    assert engine.pending["out/t.png"].startswith(b"\x89PNG") and not (project / "out").exists()
    assert engine.agent.review.changes.get("out/t.png").label == "outside-plan"
    assert [picture.path for picture in engine.events(Picture)] == ["out/t.png"]


async def test_data_outside_the_project_is_asked_for(engine, model, project):
    (project.parent / "d.csv").write_text("1\n2\n")
    model.tasks["chart"] = [call("plot_data", data="../d.csv", path="t.png"), "done"]
    await engine.turn(call("delegate_plot", task="chart"), "ok")
    await engine.answer("deny")
    await until(lambda: engine.state.last_turn)
    assert "denied" in child_results(model)[0] and not engine.pending


async def test_a_drawing_that_never_ends_is_killed(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "d")
    monkeypatch.setattr(make, "TIME_LIMIT", 0.2)
    with pytest.raises(Refusal, match="was stopped"):
        await asyncio.wait_for(make.make(tmp_path / "d", Chart("line")), 30)


def test_only_the_child_loads_numpy_and_matplotlib():
    code = (
        "import sys, zhiling_tui.tools.registry, zhiling_tui.media.charts.make;"
        "sys.exit(bool({'numpy', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
