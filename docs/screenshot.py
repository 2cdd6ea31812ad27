"""`python docs/screenshot.py OUT.png` plays the demo without a terminal and draws its review screen."""

import asyncio
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.style import Style

from zhiling_tui.base.language import choose_language

choose_language()  # before the screen's modules, which word their keys as they are imported

from zhiling_tui.demo.scratch import scratch_demo  # noqa: E402
from zhiling_tui.settings.schema import Settings  # noqa: E402
from zhiling_tui.ui.tour import TourApp  # noqa: E402

COLUMNS, ROWS = 140, 32
WIDTH, HEIGHT, MARGIN = 12, 25, 20  # of a cell, and around the screen
TEXT, BACKGROUND = (216, 219, 224), (22, 24, 29)
KEYS = {"↓": "down", "↑": "up"}
# Drawn, since a font's own would not join up: the sides that each reaches.
LINES = {"─": "lr", "━": "lr", "│": "ud", "╭": "rd", "╮": "ld", "╰": "ru", "╯": "lu", "└": "ru", "├": "rud"}


async def play() -> list:
    with scratch_demo(Settings(), pace=0.5) as script:
        app = TourApp(script)
        async with app.run_test(size=(COLUMNS, ROWS)) as pilot, asyncio.timeout(300):
            while app.hint[0] != "y":
                hint = app.hint
                await asyncio.sleep(1.5)
                if hint[0] and hint == app.hint:
                    await pilot.press(KEYS.get(hint[0], hint[0]))
                    if hint[0] == "n" and app.workspace.session.state.checks:
                        await asyncio.sleep(3)  # for the header to hear of the rejection
                        return app.screen._compositor.render_strips()[:-1]  # without the tour's guide
    sys.exit("The tests did not run in a sandbox, which the picture is to show. See `zhiling doctor`.")


@cache
def font(wide: bool, bold: bool) -> ImageFont.FreeTypeFont:
    if not wide:
        name = f"DejaVuSansMono{'-Bold' * bold}.ttf"
        return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf", name), 20)
    command = ["fc-match", "-f", "%{file}\n%{index}\n%{lang}", f"sans:lang=zh-cn{':bold' * bold}"]
    try:
        file, index, languages = subprocess.check_output(command, text=True).split("\n")
    except (OSError, ValueError, subprocess.CalledProcessError):
        languages = ""
    if "zh-cn" not in languages:
        sys.exit("fc-match found no Chinese font. Install fontconfig and one such as Noto Sans CJK.")
    return ImageFont.truetype(file, 22, int(index))


def draw_line(pen: ImageDraw.ImageDraw, character: str, x: int, y: int, colour: tuple) -> None:
    sides, half = LINES[character], 2 if character == "━" else 1
    cx, cy, radius = x + WIDTH // 2, y + HEIGHT // 2, 5 * (character in "╭╮╰╯")
    boxes = {
        "l": (x, cy - half, cx - radius, cy + half - 1),
        "r": (cx + radius - 1, cy - half, x + WIDTH - 1, cy + half - 1),
        "u": (cx - 1, y, cx, cy - radius),
        "d": (cx - 1, cy + radius - 1, cx, y + HEIGHT - 1),
    }
    for side in sides:
        pen.rectangle(boxes[side], colour)
    if radius:
        left, top = cx - (1 if "r" in sides else 2 * radius), cy - (1 if "d" in sides else 2 * radius)
        start = {"╯": 0, "╰": 90, "╭": 180, "╮": 270}[character]
        pen.arc((left, top, left + 2 * radius, top + 2 * radius), start, start + 90, colour, 2)


def draw(rows: list) -> Image.Image:
    image = Image.new("RGB", (COLUMNS * WIDTH + 2 * MARGIN, len(rows) * HEIGHT + 2 * MARGIN), BACKGROUND)
    pen = ImageDraw.Draw(image)
    for number, row in enumerate(rows):
        x, y = MARGIN, MARGIN + number * HEIGHT
        for text, style, _ in row:
            style = style or Style()
            ink, paper = (
                tuple(colour.get_truecolor()) if colour and not colour.is_default else usual
                for colour, usual in ((style.color, TEXT), (style.bgcolor, BACKGROUND))
            )
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            for character in text:
                width = WIDTH * cell_len(character)
                pen.rectangle((x, y, x + width, y + HEIGHT - 1), paper)
                if character in LINES:
                    draw_line(pen, character, x, y, ink)
                else:
                    face = font(width > WIDTH, bool(style.bold))
                    pen.text((x + width / 2, y + 20), character, ink, face, anchor="ms")
                x += width
    return image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    os.environ.update(TERM="xterm-256color", COLORTERM="truecolor")
    draw(asyncio.run(play())).save(sys.argv[1], optimize=True)
