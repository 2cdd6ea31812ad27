"""Pixels as ordinary characters, which pass through SSH and tmux. A cell is about two pixels tall."""

from itertools import groupby, product

from PIL import Image, ImageOps
from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from zhiling_tui.media.pixels import on_white
from zhiling_tui.ui.text.wrap import Row

_SHADES = " ░▒▓█"
_MOST_ENLARGED = 4
_FIRST_FIXED = 16  # the colours before it are whatever the terminal's theme says
_FIXED = [*product((0, 95, 135, 175, 215, 255), repeat=3), *((grey,) * 3 for grey in range(8, 239, 10))]


def as_cells(image: Image.Image, width: int, height: int, colours: str | None, dark: bool) -> list[Row]:
    scale = min(width / image.width, height * 2 / image.height, _MOST_ENLARGED)
    width, height = max(1, round(image.width * scale)), max(1, round(image.height * scale / 2))
    image = on_white(image)
    if colours not in ("truecolor", "256"):
        return _shaded(image.resize((width, height), Image.Resampling.BOX), dark)
    resampling = Image.Resampling.LANCZOS if scale < 1 else Image.Resampling.NEAREST
    data = image.resize((width, height * 2), resampling).tobytes()
    triples = zip(data[::3], data[1::3], data[2::3], strict=True)
    to_colour = Color.from_rgb if colours == "truecolor" else _nearest
    pixels = [to_colour(*rgb) for rgb in triples]
    lines = [pixels[start : start + width] for start in range(0, len(pixels), width)]
    return [
        [
            Segment("▀" * len(list(run)), Style.from_color(*pair))
            for pair, run in groupby(zip(upper, lower, strict=True))
        ]
        for upper, lower in zip(lines[::2], lines[1::2], strict=True)
    ]


def _nearest(red: int, green: int, blue: int) -> Color:
    """Rich's own conversion takes the cube's levels as evenly spaced, and so makes dark colours garish."""

    def distance(index: int) -> int:
        r, g, b = _FIXED[index]
        return 3 * (r - red) ** 2 + 4 * (g - green) ** 2 + 2 * (b - blue) ** 2

    r, g, b = (0 if value < 48 else max(1, (value - 35) // 40) for value in (red, green, blue))
    grey = min(23, max(0, ((3 * red + 4 * green + 2 * blue) // 9 - 3) // 10))
    return Color.from_ansi(_FIRST_FIXED + min(36 * r + 6 * g + b, 216 + grey, key=distance))


def _shaded(image: Image.Image, dark: bool) -> list[Row]:
    """Sixteen colours that a theme chose show less than five shades do."""
    data = ImageOps.autocontrast(image.convert("L")).tobytes()
    shades = _SHADES if dark else _SHADES[::-1]
    text = "".join(shades[value * len(shades) // 256] for value in data)
    return [[Segment(text[start : start + image.width])] for start in range(0, len(text), image.width)]
