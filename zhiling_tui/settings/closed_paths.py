"""The paths that `Read(…)` and `Edit(…)` rules name."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_WILDCARD = re.compile(r"[*?\[\\]")
_FOLDER_VARIABLE = re.compile(r"^\$\{?(?:HOME|PWD|CLAUDE_PROJECT_DIR)\}?/")
_VARIABLE = re.compile(r"(?<!\\)\$\{?[A-Z][A-Z0-9_]+\}?")
_CONVERTED_PDF = re.compile(r"/\.md-cache/([^/]+)\.(?:std|high)\.md$")


@dataclass(frozen=True)
class PathPattern:
    """A gitignore pattern, and the real folder that it starts from."""

    root: str
    glob: str

    @classmethod
    def parse(cls, pattern: str, project: Path, anchor: Path, any_depth: bool) -> "PathPattern":
        """`/x` starts at `anchor`. With `any_depth`, `dir/**` is found anywhere, like a bare name."""
        pattern = _FOLDER_VARIABLE.sub(lambda found: "~/" if "HOME" in found[0] else "./", pattern)
        if variable := _VARIABLE.search(pattern):
            name = variable[0]
            raise ValueError(tr(f"write the path in place of {name}", f"请把 {name} 写成实际路径"))
        for prefix, root in (("//", "/"), ("~/", Path.home()), ("/", anchor), ("./", project), ("../", "")):
            if pattern.startswith(prefix):
                parts = (pattern.removeprefix(prefix) if root else pattern).split("/")
                # The folders that it spells out may be links, as the home is on many clusters.
                plain = next((at for at, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
                plain = min(plain, len(list(filter(None, parts))) - 1)
                folder = os.path.realpath(Path(root or project).joinpath(*parts[: max(plain, 0)]))
                return cls(folder, "/" + ("/".join(parts[max(plain, 0) :]) or "**"))
        is_one_folder = any_depth and re.fullmatch(r"[^/]+/\*\*", pattern)
        return cls(os.path.realpath(project), f"**/{pattern}" if is_one_folder else pattern)

    @cached_property
    def _spec(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec  # a start with no such rules need not load it

        return GitIgnoreSpec.from_lines([f"\\{self.glob}" if self.glob[0] in "#!" else self.glob])

    @property
    def is_shallow(self) -> bool:
        """Whatever it covers is an entry of `root`, or lies in one that it covers too."""
        return bool(re.fullmatch(r"/(?!\*\*)[^/]+/?|/\*\*", self.glob))

    def covers(self, path: str) -> bool:
        """`path` is absolute. That of a folder ends in a slash."""
        inner = path.removeprefix(os.path.join(self.root, ""))
        return inner != path and self._spec.match_file(inner or "\0")  # the root, if all in it is


@dataclass(frozen=True)
class ClosedPath:
    """One `deny` rule on paths."""

    pattern: PathPattern
    to_reading: bool  # else only to editing
    rule: str  # as written, with its place


def closing_rule(closed: Sequence[ClosedPath], path: str, *, editing: bool = False) -> ClosedPath | None:
    """The rule that closes this absolute path. A PDF's converted text is closed with it."""
    names = {path, _CONVERTED_PDF.sub(r"/\1", path)}
    rules = (each for each in closed if each.to_reading or editing)
    return next((each for each in rules if any(map(each.pattern.covers, names))), None)


class Denied(Refusal):
    """One of the user's rules forbids a call."""

    def __init__(self, what: str, rule: str) -> None:
        super().__init__(f"{what} is denied by the user's rule {rule}. Do not try to get round that.")
        self.summary = tr(f"denied by {rule}", f"被规则禁止：{rule}")
