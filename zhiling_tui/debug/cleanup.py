"""Removing hooks by code. The session's own are worked out from what it wrote, so no list can go stale."""

import contextlib
import difflib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from zhiling_tui.base.encoding import Decoded, decode
from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.blobs import Version, text_of
from zhiling_tui.changes.browse import project_files
from zhiling_tui.changes.lines import compare, split_lines
from zhiling_tui.changes.records import Step
from zhiling_tui.changes.store import Changeset
from zhiling_tui.debug.added import addition, has_marker
from zhiling_tui.debug.hooks import Hook, find_hooks, hook_lines, outside_strings, without

LARGEST_SOURCE = 8 * 2**20
_ALIKE = 0.8  # a hook that the user or a formatter has touched is still the same hook


@dataclass
class _Own:
    """The hooks that the session added to one file, each as its stripped lines."""

    hooks: list[list[str]] = field(default_factory=list)
    covered: dict[str, str] = field(default_factory=dict)  # a hook's line, and the real one under it

    def among(self, lines: list[str], hooks: list[Hook], foreign: Counter[str]) -> list[Hook]:
        ours, found, foreign = ["\n".join(hook) for hook in self.hooks], [], foreign.copy()
        for hook in hooks:
            text = _text(lines, hook)
            if foreign[text]:
                foreign[text] -= 1
            elif (
                text in ours
                or not hook.closed
                or text[:1] in ")]}"
                or difflib.get_close_matches(text, ours, 1, _ALIKE)
            ):
                found.append(hook if hook.closed else self._extent(lines, hook))
        return found

    def _extent(self, lines: list[str], edge: Hook) -> Hook:
        """Half a block reaches as far as the lines that the session wrote into a block."""
        step = -1 if " END" in lines[edge.start] else 1
        reach = 1
        for block in self.hooks:
            for count, known in enumerate(block[::step], 1):
                number = edge.start + step * (count - 1)
                if not 0 <= number < len(lines) or lines[number].strip() != known:
                    break
                reach = max(reach, count)
        return (
            Hook(edge.start, edge.start + reach, False)
            if step > 0
            else Hook(edge.end - reach, edge.end, False)
        )


@dataclass
class Cleaned:
    hooks: int = 0
    paths: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)  # `path:line` of blocks whose end is unknown
    fix: str = ""  # what the session changed besides, as a diff


def _text(lines: list[str], hook: Hook) -> str:
    return "\n".join(line.strip() for line in lines[hook.start : hook.end])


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
    def __init__(self, changeset: Changeset) -> None:
        self._changeset = changeset
        self._entries: dict[str, list[Step]] = {}
        self._added: dict[Step, _Own] = {}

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

    def clean(self, everywhere: bool = False) -> Cleaned:
        """Stage the removal of the session's hooks, or with `everywhere` of all in the project."""
        changeset, cleaned = self._changeset, Cleaned()
        others = list(project_files(changeset)) if everywhere else []
        with changeset.transaction():
            by_path = self._by_path()
            for path in dict.fromkeys([*by_path, *others]):
                own, foreign = by_path.get(path, (_Own(), Counter()))
                decoded, hooks = self._find(path, self._both(path)[1], own, foreign, everywhere)
                if decoded and hooks:
                    self._remove(path, decoded, hooks, own, cleaned)
            cleaned.fix = "".join(self._fix())
        return cleaned

    def _remove(self, path: str, decoded: Decoded, hooks: list[Hook], own: _Own, cleaned: Cleaned) -> None:
        lines, gone = split_lines(decoded.text), hook_lines(hooks)
        restored = {
            number: own.covered[key] for number in gone if (key := lines[number].strip()) in own.covered
        }
        text = without(path, lines, gone, restored)
        if text.strip() or path not in self._originals() or self._originals()[path]:
            self._changeset.write(path, decoded.encode(text))
        else:
            self._changeset.delete(path)  # it was made for hooks alone
        cleaned.hooks += len(hooks)
        cleaned.paths.append(path)
        cleaned.doubtful += [
            f"{path}:{hook.start + 1}" for hook in hooks if not hook.closed and hook.end == hook.start + 1
        ]

    def _both(self, path: str) -> tuple[Path | None, Path | None]:
        """The file on disk, and in the pending view."""
        file = self._changeset.project / path
        if change := self._changeset.get(path):
            proposed = change.proposed
            return file, self._changeset.blob_path(proposed) if proposed and not proposed.link else None
        return file, file

    def _find(
        self, path: str, file: Path | None, own: _Own, foreign: Counter[str], everywhere: bool = False
    ) -> tuple[Decoded | None, list[Hook]]:
        if not (decoded := _marked_text(file) if file else None):
            return None, []
        hooks = find_hooks(path, lines := split_lines(decoded.text))
        found = own.among(lines, hooks, foreign) if own.hooks else []
        if everywhere:
            taken = hook_lines(found)
            found += [hook for hook in outside_strings(path, lines, hooks) if hook.start not in taken]
        return decoded, found

    def _steps(self) -> list[Step]:
        """All that the session wrote or proposes, oldest first."""
        changeset = self._changeset
        for stored in changeset.undoable:
            if stored.blob not in self._entries:
                self._entries[stored.blob] = changeset.entry(stored).steps
        pending = [
            Step(change.path, change.base, change.proposed, change.moved_from)
            for change in changeset.changes()
        ]
        steps = []
        for group in [*(self._entries[stored.blob] for stored in changeset.undoable), pending]:
            before = {step.path: step.before for step in group}
            steps += [Step(s.path, before.get(s.moved_from or s.path), s.after, s.moved_from) for s in group]
        return steps

    def _originals(self) -> dict[str, Version | None]:
        return {step.path: step.before for step in reversed(self._steps())}

    def _by_path(self) -> dict[str, tuple[_Own, Counter[str]]]:
        """For each file: the session's hooks, and those that were there before it came."""
        by_path: dict[str, _Own] = defaultdict(_Own)
        first: dict[str, Version | None] = {}
        for step in self._steps():
            if step not in self._added:
                self._added[step] = self._added_by(step)
            if step.moved_from in by_path:
                by_path[step.path] = by_path[step.moved_from]
            if (added := self._added[step]).hooks:
                first.setdefault(step.path, step.before)
                by_path[step.path].hooks += added.hooks
                by_path[step.path].covered |= added.covered
        found = {}
        for path, own in by_path.items():
            lines = self._lines(first.get(path))
            found[path] = own, Counter(_text(lines, hook) for hook in find_hooks(path, lines))
        return found

    def _added_by(self, step: Step) -> _Own:
        after = step.after
        if not after or after.link or not _marked_text(self._changeset.blob_path(after)):
            return _Own()
        lines = self._lines(after)
        found = addition(step.path, self._lines(step.before), lines)
        own = _Own(covered={lines[number].strip(): line for number, line in found.covered.items()})
        for hook in outside_strings(step.path, lines, found.hooks):
            end = hook.end
            while not hook.closed and end in found.written and " END" not in lines[hook.start]:
                end += 1
            own.hooks.append([line.strip() for line in lines[hook.start : end]])
        return own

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
            yield f"{path}\n" * bool(blocks)
            for block in blocks:
                yield from (f"- {line.rstrip()}\n" for line in old[block.old_start : block.old_end])
                yield from (f"+ {line.rstrip()}\n" for line in now[block.new_start : block.new_end])
