"""Finding the characters of a page that are not what the PDF says they are."""

import ctypes
from collections import defaultdict
from dataclasses import dataclass, field
from string import ascii_letters
from typing import Any

from zhiling_tui.research.pdf import doubts
from zhiling_tui.research.pdf.fonts import is_embedded, is_type3

UNKNOWN = "\ufffd"
_ENOUGH = 8  # letters with their own shapes, after which a font is taken for an ordinary one
_GARBLED_SHARE = 0.4
_STAMP_CHARACTERS = 150  # a download stamp or a page number on a scan
_BULLETS = "•·■"
_HARMLESS = " \t\r\n\xa0.,'`-_"  # too small or too plain to be told by their shape


@dataclass
class Findings:
    """What is wrong with one page's text layer."""

    corrections: dict[int, str] = field(default_factory=dict)  # by the character's index
    warning: str = ""


class Vetter:
    """Vets a document's pages. It remembers each font's glyphs, so that most pages cost little."""

    def __init__(self) -> None:
        self._readings: dict[bytes, dict[str, str]] = defaultdict(dict)  # what each character looks like

    def vet(self, page: Any, text_page: Any) -> Findings:
        from pypdfium2 import raw

        findings, lacks_font, fonts = Findings(), False, _by_font(text_page)
        total, drawn = sum(len(characters) for _, characters in fonts), dict[int, str]()
        for font, characters in fonts:
            unmapped = {
                at: character
                for at, character in characters.items()
                if raw.FPDFText_HasUnicodeMapError(text_page.raw, at) == 1
            }
            lacks_font |= bool(unmapped) and not is_embedded(font)
            if is_type3(font) or (is_embedded(font) and _reads_like_text("".join(unmapped.values()), 30)):
                drawn |= unmapped
            else:
                findings.corrections |= dict.fromkeys(unmapped, UNKNOWN)
            mapped = {at: character for at, character in characters.items() if at not in unmapped}
            misnamed = self._misnamed(font, set(mapped.values()))
            findings.corrections |= {at: misnamed[c] for at, c in mapped.items() if c in misnamed}
        # Old TeX has no table of its characters, but its codes are ASCII, apart from ligatures and symbols.
        is_ascii = len(drawn) < 30 or _reads_like_text("".join(drawn.values()), 0)
        findings.corrections |= {at: UNKNOWN for at, c in drawn.items() if not (is_ascii and c.isprintable())}
        doubtful = sum(text not in _BULLETS for text in findings.corrections.values())
        if lacks_font:
            findings.warning = doubts.MISSING_FONT
        elif doubtful > max(20, _GARBLED_SHARE * total):
            findings.warning = doubts.GARBLED
            findings.corrections = dict.fromkeys(findings.corrections, "")
        elif doubtful:
            findings.warning = doubts.SYMBOLS
        if _is_scan(page, total):
            is_read = total > _STAMP_CHARACTERS and findings.warning != doubts.GARBLED
            findings.warning = doubts.OCR if is_read else doubts.SCANNED
        return findings

    def _misnamed(self, font: Any, characters: set[str]) -> dict[str, str]:
        """What stands in for each character that this font draws as something else."""
        nameless = {c for c in characters if "\ue000" <= c <= "\uf8ff" or c < " " or c == UNKNOWN}
        found = dict.fromkeys(nameless, UNKNOWN)
        if not is_embedded(font) or is_type3(font):
            return found
        readings = self._readings[_name_of(font)]
        # Some Chinese typesetters give Latin letters the codes of rare hanzi.
        found |= {c: UNKNOWN for c in characters if "\u4e00" <= c <= "\u9fff" and _is_narrow(font, c)}
        latin = {c for c in characters if "!" <= c <= "\xff" and c not in _HARMLESS}
        for character in sorted(latin, key=lambda c: (not c.isalnum(), c)):
            if not _is_ordinary(readings):
                _read(font, character, readings)
        for character in [each for each in found if each > "\xff" and each != UNKNOWN]:
            if (reading := _read(font, character, {})) not in ("", character):
                found[character] = "•" if reading in _BULLETS else f"⟦{reading}⟧"
        # One odd glyph among right ones is only a typeface's whim.
        if sum(claimed != reading for claimed, reading in readings.items()) > len(readings) / 2:
            for character in latin:
                reading = readings[character]
                is_whim = (
                    reading.isascii()
                    and reading.isalnum()
                    and character.isalnum()
                    and len(readings) < _ENOUGH
                )
                if reading != character and not is_whim:
                    found[character] = f"⟦{reading}⟧" if reading else UNKNOWN
        return found


def _read(font: Any, character: str, readings: dict[str, str]) -> str:
    from zhiling_tui.research.pdf.shapes import shape_in_pdf

    if character not in readings:
        shape = shape_in_pdf(font, character)
        readings[character] = shape.looks_like(character) if shape else character
    return readings[character]


def _is_ordinary(readings: dict[str, str]) -> bool:
    right = sum(character == reading and character.isalnum() for character, reading in readings.items())
    return right >= max(_ENOUGH, 0.6 * len(readings))


def _by_font(text_page: Any) -> list[tuple[Any, dict[int, str]]]:
    """Each font with its characters, by their indexes. Spaces are left out."""
    from pypdfium2 import raw

    page, fonts = text_page.raw, dict[int, tuple[Any, dict[int, str]]]()
    last, characters = 0, dict[int, str]()
    for index in range(text_page.count_chars()):
        if (code := raw.FPDFText_GetUnicode(page, index)) in (9, 10, 13, 32, 160):
            continue
        if code == 2 and raw.FPDFText_IsHyphen(page, index):
            continue
        if not (text := raw.FPDFText_GetTextObject(page, index)):
            continue
        if (address := ctypes.addressof(text.contents)) != last:
            font, last = raw.FPDFTextObj_GetFont(text), address
            characters = fonts.setdefault(ctypes.addressof(font.contents), (font, {}))[1]
        characters[index] = chr(code) if code <= 0x10FFFF else UNKNOWN
    return list(fonts.values())


def _name_of(font: Any) -> bytes:
    """With its size, since two subsets may share a name."""
    from pypdfium2 import raw

    name, size = ctypes.create_string_buffer(256), ctypes.c_size_t()
    raw.FPDFFont_GetBaseFontName(font, name, len(name))
    raw.FPDFFont_GetFontData(font, None, 0, size)
    return b"%s %d" % (name.value, size.value)


def _is_narrow(font: Any, character: str) -> bool:
    from pypdfium2 import raw

    width = ctypes.c_float()
    return bool(raw.FPDFFont_GetGlyphWidth(font, ord(character), 1.0, width)) and 0.1 < width.value < 0.8


def _reads_like_text(text: str, least: int) -> bool:
    letters = [c for c in text if c in ascii_letters]
    vowels = sum(c in "aeiouAEIOU" for c in letters)
    is_worded = len(letters) < 20 or 0.2 < vowels / len(letters) < 0.6
    return len(text) >= least and is_worded and sum(c.isalnum() or c in ".," for c in text) > 0.75 * len(text)


def _is_scan(page: Any, characters: int) -> bool:
    """A picture with next to no text, or with text that another program's OCR has hidden behind it."""
    from pypdfium2 import raw

    if characters > _STAMP_CHARACTERS:
        modes = [raw.FPDFTextObj_GetTextRenderMode(o) for o in page.get_objects([raw.FPDF_PAGEOBJ_TEXT])]
        return modes.count(raw.FPDF_TEXTRENDERMODE_INVISIBLE) > len(modes) / 2
    drawn = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]))
    pixels = sum(w * h for o in drawn if o.type == raw.FPDF_PAGEOBJ_IMAGE for w, h in [o.get_px_size()])
    width, height = page.get_size()
    return pixels > (width * height if characters else 0) or len(drawn) > 300  # text may be outlines
