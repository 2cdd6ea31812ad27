"""The documents of a folder in the pending view. Ignored ones count, since papers are seldom committed."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations.browse import is_folder_in_view, pending_files
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.wording import named
from zhiling_tui.research.office.convert import is_office_file
from zhiling_tui.research.pdf.cache import cache_file
from zhiling_tui.settings.closed_paths import closing_rule

MOST_DOCUMENTS, MOST_ENTRIES = 5000, 200_000
NOTES = (".md", ".markdown", ".txt", ".rst", ".tex", ".org", ".bib")
_NOT_READ = (".doc", ".ppt", ".caj", ".epub", ".djvu", ".odt", ".wps")
_NO_PAPERS = ("node_modules", "site-packages", "__pycache__")


@dataclass(frozen=True)
class Document:
    """One file of a library."""

    name: str  # relative to the project, if it is inside
    place: Path
    source: Path  # where its bytes are
    stamp: tuple[int, ...]  # differs once it has changed, or its cached text has

    def stamp_now(self) -> tuple[int, ...]:
        """Converting it writes its cache. Its own part stays as it was before it was read."""
        return (*self.stamp[:3], *_cache_stamp(self.place))


@dataclass
class Listing:
    """A folder's documents, and notes for the model on what was left out."""

    files: list[Document] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def library_files(changes: Changeset, path: str) -> Listing:
    start, project = changes.locate(path), os.path.join(changes.project, "")
    sources = {str(start): str(changes.source(path))} if not is_folder_in_view(changes, start) else {}
    left_out: list[str] = []
    if not sources:
        sources = {file: file for file in _on_disk(str(start), left_out)}
        for file, held in pending_files(changes).items():
            inner = Path(file).relative_to(start).parts if file.startswith(os.path.join(start, "")) else ["."]
            sources[file] = held or "" if not any(map(_is_skipped, inner)) else ""
    found, denied = Listing(), []
    for file, source in sorted(sources.items()):
        name = file.removeprefix(project)
        if source and closing_rule(changes.closed, os.path.realpath(file)):
            denied.append(name)
        elif source and name.lower().endswith(_NOT_READ):
            left_out.append(name)
        elif source and (name.lower().endswith((".pdf", *NOTES)) or is_office_file(name)):
            place = changes.locate(file) if os.path.islink(source) else Path(file)
            if not (place.is_relative_to(start) or place.is_relative_to(changes.project)):
                left_out.append(name)  # a link must not lead round the question about outside files
            elif stamp := _stamp(source):
                found.files.append(Document(name, place, Path(source), (*stamp, *_cache_stamp(place))))
    if len(found.files) > MOST_DOCUMENTS:
        raise Refusal(f"{path} holds over {MOST_DOCUMENTS:,} documents. Name a folder in it.")
    if denied:
        found.notes.append(f"Not read, since the user's rules deny it: {named(denied, 10)}.")
    if left_out:
        names = named([each.removeprefix(project) for each in left_out], 10)
        found.notes.append(
            f"Not read (unreadable, other formats, or links, which count only when given as `path`): {names}."
        )
    return found


def _is_skipped(name: str) -> bool:
    return name.startswith((".", "~$")) or name in _NO_PAPERS


def _on_disk(start: str, left_out: list[str]) -> list[str]:
    found: list[str] = []
    unreadable: list[OSError] = []
    for folder, folders, files in os.walk(start, onerror=unreadable.append):
        folders[:] = [name for name in folders if not _is_skipped(name)]
        left_out += [path for name in folders if os.path.islink(path := os.path.join(folder, name))]
        found += [os.path.join(folder, name) for name in files if not _is_skipped(name)]
        if len(found) > MOST_ENTRIES:
            raise Refusal(f"That folder holds over {MOST_ENTRIES:,} files. Name the one with the papers.")
    left_out += [error.filename for error in unreadable if isinstance(error, PermissionError)]
    return found


def _cache_stamp(place: Path) -> tuple[int, ...]:
    return _stamp(str(cache_file(place, high=True))) if place.suffix.lower() == ".pdf" else ()


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return (status.st_ino, status.st_size, status.st_ctime_ns) if stat.S_ISREG(status.st_mode) else ()
