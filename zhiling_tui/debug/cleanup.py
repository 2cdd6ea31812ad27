"""Removing hooks by code. The session's own are worked out from what it wrote, so no list can go stale."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from zhiling_tui.base.encoding import Decoded, decode
from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.diffing.lines import compare
from zhiling_tui.changes.operations.browse import project_files
from zhiling_tui.changes.store import Changeset
from zhiling_tui.changes.store.blobs import Version, text_of
from zhiling_tui.changes.store.records import Step
from zhiling_tui.debug.added import has_marker
from zhiling_tui.debug.hooks import (
    Hook,
    find_hooks,
    hook_lines,
    open_brackets,
    outside_strings,
    split_lines,
    unended,
    without,
)
from zhiling_tui.debug.own import WrittenHook, recognised, words, written_by

LARGEST_SOURCE = 8 * 2**20
_Found = list[tuple[Hook, WrittenHook]]
_ByPath = dict[str, tuple[list[WrittenHook], Counter[str]]]


@dataclass
class CleanupResult:
    """A report of removing debug hooks: those removed, those in doubt, and the fix that remains."""

    hooks: int = 0
    doubtful: list[str] = field(
        default_factory=list
    )  # `path:line` where a hook could not be told from real code
    fix: str = ""  # what the session changed besides, as a diff


def _untouched(lines: list[str], hook: Hook, written: WrittenHook) -> bool:
    return words(lines[hook.start : hook.end]) == words(written.lines)


def _marked_text(file: Path) -> Decoded | None:
    with contextlib.suppress(OSError):
        if file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGEST_SOURCE:
            return decode(data) if has_marker(data := file.read_bytes()) else None
    return None


def hooks_on_disk(changeset: Changeset) -> Iterator[tuple[str, int, str]]:
    """Path, line and text of every hook in the project, whoever added it."""
    for path in project_files(changeset):
        if decoded := _marked_text(changeset.project / path):
            lines = split_lines(decoded.text)
            for hook in outside_strings(path, lines, find_hooks(path, lines)):
                yield path, hook.start + 1, lines[hook.start].strip()


class SessionHooks:
    """Counts and removes the debug hooks that one session wrote."""

    def __init__(self, changeset: Changeset) -> None:
        self._changeset = changeset
        self._entries: dict[str, list[Step]] = {}
        self._added: dict[Step, list[WrittenHook]] = {}
        self._known: tuple[object, _ByPath] = None, {}

    def counts(self) -> tuple[int, int]:
        """The session's hooks that remain, on disk or pending, and how many of them are not on disk yet."""
        remaining = unapplied = 0
        with self._changeset.lock:
            for path, (own, foreign) in self._by_path().items():
                on_disk, pending = (len(self._find(path, file, own, foreign)[1]) for file in self._both(path))
                remaining, unapplied = (
                    remaining + max(on_disk, pending),
                    unapplied + max(0, pending - on_disk),
                )
        return remaining, unapplied

    def clean(self, everywhere: bool = False) -> CleanupResult:
        """Stage the removal of the session's hooks, or with `everywhere` of all in the project."""
        changeset, cleaned = self._changeset, CleanupResult()
        with changeset.transaction():
            by_path = self._by_path()
            # The user may have renamed a file, with its hooks.
            astray = [each for path, (own, _) in by_path.items() if self._vanished(path) for each in own]
            others = list(project_files(changeset)) if everywhere or astray else []
            for path in dict.fromkeys([*by_path, *others]):
                own, foreign = by_path.get(path, (astray, Counter()))
                decoded, found = self._find(path, self._both(path)[1], own, foreign, everywhere)
                if decoded and path not in by_path and not everywhere:
                    lines = split_lines(decoded.text)
                    found = [pair for pair in found if _untouched(lines, *pair)]
                if decoded and found:
                    self._remove(path, decoded, found, own, cleaned)
            cleaned.fix = "".join(self._fix())
        return cleaned

    def _vanished(self, path: str) -> bool:
        last = next((step.after for step in reversed(self._steps()) if step.path == path), None)
        return bool(last) and not self._changeset.get(path) and not (self._changeset.project / path).exists()

    def _remove(
        self, path: str, decoded: Decoded, found: _Found, own: list[WrittenHook], cleaned: CleanupResult
    ) -> None:
        lines, gone, restored = split_lines(decoded.text), set[int](), {}
        intact = [written for hook, written in found if _untouched(lines, hook, written)]
        at_risk = [written for written in own if written.real and written not in intact]
        for hook, written in found:
            # Real code that was edited inside a hook cannot be told from it, so both stay.
            stays = any(match.real for _, match in recognised(at_risk, lines, [hook], Counter()))
            stays &= not (written.real and written in intact)
            partial = hook.end == hook.start + 1 and not hook.closed
            if stays or partial or written.doubtful:
                cleaned.doubtful.append(f"{path}:{hook.start + 1}")
            if not stays:
                around = range(max(0, hook.start - written.above), min(len(lines), hook.end + written.below))
                gone |= hook_lines([hook]) | {number for number in around if not lines[number].strip()}
                restored[hook.start] = written.real
                cleaned.hooks += 1
        text = without(path, lines, gone, restored)
        if len(lines) - 1 in gone and found[-1][1].ended_file:
            text = unended(text)
        if sum(map(open_brackets, lines)) != sum(map(open_brackets, split_lines(text))) and any(
            not _untouched(lines, hook, written) and open_brackets(lines[hook.start])
            for hook, written in found
        ):
            cleaned.doubtful.append(path)
        if text.strip() or path not in self._originals() or self._originals()[path]:
            self._changeset.write(path, decoded.encode(text))
        else:
            self._changeset.delete(path)  # it was made for hooks alone

    def _both(self, path: str) -> tuple[Path | None, Path | None]:
        """The file on disk, and in the pending view."""
        file = self._changeset.project / path
        if change := self._changeset.get(path):
            proposed = change.proposed
            return file, self._changeset.blob_path(proposed) if proposed and not proposed.link else None
        return file, file

    def _find(
        self,
        path: str,
        file: Path | None,
        own: list[WrittenHook],
        foreign: Counter[str],
        everywhere: bool = False,
    ) -> tuple[Decoded | None, _Found]:
        if not (decoded := _marked_text(file) if file else None):
            return None, []
        hooks = find_hooks(path, lines := split_lines(decoded.text))
        found = list(recognised(own, lines, hooks, foreign))
        if everywhere:
            taken = hook_lines([hook for hook, _ in found])
            others = (hook for hook in outside_strings(path, lines, hooks) if hook.start not in taken)
            found += [(hook, WrittenHook()) for hook in others]
        return decoded, found

    def _steps(self) -> list[Step]:
        """All that the session wrote or proposes, oldest first."""
        changeset = self._changeset
        for stored in changeset.undoable:
            if stored.blob not in self._entries:
                self._entries[stored.blob] = changeset.entry(stored).steps
        pending = [
            Step(change.path, change.base, change.proposed, change.came_from)
            for change in changeset.changes()
        ]
        steps = []
        for group in [*(self._entries[stored.blob] for stored in changeset.undoable), pending]:
            before = {step.path: step.before for step in group}
            steps += [Step(s.path, before.get(s.moved_from or s.path), s.after, s.moved_from) for s in group]
        return steps

    def _originals(self) -> dict[str, Version | None]:
        return {step.path: step.before for step in reversed(self._steps())}

    def _by_path(self) -> _ByPath:
        """For each file: the session's hooks, and those that were there before it came."""
        written = self._changeset.changes(), list(self._changeset.undoable)
        if written != self._known[0]:
            self._known = written, self._work_out_by_path()
        return self._known[1]

    def _work_out_by_path(self) -> _ByPath:
        by_path: _ByPath = {}
        for step in self._steps():
            if step not in self._added:
                self._added[step] = self._added_by(step)
            if step.moved_from in by_path:
                by_path[step.path] = by_path[step.moved_from]
            if self._added[step]:
                if step.path not in by_path:
                    lines = self._lines(step.before)
                    theirs = (words(lines[hook.start : hook.end]) for hook in find_hooks(step.path, lines))
                    by_path[step.path] = [], Counter(theirs)
                by_path[step.path][0].extend(self._added[step])
        return by_path

    def _added_by(self, step: Step) -> list[WrittenHook]:
        after = step.after
        if not after or after.link or not _marked_text(self._changeset.blob_path(after)):
            return []
        return list(written_by(step.path, self._lines(step.before), self._lines(after)))

    def _lines(self, version: Version | None) -> list[str]:
        with contextlib.suppress(OSError):
            if (not version or version.size <= LARGEST_SOURCE) and (
                text := text_of(self._changeset.blobs.get(version))
            ):
                return split_lines(text.text)
        return []

    def _fix(self) -> Iterator[str]:
        for path, original in sorted(self._originals().items())[:50]:
            now = []
            with contextlib.suppress(Refusal, OSError):
                if (file := self._changeset.source(path)).stat().st_size <= LARGEST_SOURCE:
                    now = split_lines(text.text) if (text := decode(file.read_bytes())) else []
            old = self._lines(original)
            blocks = compare(old, now)
            if blocks:
                yield f"{path}\n"
            for block in blocks:
                yield from (f"- {line.rstrip()}\n" for line in old[block.old_start : block.old_end])
                yield from (f"+ {line.rstrip()}\n" for line in now[block.new_start : block.new_end])
