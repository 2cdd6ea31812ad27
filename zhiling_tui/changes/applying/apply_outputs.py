"""Applying rows of build output, which the user has to name."""

import contextlib
import os

from zhiling_tui.changes.applying.apply import apply
from zhiling_tui.changes.applying.undo import Outcome
from zhiling_tui.changes.layers import outputs
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import is_large
from zhiling_tui.sessions.results import Applied


def apply_rows(
    changeset: Changeset, rows: list[str], others: list[str], without_undo: bool = False
) -> Outcome[Applied]:
    """The files keep their times, or `make` would take an old build for a fresh one."""
    outputs.yield_to_disk(changeset)
    built = {path: status for row in rows for path, status in outputs.entries(changeset, row)}
    with changeset.by_user():
        paths = [path for row in rows for path in outputs.promote(changeset, row)]
    outcome = apply(changeset, others + paths, without_undo=without_undo)
    for path in paths:
        if (status := built.get(path)) and not is_large(status) and changeset.get(path) is None:
            with contextlib.suppress(OSError):
                os.utime(changeset.project / path, ns=(status.st_mtime_ns,) * 2, follow_symlinks=False)
    return outcome
