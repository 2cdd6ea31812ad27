"""Writing down what a session's commands ran on, and what the agent edited between them."""

import asyncio
import contextlib
import hashlib
import os
from pathlib import Path

from zhiling_tui.base.text import storable
from zhiling_tui.changes.applying.preview import Versions, proposed_versions
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Version
from zhiling_tui.changes.store.overlay_format import real_status
from zhiling_tui.changes.store.paths import implied_folders
from zhiling_tui.changes.store.records import dump
from zhiling_tui.checks.snapshot import Scanner, Snapshot
from zhiling_tui.checks.views import ViewStore
from zhiling_tui.sessions import events as ev
from zhiling_tui.sessions.log import SessionLog


class Recorder:
    """Puts the commands and edits of a session and its sub-sessions into the main log, in their order."""

    def __init__(self, changes: Changeset, log: SessionLog) -> None:
        self.changes, self.log = changes, log
        self.scanner, self.store = Scanner(changes.project), ViewStore(log.files)

    async def record_edits(self) -> None:
        if self.changes.staged and (edits := await asyncio.to_thread(self._take_edits)):
            self.log.record(ev.Edited(edits))

    def _take_edits(self) -> dict[str, tuple[str, str]]:
        with self.changes.lock:
            staged, self.changes.staged = self.changes.staged, {}
            unlisted = implied_folders(staged) | {c.path for c in self.changes.changes() if c.moved_to}
        return {
            storable(path): (_short_name(old), _short_name(new))
            for path, (old, new) in staged.items()
            if old != new and path not in unlisted
        }


class Observation:
    """The state that one check runs on, from just before its start to its end. Call it from a thread."""

    def __init__(self, recorder: Recorder) -> None:
        self.view = ""  # its name in the store, once the command has ended
        self.disturbed = False
        self._recorder, self._changes = recorder, recorder.changes
        self._disk = Snapshot({}, [""])
        self._found: Versions = {}
        self._proposed: Versions = {}
        self._edits = 0

    def look_at_disk(self) -> None:
        self._disk = self._recorder.scanner.scan()

    def begin(self, instead: Versions | None) -> None:
        """Call it with the changeset's lock, as the view is laid out. `instead` replaces the proposals."""
        self._proposed = proposed_versions(self._changes)
        self._found = self._proposed if instead is None else instead
        self._edits = self._changes.edits

    def end(self) -> None:
        """Call it before the command's own writes are taken in."""
        self.disturbed = self._edits != self._changes.edits
        with contextlib.suppress(OSError):  # with no record, the check is never current
            changed = self._disk.changed_in(self._recorder.scanner.scan(), even_if_restored=True)
            self.disturbed |= bool(changed - self._found.keys())
            self.view = self._recorder.store.save(self._found, self._proposed, self._disk)

    def rewritten(self, upper: Path) -> list[str]:
        """The view's files that the command has written to or removed, given its upper layer."""
        tops = set(os.listdir(upper))
        files = {
            *self._disk.files,
            *(path for path, found in self._found.items() if found and not found.folder),
        }
        return sorted(path for path in files if path.partition("/")[0] in tops and real_status(upper, path))


def _short_name(version: Version | None) -> str:
    return hashlib.sha256(dump(version)).hexdigest()[:10] if version else ""
