"""`@path` in a message: the file's first page or given lines, a picture, or a folder's listing go with it."""

import contextlib
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations.browse import is_folder_in_view, list_files
from zhiling_tui.changes.store import Changeset
from zhiling_tui.tools.read_tracker import ReadTracker, keep_if_picture

MOST_FILES = 20
_MOST_TRIED = 200  # pasted code has many an @ that names no file
_LONGEST_PATH = 300
_LINES_AROUND = 30
_AT = re.compile(r"(?<![A-Za-z0-9._])@(?=\S)")
_CLOSING_QUOTES = dict(zip("\"'`“‘「《<[(", "\"'`”’」》>])", strict=True))
# Where a name may end: at a space, at punctuation, or at Chinese, which needs no space before it.
_END = re.compile(r"[^A-Za-z0-9_./\\-]|\.(?![A-Za-z0-9])|$")
_LINES = re.compile(
    r"(?:[:：#]L?|[(（]L?(?=\d+[-–~～]\d+[)）])|\ ?第\ ?(?=[-–~～到至\d ]+行))"
    r"(\d{1,9})(?:[:C]\d+)?(?:(?:[-–—~～到至]|\.\.)L?(\d{1,9}))?"
)


class _Mention(NamedTuple):
    path: str
    first: int = 1
    limit: int | None = None


def attach_mentions(
    changes: Changeset, read_tracker: ReadTracker, media: Path, text: str
) -> tuple[list[str], list[str]]:
    """Read the files that `text` mentions. Returns their texts, and the media keys of the pictures."""
    mentions = list(dict.fromkeys(_mentions(changes, text)))
    attached, images = [], []
    for path, first, limit in mentions[:MOST_FILES]:
        try:
            changes.require_open(path)
            if is_folder_in_view(changes, changes.locate(path)):
                attached.append(f'<folder path="{path}">\n{list_files(changes, None, path=path)}\n</folder>')
            elif key := keep_if_picture(media, changes.source(path)):
                images.append(key)
            elif not path.lower().endswith(".pdf"):  # that may take long, so the model asks for it
                page = read_tracker.read(changes, path, first, limit)
                attached.append(f'<file path="{path}">\n{page.text}\n</file>')
        except (Refusal, OSError) as error:
            attached.append(f"[{path} was not attached. {error}]")
    if left := mentions[MOST_FILES:]:
        attached.append(f"[Not attached, being over {MOST_FILES}: {', '.join(each.path for each in left)}]")
    return attached, images


def _mentions(changes: Changeset, text: str) -> Iterator[_Mention]:
    taken = 0
    for at in islice(_AT.finditer(text), _MOST_TRIED):
        if at.start() < taken:  # part of the last name
            continue
        line = text[at.end() : at.end() + _LONGEST_PATH].partition("\n")[0]
        for path, end in _readings(line):
            if _is_in_project(changes, path):
                yield _with_lines(path, line[end:])
                taken = at.end() + end
                break


def _readings(line: str) -> Iterator[tuple[str, int]]:
    """Each path that `line` may start with, the longest first, and where in it that path ends."""
    ends = [match.start() for match in _END.finditer(line)][::-1]
    spellings = [(line[:end], end) for end in ends]
    if (closing := line.find(_CLOSING_QUOTES.get(line[0], "\n"), 1)) > 0:
        spellings.append((line[1:closing], closing + 1))
        spellings += [(line[1:end], end) for end in ends if end < closing and _LINES.match(line, end)]
    for written, end in spellings:
        if written.strip("./") and not written.endswith(" "):
            unescaped = re.sub(r"\\(\W)", r"\1", written)  # as a shell has it
            for path in dict.fromkeys((written, unescaped, written.replace("\\", "/"))):
                yield path.removeprefix("file://"), end


def _is_in_project(changes: Changeset, path: str) -> bool:
    with contextlib.suppress(Refusal, OSError):
        place = changes.locate(path)
        if place.is_relative_to(changes.project):
            if changes.closed and os.path.isfile(place):  # so that the model is told why it is not attached
                return True
            return is_folder_in_view(changes, place) or bool(changes.source(path))
    return False


def _with_lines(path: str, following: str) -> _Mention:
    if not (lines := _LINES.match(following)):
        return _Mention(path)
    if lines[2]:
        first, last = sorted((int(lines[1]), int(lines[2])))
    else:
        first, last = int(lines[1]) - _LINES_AROUND, int(lines[1]) + _LINES_AROUND
    first = max(first, 1)
    return _Mention(path, first, last - first + 1)
