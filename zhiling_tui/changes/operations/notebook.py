"""Jupyter notebooks: read as cells, edited by their source, with the rest of the JSON left as it is."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import clip_line, storable
from zhiling_tui.changes.operations.splice import replace

CELL_HELP = (
    "In a notebook, lines starting with ⟫ are output and cannot be edited. To add a cell, insert a line "
    "⟦new cell: code⟧ or ⟦new cell: markdown⟧ and its source. To delete one, remove its header and source."
)
_HEADER = re.compile(r"⟦(?:new cell|cell (\d{1,9})): (code|markdown|raw)⟧")
_OUTPUT = "⟫ "
_OUTPUT_LINES = 30
_OUTPUT_WIDTH = 300
_EMBEDDED = re.compile(r"(data:[\w/+.-]+;base64,)[A-Za-z0-9+/=]{200,}")
_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PUNCTUATION = re.compile(r"[\s,:]*")

# While editing, headers and outputs move to a private-use plane, where no ordinary text matches them.
_PRIVATE = 0xF0000

_Span = tuple[int, int]


def open_notebook(path: str, text: str) -> "Notebook | None":
    """None for other files, and for a damaged notebook, which is then mended as plain text."""
    if not path.lower().endswith(".ipynb"):
        return None
    try:
        return Notebook(path, text)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


class Notebook:
    """A Jupyter notebook, shown to the model as cells and edited through their source."""

    def __init__(self, path: str, text: str) -> None:
        document = json.loads(text)
        self._path, self._text = path, text
        self._cells: list[dict[str, Any]] = document["cells"]
        self._has_ids = (document.get("nbformat", 4), document.get("nbformat_minor", 0)) >= (4, 5)
        self._images: dict[str, str] = {}
        self._sources = [_EMBEDDED.sub(self._set_aside, "".join(cell["source"])) for cell in self._cells]
        self._headers = [f"⟦cell {at}: {cell['cell_type']}⟧" for at, cell in enumerate(self._cells, 1)]
        self._outputs = [_output_lines(cell) for cell in self._cells]
        layout = re.match(r"\s*\{(\r?\n)([ \t]*)", text)
        self._newline, self._step = layout.groups() if layout else ("", "")
        self._escapes = text.isascii() and bool(re.search(r"(?<!\\)\\u(?!00[0-7])[0-9a-fA-F]{4}", text))

    def view(self, *, masked: bool = False) -> str:
        show = _mask if masked else str
        cells = zip(self._headers, self._sources, self._outputs, strict=True)
        parts = (
            part for header, source, lines in cells for part in (show(header), source, *map(show, lines))
        )
        return "".join(f"{part}\n" for part in parts)

    def edit(self, old: str, new: str, every: bool) -> str:
        try:
            edited = replace(self._path, self.view(masked=True), _mask_marks(old), _mask_marks(new), every)
        except Refusal as refusal:
            raise Refusal(f"{_unmask(str(refusal))}\n{CELL_HELP}") from None
        start, end = _members(self._text, self._text.index("{"))["cells"]
        array = self._text[start:end]
        before = [array[first:last] for first, last in _values(array, 0)]
        after: list[str] = []
        for number, kind, source in self._parse(edited):
            if number:
                after.append(self._changed_cell(before[number - 1], number - 1, kind, source))
            else:
                after.append(self._new_cell(kind, source.rstrip("\n"), len(after)))
        if after == before:
            raise Refusal(f"That changes no cell's source. {CELL_HELP}")
        return self._text[:start] + self._array(array, after, 1) + self._text[end:]

    def _set_aside(self, match: re.Match[str]) -> str:
        stand_in = f"{match[1]}⟦omitted {len(self._images) + 1}⟧"
        self._images[stand_in] = match[0]
        return stand_in

    def _parse(self, edited: str) -> list[tuple[int, str, str]]:
        """Each cell's number (0 if it is new), kind and source."""
        cells: list[tuple[int, str, list[str]]] = []
        unused = set(range(1, len(self._cells) + 1))
        marks = _mask("⟦"), _mask(_OUTPUT[0])
        for line in edited.removesuffix("\n").split("\n") if edited else []:
            if line.startswith(marks[0]) and (header := _HEADER.fullmatch(_unmask(line).rstrip())):
                number = int(header[1] or 0)
                cells.append((number if number in unused else 0, header[2], []))
                unused.discard(number)
            elif line.startswith(marks[1]) and ord(line.rstrip("\r")[-1]) >= _PRIVATE:
                continue
            elif cells and not any(mark in line for mark in marks):
                cells[-1][2].append(line)
            elif line.strip():
                raise Refusal(
                    f"That leaves text outside a cell, or joined to a ⟦cell⟧ or ⟫ line. {CELL_HELP}"
                )
        return [(number, kind, "\n".join(lines)) for number, kind, lines in cells]

    def _changed_cell(self, raw: str, at: int, kind: str, source: str) -> str:
        if kind != self._cells[at]["cell_type"]:
            cell = {key: value for key, value in self._cells[at].items() if key in ("id", "metadata")}
            return self._dump_cell(cell, kind, source)
        if source == self._sources[at]:
            return raw
        start, end = _members(raw, 0)["source"]
        array = raw[start:end]
        if array.startswith('"'):
            return raw[:start] + self._dump("".join(self._lines(source))) + raw[end:]
        spelling = {json.loads(array[first:last]): array[first:last] for first, last in _values(array, 0)}
        items = [spelling.get(line) or self._dump(line) for line in self._lines(source)]
        return raw[:start] + self._array(array, items, 3) + raw[end:]

    def _new_cell(self, kind: str, source: str, at: int) -> str:
        cell: dict[str, Any] = {"metadata": {}}
        if self._has_ids:
            cell["id"] = hashlib.sha256(f"{at} {self._text}".encode(errors="replace")).hexdigest()[:8]
        return self._dump_cell(cell, kind, source)

    def _dump_cell(self, cell: dict[str, Any], kind: str, source: str) -> str:
        cell = {**cell, "cell_type": kind, "source": self._lines(source)}
        if kind == "code":
            cell |= {"execution_count": None, "outputs": []}
        return self._dump(cell).replace("\n", self._newline + self._step * 2)

    def _lines(self, source: str) -> list[str]:
        for stand_in, image in self._images.items():
            source = source.replace(stand_in, image)
        return re.findall(r"[^\n]*\n|[^\n]+", source)

    def _dump(self, value: object) -> str:
        indent = self._step if self._newline else None
        return json.dumps(value, ensure_ascii=self._escapes, indent=indent, sort_keys=True)

    def _array(self, original: str, items: list[str], depth: int) -> str:
        """`items` laid out like the array that they replace."""
        if not items:
            return "[]"
        spans = list(_values(original, 0))
        if spans:
            opening, closing = original[: spans[0][0]], original[spans[-1][1] :]
        else:
            margin = self._newline + self._step * depth
            opening, closing = f"[{margin}{self._step}", f"{margin}]"
        between = original[spans[0][1] : spans[1][0]] if len(spans) > 1 else "," + opening[1:]
        return opening + between.join(items) + closing


def _values(text: str, start: int) -> Iterator[_Span]:
    """Where the values of the array at `start` lie, or the keys and values of the object."""
    decoder = json.JSONDecoder()
    end = start + 1
    while (gap := _PUNCTUATION.match(text, end)) and text[gap.end()] not in "]}":
        end = decoder.raw_decode(text, gap.end())[1]
        yield gap.end(), end


def _members(text: str, start: int) -> dict[str, _Span]:
    spans = _values(text, start)
    return {json.loads(text[first:last]): next(spans) for first, last in spans}


def _output_lines(cell: dict[str, Any]) -> list[str]:
    lines = [line for output in cell.get("outputs") or [] for line in _output_text(output).splitlines()]
    if len(lines) > _OUTPUT_LINES:
        half = _OUTPUT_LINES // 2
        lines[half:-half] = [f"[{len(lines) - _OUTPUT_LINES} lines omitted]"]
    lines += [f"[attachment {name!r} omitted]" for name in cell.get("attachments") or {}]
    return [_OUTPUT + storable(clip_line(line, _OUTPUT_WIDTH)) for line in lines]


def _output_text(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        text = "\n".join(output.get("traceback") or [f"{output.get('ename')}: {output.get('evalue')}"])
    else:
        data = output.get("data", {})
        omitted = [f"[{kind} omitted]\n" for kind in data if kind != "text/plain"]
        text = "".join([*omitted, *output.get("text", data.get("text/plain", ""))])
    return _ESCAPE.sub("", text)


def _mask_marks(text: str) -> str:
    lines = text.replace("\r\n", "\n").split("\n")
    return "\n".join(
        _mask(line) if _HEADER.fullmatch(line) or line.startswith(_OUTPUT) else line for line in lines
    )


def _mask(line: str) -> str:
    return "".join(chr(_PRIVATE + ord(character)) for character in line if ord(character) < 0x20000)


def _unmask(text: str) -> str:
    return "".join(
        chr(ord(character) - _PRIVATE) if ord(character) >= _PRIVATE else character for character in text
    )
