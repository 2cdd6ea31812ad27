"""Reading OpenAI's patch format, and finding the lines that its hunks stand for."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations.nearest import describe_miss
from zhiling_tui.changes.operations.splice import LOOSENINGS, plain, replace_lines

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: *(\S.*)")
_LINE_NUMBERS = re.compile(r"-\d+(,\d+)? \+\d+(,\d+)? @@")


@dataclass
class Hunk:
    """Lines to replace, with their context on both sides."""

    anchors: list[str] = field(default_factory=list)  # lines above it, outermost first
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)
    at_end: bool = False
    numbered: bool = False  # it came with line numbers, which models get wrong too often to follow

    @property
    def texts(self) -> tuple[str, str]:
        return "".join(f"{line}\n" for line in self.old), "".join(f"{line}\n" for line in self.new)


@dataclass
class FilePatch:
    """What a patch does to one file."""

    action: str  # Add, Update or Delete
    path: str
    move_to: str = ""
    hunks: list[Hunk] = field(default_factory=list)

    @property
    def content(self) -> str:
        return "".join(hunk.texts[1] for hunk in self.hunks)


def parse_patch(patch: str) -> list[FilePatch]:
    lines = patch.replace("\r\n", "\n").strip().split("\n")
    if re.match(r"```|(apply_patch )?<<", lines[0]):
        lines = lines[1:-1]
    if len(lines) < 2 or lines[0].strip() != _BEGIN or lines[-1].strip() != _END:
        raise Refusal(f"A patch starts with the line `{_BEGIN}` and ends with `{_END}`.")
    sections: list[tuple[FilePatch, list[str]]] = []
    for line in lines[1:-1]:
        if header := _HEADER.fullmatch(line.rstrip()):
            sections.append((FilePatch(header[1], header[2]), []))
        elif line.rstrip() in (_BEGIN, _END):  # several patches in a row
            continue
        elif sections:
            sections[-1][1].append(line)
        elif line.strip():
            break
    if not sections:
        raise Refusal("Start each file with `*** Add File: `, `*** Update File: ` or `*** Delete File: `.")
    return [_with_body(file, body) for file, body in sections]


def _with_body(file: FilePatch, body: list[str]) -> FilePatch:
    while body and not body[-1]:
        body.pop()
    if file.action == "Update" and body and body[0].startswith("*** Move to:"):
        file.move_to = body.pop(0).partition(":")[2].strip()
    signs = {"Add": ("+",), "Update": (" ", "-", "+"), "Delete": ("-",)}[file.action]
    hunks = [Hunk()]
    for line in body:
        if line.startswith("@@") and file.action == "Update":
            if hunks[-1].old or hunks[-1].new:
                hunks.append(Hunk())
            anchor, hunks[-1].numbered = _anchor(line)
            hunks[-1].anchors += [anchor] if anchor else []
        elif line.rstrip() == "*** End of File":
            hunks[-1].at_end = True
        elif not line or line.startswith(signs):  # an empty line has lost its sign
            if not line.startswith("+"):
                hunks[-1].old.append(line[1:])
            if not line.startswith("-"):
                hunks[-1].new.append(line[1:])
        elif line != r"\ No newline at end of file":
            wanted = " or ".join(map(repr, signs))
            raise Refusal(f"Each line under {file.path} must start with {wanted}, unlike `{line[:120]}`.")
    file.hunks = [hunk for hunk in hunks if hunk.old or hunk.new]
    if file.action == "Update" and not file.move_to and all(hunk.old == hunk.new for hunk in file.hunks):
        raise Refusal(f"The patch has no `-` or `+` line that changes {file.path}.")
    return file


def _anchor(line: str) -> tuple[str, bool]:
    text, numbered = _LINE_NUMBERS.subn("", line[2:], count=1)
    return text.removesuffix("@@").strip(), bool(numbered)


def patched(path: str, text: str, hunks: list[Hunk]) -> str:
    seen = plain(text)
    lines = seen.removesuffix("\n").split("\n") if seen else []
    placed: list[tuple[int, list[str], list[str]]] = []
    done = 0
    for hunk in hunks:
        found = _places(path, lines, hunk, done) or _places(path, lines, hunk, 0)
        if not found:
            where = "The hunk's lines must follow its `@@` line. " if hunk.anchors else ""
            where = "The hunk's lines must end the file. " if hunk.at_end else where
            raise Refusal(where + describe_miss(path, seen, *hunk.texts))
        if len(found) > 1:
            raise Refusal(
                f"A hunk fits {path} at lines {', '.join(str(at + 1) for at in found[:10])}. "
                "Give more context, or name its function or class after `@@`."
            )
        first, done = found[0], found[0] + len(hunk.old)
        if any(first < at + len(old) and at < done for at, old, _ in placed):
            raise Refusal(f"Two hunks overlap at line {first + 1} of {path}. Join them into one.")
        placed.append((first, hunk.old, hunk.new))
    return replace_lines(text, sorted(placed, key=lambda each: (each[0], len(each[1]))))


def _places(path: str, lines: list[str], hunk: Hunk, start: int) -> list[int]:
    """Every line from `start` on at which the hunk may be meant to begin."""
    starts = [start]
    for depth, anchor in enumerate(hunk.anchors):
        below = range(starts[0] if depth else 0, len(lines))  # hunks in one function each name it
        named = [at for at in below if lines[at].strip() == anchor]
        named = named or [at for at in below if anchor in lines[at]]
        if not named:
            raise Refusal(f"{path} has no line `{anchor[:120]}` where the patch's `@@` expects it.")
        starts = _first_after(starts, named) if depth else named
    if not hunk.old:
        if hunk.numbered and lines:
            raise Refusal(f"Give the lines of {path} around the new ones: line numbers are not used.")
        return [at + 1 for at in starts] if hunk.anchors and not hunk.at_end else [len(lines)]
    for loosen in (str, *LOOSENINGS) if any(map(str.strip, hunk.old)) else (str,):
        keys, wanted = list(map(loosen, lines)), list(map(loosen, hunk.old))
        last = len(lines) - len(wanted)
        found = [
            at
            for at in range(max(start, last if hunk.at_end else 0), last + 1)
            if keys[at] == wanted[0] and keys[at : at + len(wanted)] == wanted
        ]
        if found := _first_after(starts, found) if hunk.anchors else found:
            return found
    return []


def _first_after(starts: list[int], found: list[int]) -> list[int]:
    return sorted({found[at] for start in starts if (at := bisect_left(found, start)) < len(found)})
