"""A picture's real pixels, in the escape sequences of kitty, iTerm2 or sixel. Call it from a thread."""

import base64
import io
import re

import numpy as np
from PIL import Image

from zhiling_tui.media.pixels import on_white
from zhiling_tui.ui.terminal.graphics import KITTY_ID, Graphics

_CHUNK, _SIXEL_COLOURS = 4096, 64
_MOST_BYTES = 700_000  # tmux drops a longer sequence than 1 MB
_LARGEST_SIXEL = 1000  # pixels a side, which is all that xterm takes by default


def placed(image: Image.Image, graphics: Graphics, width: int, height: int) -> str:
    """What draws it as large as fits, in the middle of so many cells from the top left."""
    cell_width, cell_height = graphics.cell
    scale = min(width * cell_width / image.width, height * cell_height / image.height, 2)
    if graphics.protocol == "sixel":
        scale = min(scale, _LARGEST_SIXEL / max(image.size))
    while True:
        size = max(1, int(image.width * scale)), max(1, int(image.height * scale))
        columns, rows = max(1, round(size[0] / cell_width)), max(1, round(size[1] / cell_height))
        picture = on_white(image)
        if scale < 1 or graphics.protocol == "sixel":  # the others are enlarged by the terminal
            picture = picture.resize(size, Image.Resampling.LANCZOS)
        parts = _encoded(picture, graphics.protocol, columns, rows)
        if len(parts[0]) < _MOST_BYTES:
            return graphics.at((width - columns) // 2, (height - rows) // 2, parts)
        scale = 0.75 * min(scale, 1)


def _encoded(picture: Image.Image, protocol: str, columns: int, rows: int) -> list[str]:
    if protocol == "sixel":
        return [_sixel(picture)]
    # A palette makes a figure a third of the size, which a slow link feels.
    picture.quantize(256, dither=Image.Dither.NONE).save(file := io.BytesIO(), "png")
    data = base64.b64encode(file.getvalue()).decode()
    if protocol == "iterm":
        return [f"\x1b]1337;File=inline=1;size={file.tell()};width={columns};height={rows}:{data}\a"]
    first = f"a=T,f=100,i={KITTY_ID},c={columns},r={rows},C=1,"
    return [
        f"\x1b_G{'' if at else first}q=2,m={int(at + _CHUNK < len(data))};{data[at : at + _CHUNK]}\x1b\\"
        for at in range(0, len(data), _CHUNK)
    ]


def _sixel(picture: Image.Image) -> str:
    indexed = picture.quantize(_SIXEL_COLOURS, dither=Image.Dither.NONE)
    pixels, palette = np.asarray(indexed), [round(value / 2.55) for value in indexed.getpalette() or ()]
    colours = "".join(
        "#{};2;{};{};{}".format(n, *palette[3 * n : 3 * n + 3]) for n in np.unique(pixels).tolist()
    )
    bands = []
    for top in range(0, len(pixels), 6):
        band = pixels[top : top + 6]
        bits = 1 << np.arange(len(band))
        rows = (
            f"#{n}" + (63 + bits @ (band == n)).astype(np.uint8).tobytes().decode().rstrip("?")
            for n in np.unique(band)
        )
        bands.append(re.sub(r"([?-~])\1{3,}", lambda run: f"!{len(run[0])}{run[1]}", "$".join(rows)))
    return f'\x1bP0;1q"1;1;{picture.width};{picture.height}{colours}{"-".join(bands)}\x1b\\'
