"""Figures that scripts draw: their previews, and their pixels."""

import asyncio
import base64
import io
import os
import re

import msgspec
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from tests.support.model import call
from tests.support.pdfs import pdf, put
from tests.support.terminal import Terminal
from zhiling_tui.media.charts.preview import Preview, draw
from zhiling_tui.media.figures.artists import describe
from zhiling_tui.media.store import preview_of
from zhiling_tui.sessions.events import Picture
from zhiling_tui.ui.pictures.protocols import placed
from zhiling_tui.ui.terminal.graphics import Graphics

SCRIPT = """\
import matplotlib
matplotlib.use("Agg")
import matplotlib.pyplot as plt
figure, axes = plt.subplots(figsize=(3.5, 2.5))
axes.errorbar([1, 2, 3], [10, 100, 1000], [2, 30, 300], marker="o", label="treated")
axes.set(xlabel=r"Dose ($\\mu$g m$^{-2}$)", ylabel="Cells", yscale="log")
axes.legend()
figure.savefig("growth.svg")
"""


def text_of(preview, width=80, height=20):
    return "\n".join("".join(part for part, _ in row) for row in draw(preview, width, height))


def previewed(figure):
    figure.savefig(io.BytesIO(), dpi=20)
    return (found := describe(figure)) and msgspec.convert(found, Preview)


async def test_a_scripts_figure_is_reviewed_with_it_and_can_be_read(sandboxed, model, project, monkeypatch):
    (project / "bin").mkdir()
    (project / "bin/python").write_text("#!/bin/sh\nexit 1\n")  # it has no matplotlib
    (project / "bin/python").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    steps = (
        call("write_file", path="growth.py", content=SCRIPT),
        call("run_shell", command="python growth.py"),
    )
    model.tasks["figure"] = [[*steps, call("show_media", path="growth.svg")], "done"]
    model.script(call("delegate_plot", task="figure"), "ok")
    await sandboxed.agent.send("go")
    await asyncio.wait_for(sandboxed.agent.finished(), 100)
    assert sandboxed.pending.keys() == {"growth.py", "growth.svg"} and not (project / "growth.svg").exists()
    assert "Zhiling's own Python" in str(model.requests[-2]) and "data:image/png" in str(model.requests[-2])
    [picture] = sandboxed.events(Picture)
    text = text_of(preview_of(sandboxed.agent.log.files.media, picture.key))
    assert all(words in text for words in ("Dose (μg m⁻²)", "Cells", "● treated", "10² ┤", "2.0")), text


def test_panels_keep_their_own_ticks_limits_and_names():
    figure = Figure()
    lines, bars, heat, many = figure.subplots(2, 2).flat
    drawn = [
        lines.plot([0, 10], [0, end], color="k", linestyle=dash)[0] for end, dash in ((5, "-"), (500, ":"))
    ]
    lines.legend(drawn[::-1], ["steep", "flat"])
    lines.set(ylim=(0, 10), title="(a)")
    bars.bar(["甲", "乙"], [3, 4.5])
    heat.imshow([[1, 2], [3, 9]], origin="lower")
    spiked = np.zeros(100_000)
    spiked[54_321] = 7
    many.plot(spiked)
    with pytest.warns(UserWarning, match="Glyph"):
        first, second, third, fourth = (preview := previewed(figure)).panels
    assert [(series.name, series.y[1]) for series in first.series] == [("flat", 0.5), ("steep", 50)]
    assert (second.x_names, second.series[0].y) == (["甲", "乙"], [3, 4.5]) and third.cells == [
        [3, 9],
        [1, 2],
    ]
    assert len(fourth.series[0].y) < 3000 and max(filter(None, fourth.series[0].y)) > 0.9
    assert "(a)" in text_of(preview) and "more panels" not in text_of(preview)
    assert "+3 more panels" in text_of(preview, 40, 12)


def test_what_text_cannot_show_has_no_preview():
    figure = Figure()
    figure.add_subplot(projection="polar").plot([0, 1], [1, 2])
    assert previewed(figure) is None


async def test_a_page_of_a_pdf_is_shown(engine, model, project):
    (project / "a.pdf").write_bytes(pdf(put(72, 100, "one"), put(72, 100, "two")))
    model.tasks["show"] = [[call("show_media", path="a.pdf", page=n) for n in (1, 2, 3)], "done"]
    await engine.results(call("delegate_plot", task="show"))
    assert len({picture.key for picture in engine.events(Picture)}) == 2 and "ends at page 2" in str(
        model.requests[-2]
    )


@pytest.mark.parametrize(
    ("answers", "sent"),
    [
        ("\x1b_Gi=7391;OK\x1b\\\x1b[?62c", rb"\x1b_Ga=T,f=100[^;]*;([^\x1b]+)"),
        ("\x1bP>|iTerm2 3.5\x1b\\\x1b[?62;4c", rb"\x1b\]1337;File=inline=1[^:]*:([^\a]+)"),
        ("\x1b[6;20;10t\x1b[?62;4;22c", rb'\x1bP0;1q"1;1;120;80#0;2;100;0;0#0!120~-()'),
    ],
)
def test_an_enlarged_picture_is_sent_in_the_terminals_own_protocol(project, model, answers, sent):
    Image.new("RGB", (60, 40), "red").save(project / "a.png")
    model.tasks["show"] = [call("show_media", path="a.png"), "done"]
    model.script(call("delegate_plot", task="show"), "Shown.")
    with Terminal(project, TERM_PROGRAM="", LC_TERMINAL="") as terminal:
        terminal.write("go\r")
        terminal.sees("Shown.")
        terminal.write("/picture\r")
        terminal.until(lambda: b"\x1b[c" in terminal.output)
        terminal.write(answers)
        terminal.until(lambda: re.search(sent, terminal.output))
        if data := re.search(sent, terminal.output)[1]:
            assert Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB").getpixel((9, 9)) == (
                255,
                0,
                0,
            )
        terminal.write("q")
        terminal.sees("Shown.")
        if b"a=T" in sent:
            terminal.until(lambda: b"a=d" in terminal.output.rpartition(b"a=T")[2])


def test_through_tmux_a_picture_is_wrapped_and_placed_in_its_pane():
    sent = placed(Image.new("RGB", (40, 40)), Graphics("kitty", (10, 20), pane=(50, 1)), 8, 4)
    assert sent.startswith("\x1bPtmux;\x1b\x1b7\x1b\x1b[2;51H\x1b\x1b_G") and sent.endswith("\x1b\x1b8\x1b\\")
