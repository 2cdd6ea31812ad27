"""The process that lists and searches. Unlike a thread, it can be killed inside a regex or a read."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import choose_language
from zhiling_tui.base.text import clip_line, storable
from zhiling_tui.changes.operations.edit import EDIT_LIMIT
from zhiling_tui.changes.operations.line_reader import CHUNK, open_text, tidy
from zhiling_tui.changes.operations.walk import Pending, compile_glob, walk

_WIDTH = 300
_BATCH = 500
_RG_SIZE_LIMIT = 2**22  # larger files may be binary data, which rg would read to the end

# Syntax that rg accepts with another meaning than Python's.
_DIALECT = re.compile(r"\[[^]]*(\[|&&|--|~~)|\\[<>ABZ]|\{[^}]*\s|\{,|\(\?[a-zA-Z-]*[ax]")
# Files whose bytes are not the text that the model sees: a NUL, a CR, a BOM or anything but UTF-8.
_NOT_PLAIN = (
    r"(?-u:[\x00\r\xc0\xc1\xf5-\xff]|^\xef\xbb\xbf|\xe0[\x80-\x9f]|\xed[\xa0-\xbf]|\xf0[\x80-\x8f]|\xf4[\x90-\xbf]"
    r"|(?:[\xc2-\xf4]|[\xe0-\xf4]T|[\xf0-\xf4]TT)(?:[^\x80-\xbf]|$)"
    r"|(?:^|[\x00-\x7f]|[\xc2-\xdf]T|[\xe0-\xef]TT|[\xf0-\xf4]TTT)T)"
).replace("T", r"[\x80-\xbf]")


@dataclass
class ScanRequest:
    """The arguments of one listing or search, as sent to the process that does it."""

    project: str
    start: str
    pending: Pending
    glob: str | None
    pattern: str | None  # None lists the files
    rg: str | None
    language: str  # the encoding of a short file is guessed by it

    def name(self, path: str) -> str:
        return storable(path.removeprefix(os.path.join(self.project, ""))).replace("\n", "\\n")


def main() -> None:
    """Read a request, then write one JSON line for each result, or one for a refusal."""
    request = ScanRequest(**json.load(sys.stdin))
    choose_language(request.language)
    try:
        results = map(request.name, _files(request)) if request.pattern is None else _matches(request)
        for result in results:
            print(json.dumps(["result", result]), flush=True)
    except Refusal as refusal:
        print(json.dumps(["refusal", str(refusal)]))


def _is_single_file(request: ScanRequest) -> bool:
    return bool(request.pending.get(request.start, os.path.isfile(request.start)))


def _files(request: ScanRequest) -> Iterator[str]:
    if _is_single_file(request):
        return iter([request.start])
    files = walk(request.project, request.start, request.pending)
    if not request.glob:
        return files
    spec = compile_glob(request.glob)
    # A glob may be written from the project or from the folder searched.
    roots = {
        os.path.join(root, "")
        for root in (request.project, request.project if request.glob.startswith("/") else request.start)
    }
    agree = all if request.glob.startswith("!") else any
    return (path for path in files if agree(spec.match_file(path.removeprefix(root)) for root in roots))


def _matches(request: ScanRequest) -> Iterator[str]:
    try:
        regex = re.compile(request.pattern or "")
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        raise Refusal(
            f"That is not a valid Python regex: {error}. Put \\ before a literal ( [ * or +."
        ) from None
    files = _files(request)
    while batch := list(islice(files, _BATCH)):
        sources = {path: request.pending.get(path, "" if os.path.islink(path) else path) for path in batch}
        cleared = _cleared_by_rg(request, [path for path in batch if sources[path] == path])
        for path, source in sources.items():
            try:
                if source and path not in cleared:
                    yield from _matches_in(request.name(path), Path(source), regex)
            except Refusal:
                if path == request.start:
                    raise


def _cleared_by_rg(request: ScanRequest, paths: list[str]) -> set[str]:
    """Files that cannot match. rg only rules files out, so results do not depend on whether it is there."""
    if not request.rg or not request.pattern or _DIALECT.search(request.pattern):
        return set()
    options = ["--no-config", "--files-without-match", "--null", "--text", "--encoding=none"]
    try:
        paths = [p for p in paths if not p.lower().endswith(".ipynb") and os.path.getsize(p) < _RG_SIZE_LIMIT]
        command = [request.rg, *options, "-e", request.pattern, "-e", _NOT_PLAIN, "--", *paths]
        output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout
    except (OSError, ValueError):
        return set()
    return set(os.fsdecode(output).split("\0"))


def _matches_in(name: str, source: Path, regex: re.Pattern[str]) -> Iterator[str]:
    with open_text(name, source) as file:
        if source.stat().st_size <= EDIT_LIMIT:
            text = file.read()
            for number, line in enumerate(text.removesuffix("\n").split("\n") if text else [], 1):
                if match := regex.search(line):
                    yield f"{name}:{number}:{_excerpt(match)}"
            return
        number, reported = 1, 0
        while piece := file.readline(CHUNK):
            if number > reported and (match := regex.search(tidy(piece))):
                reported = number
                yield f"{name}:{number}:{_excerpt(match)}"
            number += piece.endswith("\n")


def _excerpt(match: re.Match[str]) -> str:
    line = match.string
    start = max(0, min(match.start() - _WIDTH // 3, len(line) - _WIDTH))
    shown = clip_line(line[start:], _WIDTH)
    return f"…{shown}" if start else shown
