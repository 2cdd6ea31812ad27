"""A PowerPoint file's lines."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from zhiling_tui.research.office.package import Package
from zhiling_tui.research.office.text import inline, table_lines


def slide_lines(package: Package) -> list[str]:
    main, lines = package.main_part(), []
    links = package.links(main)
    for number, listed in enumerate(package.xml(main).iter("sldId"), 1):
        part = next(links[value] for value in listed.attrib.values() if value in links)
        slide = package.xml(part)
        lines += ["", f"## Slide {number}{' (hidden)' * (slide.get('show') == '0')}", *_shapes(slide)]
        for notes in (each for each in package.links(part).values() if "/notesSlides/" in each):
            lines += [f"Notes: {line}" for line in _shapes(package.xml(notes)) if not line.isdecimal()]
    return lines[1:]


def _shapes(element: Element) -> Iterator[str]:
    for child in element:
        if child.tag == "tbl":
            yield from ["", *table_lines(child), ""]
        elif child.tag in ("p", "blip", "chart", "relIds", "oleObj"):
            yield from filter(None, [inline(child).strip()])
        elif child.tag != "Fallback":
            yield from _shapes(child)
