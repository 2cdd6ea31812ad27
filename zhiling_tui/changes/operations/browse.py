"""Reading, listing and searching the project as it would be with the pending changes applied."""

import contextlib
import difflib
import json
import os
import shutil
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

from zhiling_tui.base.child import child_command, child_lines
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import language
from zhiling_tui.base.text import storable
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.operations.edit import EDIT_LIMIT, EDIT_LIMIT_MB
from zhiling_tui.changes.operations.line_reader import LineCounter, open_text
from zhiling_tui.changes.operations.scan import ScanRequest
from zhiling_tui.changes.operations.walk import Pending, walk
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import is_folder

PAGE_LINES = 2000
PAGE_BYTES = 50_000
PAGE_FILES = 500
PAGE_MATCHES = 200
LINE_WIDTH = 2000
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


def read_page(changeset: Changeset, path: str, offset: int = 1, limit: int | None = None) -> FilePage:
    first = max(offset, 1)
    limit = min(limit, PAGE_LINES) if limit and limit > 0 else PAGE_LINES
    source = _source(changeset, path)
    deadline = time.monotonic() + TIME_LIMIT
    with open_text(path, source) as file:
        streamed = source.stat().st_size > EDIT_LIMIT
        lines = LineCounter(file, deadline)
        lines.skip(first - 1)
        shown: list[str] = []
        size, clipped = 0, False
        while len(shown) < limit and (line := lines.take()) is not None:
            too_long = len(line) > LINE_WIDTH
            row = f"{lines.count}\t{line[:LINE_WIDTH]}{'… [line clipped]' if too_long else ''}"
            size += len(row.encode()) + 1
            if size > PAGE_BYTES - 500:  # room for the notes
                break
            shown.append(row)
            clipped |= too_long
        lines.skip(1 if streamed else sys.maxsize)
    total, last = lines.count if lines.ended else None, first + len(shown) - 1
    if not shown and total is None:
        raise Refusal(
            f"Line {first:,} of {path} was not reached in {TIME_LIMIT:g} s. Use a command such as tail."
        )
    if not shown and total:
        raise Refusal(f"{path} ends at line {total}. Give a smaller offset.")
    if clipped:
        shown.append(
            f"[Lines are clipped at {LINE_WIDTH} characters. Searching shows the text around a match.]"
        )
    if streamed:
        shown.append(f"[This file is over {EDIT_LIMIT_MB} MB, so it can be read but not edited.]")
    if total is None or last < total:
        shown.append(f"[Lines {first}-{last}{f' of {total}' if total else ''}. Next page: offset={last + 1}]")
    return (
        FilePage("\n".join(shown), first, last, total, clipped)
        if shown
        else FilePage("[Empty file]", 1, 0, 0, False)
    )


def project_files(changeset: Changeset, stop: threading.Event | None = None) -> Iterator[str]:
    """Paths relative to the project, found as they are asked for."""
    project = os.path.join(changeset.project, "")
    return (path[len(project) :] for path in walk(project, project, _pending(changeset), stop))


def list_files(
    changeset: Changeset, pattern: str | None, offset: int = 0, stop: threading.Event | None = None
) -> str:
    """`pattern` is a glob or a folder; `offset` is the number of files to skip."""
    start, glob = _split_glob(changeset, (pattern or "").strip())
    return _page(_scan(changeset, start, glob, None, stop), "files", offset, PAGE_FILES)


def listed_folder(changeset: Changeset, pattern: str | None) -> Path:
    """The folder that `list_files` would walk. It may lie outside the project."""
    return _split_glob(changeset, (pattern or "").strip())[0]


def search(
    changeset: Changeset,
    pattern: str,
    path: str | None = None,
    glob: str | None = None,
    offset: int = 0,
    stop: threading.Event | None = None,
) -> str:
    """Lines that match a Python regex, as `path:line:text`; `offset` is the number of them to skip."""
    if not pattern:
        raise Refusal("The pattern is empty. Give a regex to search for.")
    start = changeset.locate(path or ".")
    if not _is_folder(changeset, start):
        _source(changeset, path or ".")
    return _page(_scan(changeset, start, glob, pattern, stop), "matches", offset, PAGE_MATCHES)


def _pending(changeset: Changeset) -> Pending:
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


def _is_folder(changeset: Changeset, place: Path) -> bool:
    change = changeset.get(os.path.relpath(place, changeset.project))
    return is_folder(change.proposed) if change else os.path.isdir(place)


def _source(changeset: Changeset, path: str) -> Path:
    place = changeset.locate(path)
    if _is_folder(changeset, place):
        raise Refusal(f"{path} is a folder. List its files instead.")
    try:
        return changeset.source(path)
    except Refusal as refusal:
        if os.path.lexists(place) or not place.is_relative_to(changeset.project):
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


def _split_glob(changeset: Changeset, pattern: str) -> tuple[Path, str | None]:
    """The deepest folder that the pattern names outright, so that only it is walked, and the rest."""
    parts = pattern.split("/")
    for count in range(len(parts), 0, -1):
        folder = changeset.locate("/".join(parts[:count]) or ".")
        if _is_folder(changeset, folder):
            inside = folder.relative_to(
                changeset.project if folder.is_relative_to(changeset.project) else "/"
            ).parts
            if ".git" in inside:
                raise Refusal(f"{pattern} is in .git, which cannot be listed.")
            rest = "/".join(parts[count:])
            escaped = ["".join(f"\\{c}" if c in "[]*?\\" else c for c in part) for part in inside]
            return folder, "/".join(["", *escaped, rest]) if rest else None
    return changeset.project, pattern


class _Unfinished(Exception):
    """A note on why a scan ended early."""


def _page(results: Generator[str, None, None], noun: str, offset: int, most: int) -> str:
    offset = max(offset, 0)
    rows: list[str] = []
    size = seen = 0
    try:
        with contextlib.closing(results):
            for seen, result in enumerate(results, 1):
                if seen <= offset:
                    continue
                size += len(result.encode()) + 1
                if len(rows) == most or size > PAGE_BYTES - 500:
                    return "\n".join([*rows, f"[More {noun} follow. Next page: offset={seen - 1}]"])
                rows.append(result)
    except _Unfinished as note:
        rows.append(f"[{note}]")
    if rows:
        return "\n".join(rows)
    return f"No more {noun}: there are {seen} in all." if seen else f"No {noun} (ignored files are skipped)."


def _scan(
    changeset: Changeset, start: Path, glob: str | None, pattern: str | None, stop: threading.Event | None
) -> Generator[str, None, None]:
    if max(len(pattern or ""), len(glob or "")) > PATTERN_LIMIT:
        raise Refusal(f"That pattern is over {PATTERN_LIMIT} characters. Use a shorter one.")
    project, rg = str(changeset.project), shutil.which("rg")
    request = ScanRequest(
        project,
        str(start),
        _pending(changeset),
        glob,
        pattern,
        rg and os.path.abspath(rg),
        language(),
    )
    command = child_command("zhiling_tui.changes.operations.scan", "-S", seconds=TIME_LIMIT)
    lines = child_lines(command, json.dumps(asdict(request)).encode(), TIME_LIMIT, stop)
    try:
        with contextlib.closing(lines):
            for kind, text in map(json.loads, lines):
                if kind == "refusal":
                    raise Refusal(text)
                yield text
    except TimeoutError:
        raise _Unfinished(
            f"Incomplete: hit the time limit of {TIME_LIMIT:g} s. Name a folder or simplify the pattern."
        ) from None
    except InterruptedError:
        raise _Unfinished("Incomplete: interrupted.") from None
    except subprocess.CalledProcessError as error:
        raise _Unfinished(f"Incomplete: the scan failed with status {error.returncode}.") from None
