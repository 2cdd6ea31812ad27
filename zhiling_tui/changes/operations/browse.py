"""Reading, listing and searching the project as it would be with the pending changes applied."""

import contextlib
import difflib
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from zhiling_tui.base.child import child_command, child_lines
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import language
from zhiling_tui.base.text import storable
from zhiling_tui.changes.git import git_environment
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.operations.edit import EDIT_LIMIT, EDIT_LIMIT_MB
from zhiling_tui.changes.operations.ignore_rules import Pending
from zhiling_tui.changes.operations.ignoring import changes_rules
from zhiling_tui.changes.operations.line_reader import CHUNK, LineCounter, open_text
from zhiling_tui.changes.operations.scan import ScanRequest
from zhiling_tui.changes.operations.scan_report import ScanReport
from zhiling_tui.changes.operations.walk import walk
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import is_folder
from zhiling_tui.settings.closed_paths import Denied, PathPattern

PAGE_LINES = 2000
PAGE_BYTES = 50_000
PAGE_FILES = 500
PAGE_MATCHES = 200
LINE_WIDTH = 12_000  # so many characters of any script fit a page
MOST_CONTEXT = 20
PATTERN_LIMIT = 4000
TIME_LIMIT = 20.0


@dataclass(frozen=True)
class FilePage:
    """A range of a file's lines, as one read returns it."""

    text: str
    first: int
    last: int
    total: int | None  # None for a streamed file whose end was not reached
    clipped: bool  # some line was too long to show whole


def read_page(
    changeset: Changeset, path: str, offset: int = 1, limit: int | None = None, column: int = 1
) -> FilePage:
    """The first line is shown from `column` on."""
    return _read_page(path, _source(changeset, path), offset, limit, column)


def page_of_text(path: str, text: str, offset: int, limit: int | None, column: int) -> str:
    """Of the text that a binary file was converted to."""
    with tempfile.NamedTemporaryFile(prefix="zhiling-") as file:
        Path(file.name).write_text(text, "utf-8")
        return _read_page(path, Path(file.name), offset, limit, column).text


def _read_page(path: str, source: Path, offset: int, limit: int | None, column: int) -> FilePage:
    first = max(offset, 1)
    limit = min(limit, PAGE_LINES) if limit and limit > 0 else PAGE_LINES
    deadline = time.monotonic() + TIME_LIMIT
    with open_text(path, source) as file:
        streamed = source.stat().st_size > EDIT_LIMIT
        lines = LineCounter(file, deadline)
        lines.skip(first - 1)
        shown: list[str] = []
        size, clipped = 0, False
        while len(shown) < limit and (line := lines.take()) is not None:
            skipped = 0 if shown else max(column - 1, 0)
            row = f"{lines.count}\t{_part_of_line(line, lines.count, skipped)}"
            size += len(row.encode()) + 1
            if size > PAGE_BYTES - 500:  # room for the notes
                break
            shown.append(row)
            clipped |= skipped > 0 or len(line) > LINE_WIDTH
        lines.skip(1 if streamed else sys.maxsize)
    total, last = lines.count if lines.ended else None, first + len(shown) - 1
    if not shown and total is None:
        raise Refusal(
            f"Line {first:,} of {path} was not reached in {TIME_LIMIT:g} s. Use a command such as tail."
        )
    if not shown and total:
        raise Refusal(f"{path} ends at line {total}. Give a smaller offset.")
    if streamed:
        shown.append(f"[This file is over {EDIT_LIMIT_MB} MB, so it can be read but not edited.]")
    if total is None or last < total:
        shown.append(f"[Lines {first}-{last}{f' of {total}' if total else ''}. Next page: offset={last + 1}]")
    return (
        FilePage("\n".join(shown), first, last, total, clipped)
        if shown
        else FilePage("[Empty file]", 1, 0, 0, False)
    )


def _part_of_line(line: str, number: int, skipped: int) -> str:
    end = skipped + LINE_WIDTH
    part = ("…" if skipped else "") + line[skipped:end]
    if len(line) > end:
        return f"{part}… [line clipped. Read on: offset={number}, column={end + 1}]"
    if len(line) >= CHUNK:
        return f"{part}… [line clipped. Only a search or a command reaches further]"
    if skipped and skipped >= len(line):
        raise Refusal(f"Line {number} ends at column {len(line)}. Give a smaller column.")
    return part


def project_files(changeset: Changeset, stop: threading.Event | None = None) -> Iterator[str]:
    """Paths relative to the project, found as they are asked for."""
    project = os.path.join(changeset.project, "")
    return (path[len(project) :] for path in walk(project, project, pending_files(changeset), stop))


def list_files(
    changeset: Changeset,
    pattern: str | None,
    offset: int = 0,
    stop: threading.Event | None = None,
    *,
    path: str | None = None,
) -> str:
    """`pattern` is a glob or a folder, in `path`; `offset` is the number of files to skip."""
    start, glob = _split_glob(changeset, pattern, path)
    if not is_folder_in_view(changeset, start):
        _source(changeset, path or ".")
    return _page(_request(changeset, start, glob, None), offset, stop)


def listed_folder(changeset: Changeset, pattern: str | None, path: str | None = None) -> Path:
    """The folder that `list_files` would walk. It may lie outside the project."""
    return _split_glob(changeset, pattern, path)[0]


def search(
    changeset: Changeset,
    pattern: str,
    path: str | None = None,
    glob: str | None = None,
    offset: int = 0,
    stop: threading.Event | None = None,
    *,
    context: int = 0,
    ignore_case: bool = False,
    files_only: bool = False,
    asking: Sequence[PathPattern] = (),
) -> str:
    """Lines that match a Python regex, as `path:line:text`; `offset` is the number of them to skip.

    What `asking` covers is left out, unless it covers `path` too: then the user has been asked.
    """
    if not pattern:
        raise Refusal("The pattern is empty. Give a regex to search for.")
    start = changeset.locate(path or ".")
    if not is_folder_in_view(changeset, start):
        _source(changeset, path or ".")
    request = _request(changeset, start, glob, pattern)
    request.context = max(0, min(context, MOST_CONTEXT))
    request.asking = [(each.root, each.glob) for each in asking if not each.covers(f"{start}/")]
    request.ignore_case, request.files_only = ignore_case, files_only
    page = _page(request, offset, stop)
    return f"{page}\n[Context is limited to {MOST_CONTEXT} lines.]" if context > MOST_CONTEXT else page


def pending_files(changeset: Changeset) -> Pending:
    """What stands in for each pending path, by its absolute path; None for one that is removed."""
    pending: Pending = {}
    for path, built in outputs.covering(changeset):
        stand_in = str(changeset.outputs_folder / path) if stat.S_ISREG(built.st_mode) else None
        pending[os.path.join(changeset.project, path)] = stand_in
    for change in changeset.all_changes():
        version = change.proposed
        if version and version.folder:
            if not change.base or change.base.folder:
                continue
            version = None  # the file that it replaces
        held = None if version is None else "" if version.link else str(changeset.blob_path(version))
        pending[os.path.join(changeset.project, change.path)] = held
    return pending


def is_folder_in_view(changeset: Changeset, place: Path) -> bool:
    change = changeset.get(os.path.relpath(place, changeset.project))
    return is_folder(change.proposed) if change else os.path.isdir(place)


def _source(changeset: Changeset, path: str) -> Path:
    place = changeset.locate(path)
    if is_folder_in_view(changeset, place):
        raise Refusal(f"{path} is a folder. List its files instead.")
    try:
        return changeset.source(path)
    except Refusal as refusal:
        if (
            isinstance(refusal, Denied)
            or os.path.lexists(place)
            or not place.is_relative_to(changeset.project)
        ):
            raise
        similar = _similar_paths(changeset, place.relative_to(changeset.project))
        raise Refusal(
            f"{refusal} Did you mean {' or '.join(similar)}?" if similar else str(refusal)
        ) from None


def _similar_paths(changeset: Changeset, missing: Path) -> list[str]:
    enough = threading.Event()
    timer = threading.Timer(1, enough.set)
    timer.start()
    paths = list(islice(project_files(changeset, enough), 5000))
    timer.cancel()
    names = {os.path.basename(path).lower() for path in paths}
    close = difflib.get_close_matches(missing.name.lower(), names, n=3, cutoff=0.75)
    candidates = [storable(path) for path in paths if os.path.basename(path).lower() in close]
    return difflib.get_close_matches(str(missing), candidates, n=3, cutoff=0)


def _split_glob(changeset: Changeset, pattern: str | None, path: str | None) -> tuple[Path, str | None]:
    """The deepest folder that the pattern names outright, so that only it is walked, and the rest."""
    pattern, base = (pattern or "").strip(), changeset.locate(path or ".")
    if path and not pattern and "*" in path and not is_folder_in_view(changeset, base):
        return _split_glob(changeset, path, None)
    parts = pattern.split("/")
    for count in range(len(parts), -1, -1):
        folder = changeset.locate(os.path.join(base, "/".join(parts[:count])))
        if is_folder_in_view(changeset, folder):
            inside = folder.relative_to(
                changeset.project if folder.is_relative_to(changeset.project) else "/"
            ).parts
            if ".git" in inside:
                raise Refusal(f"{pattern or path} is in .git, which cannot be listed.")
            if count == 0:
                break
            rest = "/".join(parts[count:])
            escaped = ["".join(f"\\{c}" if c in "[]*?\\" else c for c in part) for part in inside]
            return folder, "/".join(["", *escaped, rest]) if rest else None
    return base, pattern


def _request(changeset: Changeset, start: Path, glob: str | None, pattern: str | None) -> ScanRequest:
    if max(len(pattern or ""), len(glob or "")) > PATTERN_LIMIT:
        raise Refusal(f"That pattern is over {PATTERN_LIMIT} characters. Use a shorter one.")
    project, rg = str(changeset.project), shutil.which("rg")
    request = ScanRequest(
        project, str(start), pending_files(changeset), glob, pattern, rg and os.path.abspath(rg), language()
    )
    request.closed = [(each.pattern.root, each.pattern.glob) for each in changeset.closed if each.to_reading]
    return request


def _page(request: ScanRequest, offset: int, stop: threading.Event | None) -> str:
    lists_files = request.pattern is None or request.files_only
    noun, most = ("files", PAGE_FILES) if lists_files else ("matches", PAGE_MATCHES)
    rows: list[str] = []
    size = seen = 0
    report = ScanReport()
    with contextlib.closing(_scan(request, stop)) as messages:
        for kind, value in messages:
            if kind == "refusal":
                raise Refusal(value)
            if kind == "incomplete":
                return "\n".join([*rows, f"[Incomplete: {value}]"])
            if kind == "report":
                report = ScanReport(**value)
            elif (seen := seen + 1) > offset:
                size += len(value.encode()) + 1
                if len(rows) == most or (rows and size > PAGE_BYTES - 500):
                    return "\n".join([*rows, f"[More {noun} follow. Next page: offset={seen - 1}]"])
                rows.append(value)
    if seen and not rows:
        rows = [f"No more {noun}: there are {seen} in all."]
    elif not seen and request.pattern is None:
        rows = ["No files."]
    elif not seen:
        rows = [f"No matches in {report.searched:,} file{'' if report.searched == 1 else 's'}."]
    return "\n".join([*rows, *report.notes(found_any=seen > 0)])


def _scan(request: ScanRequest, stop: threading.Event | None) -> Generator[tuple[str, Any], None, None]:
    """The messages of the process that does it, each a kind and a value."""
    command = child_command("zhiling_tui.changes.operations.scan", "-S", seconds=TIME_LIMIT)
    environment = git_environment()
    try:
        with contextlib.ExitStack() as stack:
            if changes_rules(request.pending):  # the process is killed, and cannot remove its mirror itself
                scratch = tempfile.TemporaryDirectory(prefix="zhiling-", ignore_cleanup_errors=True)
                environment["TMPDIR"] = stack.enter_context(scratch)
            sent = json.dumps(asdict(request)).encode()
            lines = child_lines(command, sent, TIME_LIMIT, stop, env=environment)
            yield from map(json.loads, stack.enter_context(contextlib.closing(lines)))
    except TimeoutError:
        yield "incomplete", f"hit the time limit of {TIME_LIMIT:g} s. Name a folder or simplify the pattern."
    except InterruptedError:
        yield "incomplete", "interrupted."
    except subprocess.CalledProcessError as error:
        yield "incomplete", f"the scan failed with status {error.returncode}."
