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
        if _is_embedded(text):
            continue
        left, bottom, right, top = text.get_bounds()
        if min(right - left, top - bottom) < _NO_WIDTH:
            raw.FPDFTextObj_SetTextRenderMode(text, raw.FPDF_TEXTRENDERMODE_STROKE)
            raw.FPDFPageObj_SetStrokeWidth(text, 1)
            raw.FPDFPageObj_Transform(text, 1, 0, 0, 1, 0, 0)  # has it measured again


def has_unknown_characters(text_page: Any) -> bool:
    """Whether some characters are only glyph numbers in a font that is not there."""
    from pypdfium2 import raw

    page = text_page.raw
    return any(
        raw.FPDFText_HasUnicodeMapError(page, index) == 1
        and not _is_embedded(raw.FPDFText_GetTextObject(page, index))
        for index in range(text_page.count_chars())
    )


def _is_embedded(text: Any) -> bool:
    from pypdfium2 import raw

    font, size = raw.FPDFTextObj_GetFont(text), ctypes.c_size_t()
    if raw.FPDFFont_GetIsEmbedded(font):
        return True
    # A Type 3 font, as old TeX makes, is drawn in the PDF itself, so no other font stands in for it.
    raw.FPDFFont_GetFontData(font, None, 0, size)
    return size.value == 0
