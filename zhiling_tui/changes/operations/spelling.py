"""Finding a file whose name a model cannot type: many put spaces around the digits in `实验3记录.md`."""

import contextlib
import os
import unicodedata
from pathlib import Path

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.store import Changeset

_PLAIN_PUNCTUATION = str.maketrans("‘’“”‐–—−。", "''\"\"----.")


def respelled(changeset: Changeset, path: str) -> str | None:
    """If `path` names nothing, the project's only path that differs just in spacing or character forms."""
    with contextlib.suppress(Refusal):
        place = changeset.locate(path)
        if _exists(changeset, place) or not place.is_relative_to(changeset.project):
            return None
        fitting = [changeset.project]
        for part in map(_bare, place.relative_to(changeset.project).parts):
            fitting = [
                folder / name
                for folder in fitting
                for name in _names(changeset, folder)
                if _bare(name) == part
            ]
        fitting = [each for each in fitting if _exists(changeset, each)]
        if len(fitting) == 1:
            return str(fitting[0].relative_to(changeset.project))
    return None


def _bare(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name).translate(_PLAIN_PUNCTUATION)
    return "".join(c for c in plain if not c.isspace() and unicodedata.category(c) != "Cf")


def _names(changeset: Changeset, folder: Path) -> set[str]:
    """On disk or pending."""
    prefix = os.path.join(folder, "")
    pending = (os.path.join(changeset.project, change.path) for change in changeset.all_changes())
    names = {path[len(prefix) :].partition("/")[0] for path in pending if path.startswith(prefix)}
    with contextlib.suppress(OSError):
        if changeset.locate(str(folder)).is_relative_to(changeset.project):
            names.update(os.listdir(folder))
    return names


def _exists(changeset: Changeset, place: Path) -> bool:
    if change := changeset.get(os.path.relpath(place, changeset.project)):
        return change.proposed is not None
    with contextlib.suppress(Refusal):
        return os.path.lexists(place) or bool(changeset.source(str(place)))
    return False
