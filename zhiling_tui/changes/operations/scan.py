"""The process that lists and searches. Unlike a thread, it can be killed inside a regex or a read."""

import json
import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import TextIO

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import choose_language
from zhiling_tui.base.text import clip_line, storable
from zhiling_tui.changes.operations.edit import EDIT_LIMIT
from zhiling_tui.changes.operations.ignore_rules import Pending
from zhiling_tui.changes.operations.line_reader import CHUNK, open_text, tidy
from zhiling_tui.changes.operations.scan_report import ScanReport
from zhiling_tui.changes.operations.walk import compile_glob, walk
from zhiling_tui.settings.closed_paths import ClosedPath, PathPattern, closing_rule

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

Lines = Iterator[tuple[int, str]]  # each with its number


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
    context: int = 0
    ignore_case: bool = False
    files_only: bool = False
    closed: list[tuple[str, str]] = field(default_factory=list)  # the patterns that rules close
    asking: list[tuple[str, str]] = field(default_factory=list)  # those that rules ask about

    def name(self, path: str) -> str:
        return storable(path.removeprefix(os.path.join(self.project, ""))).replace("\n", "\\n")


def main() -> None:
    """Read a request, then write JSON lines: each result and a report of what was skipped, or a refusal."""
    request = ScanRequest(**json.load(sys.stdin))
    choose_language(request.language)
    try:
        scan = _Scan(request)
        for result in scan.listing() if request.pattern is None else scan.matches():
            print(json.dumps(["result", result]), flush=True)
        print(json.dumps(["report", asdict(scan.report)]))
    except Refusal as refusal:
        print(json.dumps(["refusal", str(refusal)]))


class _Scan:
    """One listing or search, which keeps a report of what it leaves out."""

    def __init__(self, request: ScanRequest) -> None:
        self._request = request
        self._is_wanted = _glob_test(request)
        self._closed = [ClosedPath(PathPattern(*pattern), True, "") for pattern in request.closed]
        self._asking = [PathPattern(*pattern) for pattern in request.asking]
        self.report = ScanReport()

    def listing(self) -> Iterator[str]:
        return map(self._request.name, self._files())

    def matches(self) -> Iterator[str]:
        request = self._request
        try:
            regex = re.compile(request.pattern or "", re.IGNORECASE if request.ignore_case else 0)
        except (re.error, RecursionError, OverflowError, ValueError) as error:
            raise Refusal(
                f"That is not a valid Python regex: {error}. Put \\ before a literal ( [ * or +."
            ) from None
        files = filter(self._is_searchable, self._files())
        while batch := list(islice(files, _BATCH)):
            cleared = _cleared_by_rg(request, [path for path in batch if path not in request.pending])
            for path in batch:
                source = Path(request.pending.get(path) or path)
                try:
                    if path not in cleared:
                        yield from _matches_in(request, request.name(path), source, regex)
                    self.report.searched += 1
                except Refusal:
                    if path == request.start:
                        raise
                    self._skip("binary" if os.access(source, os.R_OK) else "unreadable", path)

    def _files(self) -> Iterator[str]:
        request = self._request
        if request.pending.get(request.start, os.path.isfile(request.start)):
            yield request.start
            return
        for path in walk(request.project, request.start, request.pending, on_skip=self._skip):
            if self._closed and closing_rule(self._closed, path):
                self._skip("denied", path)
                continue
            if any(pattern.covers(path) for pattern in self._asking):
                self._skip("asks", path)
                continue
            is_folder_link = self._is_link(path) and os.path.isdir(path)
            if is_folder_link:
                self._skip(self._kind_of_link(path), f"{path}/")
            if self._is_wanted(path) and not (is_folder_link and request.pattern is not None):
                yield path

    def _is_searchable(self, path: str) -> bool:
        if self._is_link(path):
            self._skip(self._kind_of_link(path), path)
        elif path.lower().endswith(".pdf"):
            self._skip("pdf", path)
        else:
            return True
        return False

    def _is_link(self, path: str) -> bool:
        pending = self._request.pending
        return pending[path] == "" if path in pending else os.path.islink(path)

    def _kind_of_link(self, path: str) -> str:
        """What an inner link leads to is met under its own name anyway."""
        is_inner = os.path.islink(path) and Path(os.path.realpath(path)).is_relative_to(self._request.start)
        return "inner link" if is_inner else "link"

    def _skip(self, reason: str, path: str) -> None:
        if path.endswith("/") or self._is_wanted(path) or os.path.isdir(path):
            self.report.add(reason, self._request.name(path))


def _glob_test(request: ScanRequest) -> Callable[[str], bool]:
    if not request.glob:
        return lambda path: True
    spec = compile_glob(request.glob)
    # A glob may be written from the project or from the folder searched.
    roots = {
        os.path.join(root, "")
        for root in (request.project, request.project if request.glob.startswith("/") else request.start)
    }
    agree = all if request.glob.startswith("!") else any
    return lambda path: agree(spec.match_file(path.removeprefix(root)) for root in roots)


def _cleared_by_rg(request: ScanRequest, paths: list[str]) -> set[str]:
    """Files that cannot match. rg only rules files out, so results do not depend on whether it is there."""
    if not request.rg or not request.pattern or _DIALECT.search(request.pattern):
        return set()
    options = ["--no-config", "--files-without-match", "--null", "--text", "--encoding=none"]
    pattern = f"(?i){request.pattern}" if request.ignore_case else request.pattern
    try:
        paths = [p for p in paths if not p.lower().endswith(".ipynb") and os.path.getsize(p) < _RG_SIZE_LIMIT]
        command = [request.rg, *options, "-e", pattern, "-e", _NOT_PLAIN, "--", *paths]
        output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout
    except (OSError, ValueError):
        return set()
    return set(os.fsdecode(output).split("\0"))


def _matches_in(request: ScanRequest, name: str, source: Path, regex: re.Pattern[str]) -> Iterator[str]:
    with open_text(name, source) as file:
        if source.stat().st_size <= EDIT_LIMIT:
            text = file.read()
            lines: Lines = enumerate(text.removesuffix("\n").split("\n") if text else [], 1)
        else:
            lines = _streamed_lines(file)
        if request.files_only:
            if any(regex.search(line) for _, line in lines):
                yield name
        elif request.context:
            yield from _with_context(name, lines, regex, request.context)
        else:
            reported = 0
            for number, line in lines:
                if number > reported and (match := regex.search(line)):
                    reported = number
                    yield f"{name}:{number}:{_excerpt(match)}"


def _streamed_lines(file: TextIO) -> Lines:
    """A very long line comes in pieces, each with the line's number."""
    number = 1
    while piece := file.readline(CHUNK):
        yield number, tidy(piece)
        number += piece.endswith("\n")


def _with_context(name: str, lines: Lines, regex: re.Pattern[str], context: int) -> Iterator[str]:
    """Each match with the lines around it, as grep shows them. No line comes twice."""
    before: deque[tuple[int, str]] = deque(maxlen=context)
    rows: list[str] = []
    matched = shown = 0

    def plain_row(number: int, line: str) -> str:
        return f"{name}-{number}-{clip_line(line, _WIDTH)}"

    for number, line in lines:
        if number > matched and (match := regex.search(line)):
            if rows:
                yield "\n".join(rows)
            is_apart = shown and (before[0][0] if before else number) > shown + 1
            rows = ["--"] if is_apart else []
            rows += [*(plain_row(*each) for each in before), f"{name}:{number}:{_excerpt(match)}"]
            before.clear()
            matched = shown = number
        elif matched and shown < number <= matched + context:
            rows.append(plain_row(number, line))
            shown = number
        elif number > shown:
            before.append((number, line))
    if rows:
        yield "\n".join(rows)


def _excerpt(match: re.Match[str]) -> str:
    line = match.string
    start = max(0, min(match.start() - _WIDTH // 3, len(line) - _WIDTH))
    shown = clip_line(line[start:], _WIDTH)
    return f"…{shown}" if start else shown
