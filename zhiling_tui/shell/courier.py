"""Keeping a running command's view up to date with edits, discards and applies."""

import contextlib
import marshal
import os
import socket
import stat
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from zhiling_tui.base.whiteouts import is_whiteout
from zhiling_tui.changes.diffing.lines import compare, split_lines
from zhiling_tui.changes.layers.survey import Layers
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Content, Version, is_folder, text_of, version_of
from zhiling_tui.changes.store.overlay_format import real_status
from zhiling_tui.checks.snapshot import FileState, Scanner
from zhiling_tui.shell.process import Launch

_LOOK_AT_DISK_S, _REST_PER_WORK = 1.0, 50
_LARGEST_FROM_DISK = 2**20
_RECENT_VERSIONS = 8  # of each file, as bases for a merge


class Courier:
    """A thread that sends each later change of the view to one command's launcher, which writes it there.

    What it delivers lands in the command's upper layer, so `Layers.delivered` tells it from the command's own
    writing. A file that the command has changed itself is left alone, and merged when the command ends.
    """

    def __init__(self, changeset: Changeset, layers: Layers, idle: bool, follows_disk: bool) -> None:
        """With `follows_disk`, it also sends the user's edits to files that are not pending."""
        self.on_missed: Callable[[list[str]], object] = lambda paths: None  # called in the thread
        self._changeset, self._layers = changeset, layers
        self._ours, self._theirs = socket.socketpair()
        self._shown: dict[str, list[Version | None]] = {}  # all that the command may have read at a path
        self._kept: dict[str, Version | None] = {}  # by blob, so that the store does not collect them
        self._missed: dict[str, Version | None] = {}
        self._scanner = Scanner(changeset.project) if follows_disk else None
        self._scanned: dict[str, FileState] = {}
        self._wake, self._stopping = threading.Event(), idle
        self._thread = threading.Thread(target=self._run, name="courier", daemon=True)

    def start(self, launch: Launch) -> Launch:
        """Call it with the changeset's lock. Returns the launch with the launcher's end added."""
        self._changeset.watchers.append(self._kept)
        self._changeset.listeners.append(self._wake)
        self._thread.start()
        inbox = self._theirs.fileno()
        return replace(launch, view=launch.view | {"inbox": inbox}, descriptors=[*launch.descriptors, inbox])

    def stop(self) -> None:
        """Once the command has ended. Call it without the lock, and then `finish` with it."""
        self._stopping = True
        self._wake.set()
        self._ours.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._ours.close()
        self._theirs.close()

    def finish(self) -> None:
        """A command may have read a file before an edit and written it after, which must not undo the edit.

        So its writing is merged from the version that is most like it, and from the oldest of equals.
        """
        changeset, layers = self._changeset, self._layers
        changeset.listeners.remove(self._wake)
        changeset.watchers = [each for each in changeset.watchers if each is not self._kept]
        for path, shown in self._shown.items():
            with contextlib.suppress(OSError):
                if self._was_written(path) and (written := self._in_upper(path)):
                    distances = [_distance(changeset.blobs.get(version), written) for version in shown]
                    layers.seen[path] = shown[distances.index(min(distances))]
                    layers.delivered.pop(path, None)

    def _run(self) -> None:
        rest = _LOOK_AT_DISK_S
        while True:
            was_woken = self._wake.wait(rest)  # an edit on disk wakes nobody
            self._wake.clear()
            if self._stopping:
                return
            began = time.monotonic()
            outdated = self._outdated()
            if not was_woken:
                with contextlib.suppress(OSError):
                    self._follow_disk()
                rest = max(_LOOK_AT_DISK_S, (time.monotonic() - began) * _REST_PER_WORK)
            gone = sorted((path for path, version in outdated.items() if version is None), reverse=True)
            for path in gone + sorted(outdated.keys() - gone):
                with contextlib.suppress(OSError):
                    self._deliver(path, outdated[path])
            if self._wake.is_set():  # some were overtaken by newer edits, so the next round tells
                continue
            missed = {path: now for path, now in outdated.items() if self._layers.seen[path] != now}
            self._missed |= missed
            files = [path for path, now in missed.items() if not is_folder(now or self._layers.seen[path])]
            if files and not self._stopping:
                self.on_missed(sorted(files))

    def _outdated(self) -> dict[str, Version | None]:
        """What the view has now, wherever the command has something else."""
        changeset, seen, outdated = self._changeset, self._layers.seen, {}
        with changeset.lock:
            disk = changeset.disk()
            for each in changeset.all_changes():
                seen.setdefault(each.path, each.base)
            for path, had in seen.items():
                try:
                    now = change.proposed if (change := changeset.get(path)) else disk.version(path)
                except OSError:
                    continue
                if path in self._missed and self._missed[path] == now:
                    continue
                self._missed.pop(path, None)
                if now != had and not (is_folder(now) and is_folder(had)):
                    outdated[path] = now
        return outdated

    def _deliver(self, path: str, version: Version | None) -> None:
        changeset, layers = self._changeset, self._layers
        had = layers.seen[path]
        if self._stopping or (version and version.large) or self._was_written(path):
            return
        with changeset.lock:
            if changeset.current(path) != version:  # which also stores a file that is only on disk
                self._wake.set()
                return
            data = b"" if is_folder(version) else changeset.content(version)
            self._kept |= {f"/{each.blob}": each for each in (had, version) if each}
        if self._send(path, had, version, data):
            with changeset.lock:
                layers.seen[path] = version
            first, *later = self._shown.get(path, [had])
            self._shown[path] = [first, *later[-_RECENT_VERSIONS:], version]

    def _follow_disk(self) -> None:
        """These stay out of `Layers.seen`, so that a command that then writes one is held for review."""
        if self._scanner is None:
            return
        layers, before = self._layers, self._scanned
        self._scanned = now = self._scanner.scan().files
        for path in sorted(before.keys() | now.keys()):
            if path in layers.seen or self._stopping or before.get(path) == now.get(path):
                continue
            if state := now.get(path):
                _, size, _, changed_at = state.stamp
                if changed_at < layers.started or (
                    size > _LARGEST_FROM_DISK and path not in layers.delivered
                ):
                    continue
            with contextlib.suppress(OSError):
                if self._was_written(path):
                    continue
                if (content := self._changeset.disk().read(path)) is None:
                    self._send(path, None, None, b"")
                elif state and not content.version.large:
                    self._send(path, layers.delivered.get(path), content.version, content.read())

    def _send(self, path: str, had: Version | None, version: Version | None, data: bytes) -> bool:
        changeset, layers = self._changeset, self._layers
        # One that is only on disk may have gone from there, which is not the command's doing.
        roots = layers.pending, changeset.project
        should_exist = bool(had) and (
            path in layers.delivered or any(real_status(root, path) for root in roots)
        )
        self._ours.sendall(marshal.dumps((os.fsencode(path), should_exist, _mode(version), data)))
        if arrived := self._ours.recv(1) == b"\0":
            layers.delivered[path] = version
        elif (left := self._in_upper(path)) and not left.version.folder:
            layers.delivered[path] = left.version  # half written, but not by the command
        return arrived

    def _in_upper(self, path: str) -> Content | None:
        status = real_status(self._layers.upper, path)
        return Content.at(self._layers.upper / path) if status and not is_whiteout(status) else None

    def _was_written(self, path: str) -> bool:
        """Whether the command itself has changed the file."""
        found, layers = version_of(self._in_upper(path)), self._layers
        return bool(
            found and not found.folder and found not in (layers.seen.get(path), layers.delivered.get(path))
        )


def _mode(version: Version | None) -> int:
    if version is None:
        return 0
    return version.mode | (stat.S_IFDIR if version.folder else stat.S_IFLNK if version.link else stat.S_IFREG)


def _distance(old: Content | None, new: Content) -> int:
    """How many lines differ. Files that are not text are either the same or not."""
    before, after = text_of(old), text_of(new)
    if before is None or after is None:
        return int(version_of(old) != new.version)
    blocks = compare(split_lines(before.text), split_lines(after.text))
    return sum(block.old_end - block.old_start + block.new_end - block.new_start for block in blocks)
