"""A workbook's lines: each sheet as a table, with its own row numbers and column letters."""

import re
import zipfile

from zhiling_tui.research.office.package import Package
from zhiling_tui.research.office.text import inline, markdown_rows

_UNCALCULATED = re.compile(rb"(?:</f>|<f[^<>]*/>)(?:<v ?/>|<v></v>)?</c>")


def workbook_lines(path: str) -> list[str]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    package = Package(path) if zipfile.is_zipfile(path) else None
    marked = _with_scripts(package) if package else {}
    lines = ["[Values are as stored, without their number formats: 12% reads 0.12. Charts are not read.]"]
    sheets = (name for name in package.names if name.startswith("xl/worksheets/")) if package else ()
    if package and any(_UNCALCULATED.search(package.data(name)) for name in sheets):
        lines.append("[Some formulas have no stored result, and read as empty.]")
    with open(path, "rb") as file:  # a pending file's name does not tell its format
        workbook = CalamineWorkbook.from_filelike(file)
    for about in workbook.sheets_metadata:
        sheet = workbook.get_sheet_by_name(about.name)
        lines += ["", f"## Sheet {about.name}{' (hidden)' * (about.visible != SheetVisibleEnum.Visible)}"]
        top, left = sheet.start or (0, 0)
        rows = [
            [str(number), *(marked.get(cell, cell) if isinstance(cell, str) else _text(cell) for cell in row)]
            for number, row in enumerate(sheet.to_python(), top + 1)
            if any(cell != "" for cell in row)
        ]
        letters = [_column(left + at) for at in range(sheet.width)]
        lines += markdown_rows([["", *letters], *rows]) if rows else ["[empty]"]
    return lines


def _text(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _column(index: int) -> str:
    return (_column(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _with_scripts(package: Package) -> dict[str, str]:
    """Texts with raised or lowered parts, by how they read without: calamine would turn 10³ into 103."""
    found = {}
    for name in package.names:
        if name.startswith(("xl/sharedStrings", "xl/worksheets/")) and b"vertAlign" in package.data(name):
            for item in package.xml(name).iter():
                if item.tag in ("si", "is") and item.find(".//vertAlign") is not None:
                    runs = item.findall("r")
                    found["".join(run.findtext("t", "") for run in runs)] = "".join(map(inline, runs))
    return found
