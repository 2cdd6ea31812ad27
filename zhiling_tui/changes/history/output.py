"""Running a git command that only reads, and a page of what it prints."""

import contextlib
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from zhiling_tui.base.child import child_lines
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import clip_line
from zhiling_tui.changes.git import repository_top
from zhiling_tui.changes.history.arguments import parse_arguments
from zhiling_tui.changes.history.stand_in import build_stand_in
from zhiling_tui.changes.operations.browse import LINE_WIDTH, PAGE_BYTES, PAGE_LINES, TIME_LIMIT
from zhiling_tui.changes.operations.line_reader import tidy
from zhiling_tui.changes.store import Changeset
from zhiling_tui.settings.closed_paths import closing_rule

_LONGEST_NAME = 80  # characters, of which any fit into a file's name


def read_history(
    changeset: Changeset, text: str, offset: int = 0, stop: threading.Event | None = None
) -> str:
    """`text` is a command line such as `log -3`; `offset` is the number of its output's lines to skip."""
    project, offset = changeset.project, min(max(offset, 0), 2**31)
    if not (top := repository_top(project)):
        raise Refusal("The project is not in a git repository.")
    command, *arguments = parse_arguments(text, top, project)
    for word in arguments:  # a path, or one in a commit, as in `HEAD:.env` and `-L1,9:.env`
        for path in (word, str(top / word.partition(":")[2]), word.rpartition(":")[2]):
            if max(map(len, path.split("/"))) <= _LONGEST_NAME:
                changeset.require_open(path)
    sees_files = command in ("diff", "status", "blame")
    if command in ("diff", "status"):  # to look into a submodule, git starts another git with its settings
        arguments.insert(0, "--ignore-submodules=dirty")
    with tempfile.TemporaryDirectory(prefix="zhiling-") as scratch:
        git, environment = build_stand_in(top, Path(scratch))
        options = {"cwd": project, "env": environment, "stderr": subprocess.STDOUT}
        lines = child_lines([*git, command, *arguments], b"", TIME_LIMIT, stop, **options)
        with contextlib.closing(lines):
            rows = _page(_without_closed(lines, changeset, top), offset) or [
                "No more output." if offset else "No output."
            ]
    return "\n".join([*rows, *(_blind_spots(changeset, top) if sees_files else ())])


def _without_closed(lines: Iterator[bytes], changeset: Changeset, top: Path) -> Iterator[bytes]:
    """Leave out the patches of files that the user's rules close."""
    is_closed = False
    for line in lines:
        if changeset.closed and line.lstrip(b"|*/\\ ").startswith(b"diff --"):
            text = os.fsdecode(line).strip().replace('"', "")
            names = re.split(" [ab]/", text)[1:] or text.split()[2:]
            places = (str(folder / name) for name in names for folder in (top, changeset.project))
            if is_closed := any(closing_rule(changeset.closed, place) for place in places):
                yield line
                yield b"[Left out: the user's rules deny this file.]\n"
        elif line.startswith(b"commit "):
            is_closed = False
        if not is_closed:
            yield line


def _page(lines: Iterator[bytes], offset: int) -> list[str]:
    rows: list[str] = []
    size = 0
    try:
        for line in islice(lines, offset, None):
            row = clip_line(tidy(line.decode(errors="surrogateescape")), LINE_WIDTH).replace("\0", "␀")
            size += len(row.encode()) + 1
            if len(rows) == PAGE_LINES or size > PAGE_BYTES - 500:
                return [*rows, f"[More follows. Next page: offset={offset + len(rows)}]"]
            rows.append(row)
    except TimeoutError:
        rows.append(f"[Incomplete: hit the time limit of {TIME_LIMIT:g} s. Name fewer commits or paths.]")
    except InterruptedError:
        rows.append("[Incomplete: interrupted.]")
    except subprocess.CalledProcessError as error:
        if error.returncode not in (1, 2):  # with which `--check` says that it found something
            raise Refusal("\n".join([*rows, f"[git ended with status {error.returncode}.]"])) from None
        rows.append(f"[git ended with status {error.returncode}.]")
    return rows


def _blind_spots(changeset: Changeset, top: Path) -> Iterator[str]:
    if changeset.changes():
        yield "[Git sees the files on disk, without the changes that are pending review.]"
    if (top / ".gitmodules").exists():
        yield "[Uncommitted changes inside submodules are not shown.]"
    attributes = top / ".gitattributes"
    if attributes.is_file() and b"filter=" in attributes.read_bytes():
        yield "[Filters such as Git LFS are not run, so their files may wrongly show as changed.]"
