"""Telling what a glyph looks like, by comparing it with the fonts that matplotlib brings."""

import ctypes
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from string import ascii_letters, ascii_lowercase, digits
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

_EM, _SIDE = 64, 20  # in pixels
_USUAL = ("STIXGeneral", "STIXGeneralItalic", "DejaVuSans")
_STYLES = ("STIXGeneralBol", "STIXGeneralBolIta", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSansMono")
_FOR_LETTERS = ("cmmi10", "cmsy10", "cmr10", "cmtt10")  # their other codes hold symbols
_SYMBOLS = "=+−±×÷<>≤≥≠≈≡∼∝∞∂∇∑∏∫√∈⊂∪∩→←↔°′·•■□☑✓†‡©®%‰()[]{}/|.,:"
_GREEK = "αβγδεζηθλμνξπρστφχψωΓΔΘΛΦΨΩ"
_ALIKE, _CLEARLY = 0.3, 0.55  # a distance, and the most that it may be of another's
_MOVE = 2  # FPDF_SEGMENT_MOVETO


@dataclass
class Shape:
    """A glyph as a small blurred picture, and where it stands above the baseline, in ems."""

    pixels: Any
    bottom: float
    top: float

    def distance(self, other: "Shape") -> float:
        return float(1 - self.pixels @ other.pixels + 0.5 * self._shift(other))

    def _shift(self, other: "Shape") -> float:
        """Typefaces differ a little in their heights."""
        return max(0, abs(self.top - other.top) - 0.06) + max(0, abs(self.bottom - other.bottom) - 0.06)

    def is_like(self, character: str) -> bool:
        return self._distance_to(character) < _ALIKE / 3

    def looks_like(self, claimed: str) -> str:
        """`claimed`, unless it is clearly something else: then that, or nothing if it is unknown."""
        if self.is_like(claimed):
            return claimed
        own, others = self._distance_to(claimed), _SYMBOLS + _GREEK + ascii_letters + digits
        nearest, best = min((self._distance_to(each, _USUAL), each) for each in others)
        if nearest < _ALIKE and nearest < _CLEARLY * own:
            return best
        return claimed if own < 2 * _ALIKE else ""

    def _distance_to(self, character: str, fonts: tuple[str, ...] = ()) -> float:
        fonts = fonts or (*_USUAL, *_STYLES, *(_FOR_LETTERS if character in ascii_letters else ()))
        known = [_known(name, character) for name in fonts]
        if character in ascii_lowercase and fonts != _USUAL:  # it may be a small capital
            capitals = filter(None, (_known(name, character.upper()) for name in fonts))
            known += [Shape(each.pixels, each.bottom, 0.75 * each.top) for each in capitals]
        return min(map(self.distance, filter(None, known)), default=9)


def shape_in_pdf(font: Any, character: str) -> Shape | None:
    """None if the font has no outline for it."""
    from pypdfium2 import raw

    if not (path := raw.FPDFFont_GetGlyphPath(font, ord(character), 1.0)):
        return None
    contours: list[list[tuple[float, float]]] = []
    x, y = ctypes.c_float(), ctypes.c_float()
    for index in range(min(raw.FPDFGlyphPath_CountGlyphSegments(path), 2000)):
        segment = raw.FPDFGlyphPath_GetGlyphPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if raw.FPDFPathSegment_GetType(segment) == _MOVE or not contours:
            contours.append([])
        contours[-1].append(((0.5 + x.value) * _EM, (1.5 - y.value) * _EM))
    canvas = Image.new("1", (3 * _EM, 3 * _EM))
    for contour in contours:  # a curve's control points are near enough to it at this size
        if len(contour) > 2:
            ImageDraw.Draw(inside := Image.new("1", canvas.size)).polygon(contour, fill=1)
            canvas = ImageChops.logical_xor(canvas, inside)
    return _shape_of(canvas.convert("L"))


@cache
def _font(name: str) -> Any:
    matplotlib = find_spec("matplotlib")  # which is slow to import
    assert matplotlib and matplotlib.origin
    return ImageFont.truetype(Path(matplotlib.origin).parent / f"mpl-data/fonts/ttf/{name}.ttf", _EM)


@cache
def _known(font: str, character: str) -> Shape | None:
    if "\ue000" <= character <= "\uf8ff":  # for private use, so it has no shape of its own
        return None
    canvas = Image.new("L", (3 * _EM, 3 * _EM))
    ImageDraw.Draw(canvas).text((_EM / 2, 1.5 * _EM), character, 255, _font(font), anchor="ls")
    return _shape_of(canvas)


def _shape_of(canvas: Image.Image) -> Shape | None:
    if not (box := canvas.getbbox()):
        return None
    left, top, right, bottom = box
    # Wide and narrow typefaces are evened out in part, but a dash must not turn into a square.
    side = max(right - left, bottom - top)
    half_width, half_height = (0.6 * (side * length) ** 0.5 for length in (right - left, bottom - top))
    x, y = (left + right) / 2, (top + bottom) / 2
    area = (round(x - half_width), round(y - half_height), round(x + half_width), round(y + half_height))
    small = canvas.crop(area).resize((_SIDE, _SIDE), Image.Resampling.BOX).filter(ImageFilter.GaussianBlur(1))
    pixels = np.asarray(small, dtype=np.float32).ravel()
    pixels = pixels - pixels.mean()
    return Shape(pixels / (np.linalg.norm(pixels) or 1), 1.5 - bottom / _EM, 1.5 - top / _EM)
