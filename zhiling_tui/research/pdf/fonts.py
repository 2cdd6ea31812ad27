"""Text in a font that the PDF names but does not hold, which must read the same on every host."""

import ctypes
from typing import Any

_NO_WIDTH = 0.01  # PDFium leaves out of a page's text whatever is narrower than this


def keep_undrawn_text(page: Any) -> None:
    """Call it before the page's text is loaded.

    With no installed font to draw it, a character that is placed on its own has no width. An outline
    gives it one. Only the page in memory changes.
    """
    from pypdfium2 import raw

    for text in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]):
        if is_embedded(raw.FPDFTextObj_GetFont(text)):
            continue
        left, bottom, right, top = text.get_bounds()
        if min(right - left, top - bottom) < _NO_WIDTH:
            raw.FPDFTextObj_SetTextRenderMode(text, raw.FPDF_TEXTRENDERMODE_STROKE)
            raw.FPDFPageObj_SetStrokeWidth(text, 1)
            raw.FPDFPageObj_Transform(text, 1, 0, 0, 1, 0, 0)  # has it measured again


def is_embedded(font: Any) -> bool:
    from pypdfium2 import raw

    return bool(raw.FPDFFont_GetIsEmbedded(font)) or is_type3(font)


def is_type3(font: Any) -> bool:
    """Such a font, as old TeX makes, is drawn in the PDF itself, so no other font stands in for it."""
    from pypdfium2 import raw

    raw.FPDFFont_GetFontData(font, None, 0, size := ctypes.c_size_t())
    return size.value == 0
