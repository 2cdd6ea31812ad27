"""Paragraphs and tables, which Word and PowerPoint write nearly alike."""

import re
from xml.etree.ElementTree import Element

from zhiling_tui.research.office.equations import latex

_SIGNS = {"tab": "\t", "br": " ", "cr": " ", "noBreakHyphen": "-", "chart": "[chart, not read]"}
_SIGNS |= {"blip": "[picture]", "imagedata": "[picture]", "relIds": "[diagram, not read]"}
_SKIPPED = {"pPr", "rPr", "Fallback", "instrText", "moveFrom", "rt"}
# The Symbol font's Greek letters and commonest signs, by their codes.
_SYMBOL = dict(zip("abcdefghijklmnopqrstuvwxyz", "αβχδεφγηιϕκλμνοπθρστυϖωξψζ", strict=True))
_SYMBOL |= dict(zip("DFGLPQSWXY-£³±´¹»°®¥", "ΔΦΓΛΠΘΣΩΞΨ−≤≥±×≠≈°→∞", strict=True))


def inline(element: Element) -> str:
    """What is not text is named in brackets, so that nothing is left out in silence."""
    tag = element.tag
    if tag in ("t", "delText"):
        return element.text or ""
    if tag in _SKIPPED:
        return ""
    if tag == "oMath":
        return f"${latex(element)}$"
    if tag in ("object", "oleObj"):
        is_equation = any("Equation" in value for part in element.iter() for value in part.attrib.values())
        return "[equation object, not read]" if is_equation else "[embedded object, not read]"
    if tag == "sym":
        code = chr(int(element.get("char", "3F"), 16) & 0xFF)
        return _SYMBOL.get(code, "\ufffd") if element.get("font") == "Symbol" else "\ufffd"
    if tag in ("footnoteReference", "endnoteReference", "commentReference"):
        return f"[^{tag.removesuffix('Reference')}-{element.get('id')}]"
    text = _SIGNS.get(tag) or "".join(map(inline, element))
    if tag == "r":
        return _styled(text, element.find("rPr"))
    if tag == "p":
        return re.sub(r"(?<=[\^_]\{)[^{}]*(?:\}[\^_]\{[^{}]*)+", _joined_scripts, text) + " "
    return f"[deleted: {text}]" if tag == "del" and text else text


def _joined_scripts(match: re.Match[str]) -> str:
    """Word often parts one exponent into several runs."""
    return match[0].replace("}" + match.string[match.start() - 2 : match.start()], "")


def _styled(text: str, style: Element | None) -> str:
    if style is None or not text.strip() or text.startswith("["):
        return text
    if any("Symbol" in (font.get("ascii"), font.get("typeface")) for font in style if font.tag != "sym"):
        text = "".join(_SYMBOL.get(plain := chr(ord(c) & 0xFF) if c >= "\uf000" else c, plain) for c in text)
    shift: float = {"superscript": 1, "subscript": -1}.get(value_of(style, "vertAlign"), 0)
    shift = shift or float(style.get("baseline", "0").rstrip("%"))
    text = f"{'^' if shift > 0 else '_'}{{{text}}}" if shift else text
    struck = style.find("strike") is not None and value_of(style, "strike") not in ("0", "false")
    return f"~~{text}~~" if struck else text


def value_of(element: Element, path: str) -> str:
    found = element.find(path)
    return "" if found is None else found.get("val", "")


def table_lines(table: Element) -> list[str]:
    rows = []
    for row in _within(table, "tr"):
        cells = [""] * int(value_of(row, "trPr/gridBefore") or 0)
        for cell in _within(row, "tc"):
            cells += [inline(cell), *[""] * (min(int(value_of(cell, "tcPr/gridSpan") or 1), 100) - 1)]
        rows.append(cells)
    return markdown_rows(rows)


def _within(element: Element, tag: str) -> list[Element]:
    """Also those that a content control wraps, but not those of an inner table."""
    return [found for child in element for found in ([child] if child.tag == tag else _within(child, tag))]


def markdown_rows(rows: list[list[str]]) -> list[str]:
    lines = [
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |" for row in rows
    ]
    return [*lines[:1], "|" + " --- |" * len(rows[0]), *lines[1:]] if rows else []
