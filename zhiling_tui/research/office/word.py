"""A Word document's lines."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from zhiling_tui.research.office.package import Package
from zhiling_tui.research.office.text import inline, table_lines, value_of


def document_lines(package: Package) -> list[str]:
    main = package.main_part()
    parts = [part for part in package.links(main).values() if part in package.names]
    # A Chinese Word calls its styles 1, 2 and so on, but their names stay English.
    styles = (style for part in parts if part.endswith("/styles.xml") for style in package.xml(part))
    names = {style.get("styleId", ""): value_of(style, "name") for style in styles}
    lines = list(_blocks(document := package.xml(main), names))
    for part in parts:
        if kind := re.search(r"/(footnote|endnote|comment)s\.xml", part):
            notes = ((note.get("id"), inline(note).strip()) for note in package.xml(part))
            lines += [f"[^{kind[1]}-{id}]: {text}" for id, text in notes if text]
        elif (kind := re.search(r"/(header|footer)\d*\.xml", part)) and (
            text := inline(package.xml(part)).strip()
        ):
            lines.append(f"[page {kind[1]}: {text}]")
    if document.find(".//numPr") is not None:
        lines.append("[Numbers that Word gives lists and headings by itself are not shown.]")
    return lines


def _blocks(element: Element, styles: dict[str, str]) -> Iterator[str]:
    for child in element:
        if child.tag == "tbl":
            yield from ["", *table_lines(child), ""]
        elif child.tag == "altChunk":
            yield "[embedded document, not read]"
        elif child.tag != "p":
            yield from _blocks(child, styles)
        elif text := inline(child).strip():
            style = value_of(child, "pPr/pStyle")
            heading = re.fullmatch(r"heading ?([1-6])|title", styles.get(style, style), re.IGNORECASE)
            is_item = child.find("pPr/numPr") is not None
            yield f"{'#' * int(heading[1] or 1)} {text}" if heading else f"- {text}" if is_item else text
