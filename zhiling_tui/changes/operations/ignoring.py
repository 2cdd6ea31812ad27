"""Which paths a walk leaves out. In a repository git is asked; elsewhere `.gitignore` files are read.

Paths here are absolute, and those of folders end in a slash.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
from bisect import bisect_left
from pathlib import Path
from typing import Protocol

from zhiling_tui.changes.git import GIT, git_environment, repository_top, tracked_below
from zhiling_tui.changes.operations.ignore_rules import Pending, Rules, ignored, read_rules

_BATCH_BYTES = 4096  # less than a pipe holds, so we never wait to write while git waits for us to read


class Ignorer(Protocol):
    """Says what is ignored. It is asked about a folder before any of the folders in it."""

    def ignored_in(self, folder: str, children: list[str]) -> set[str]: ...

    def close(self) -> None: ...


def ignorer_for(project: str, start: str, pending: Pending) -> Ignorer:
    """For a walk from `start`. Asking for an ignored folder by name sets aside the rules from above it."""
    if top := repository_top(Path(start)):
        with contextlib.suppress(OSError), contextlib.ExitStack() as on_failure:  # no git, or it refuses
            git = _Git(os.path.join(top, ""), pending)
            on_failure.callback(git.close)
            if not git.enter(start):
                return _RuleFiles(start, start, pending)
            on_failure.pop_all()
            return git
    return _RuleFiles(project if start.startswith(project) else start, start, pending)


def changes_rules(pending: Pending) -> bool:
    return any(path.endswith("/.gitignore") for path in pending)


def _steps(top: str, start: str) -> list[tuple[str, str]]:
    """Each folder on the way from `top` down to `start`, with the next one."""
    steps, folder = [], top
    for name in start[len(top) :].split("/")[:-1]:
        steps.append((folder, folder := f"{folder}{name}/"))
    return steps


class _RuleFiles:
    """Follows the `.gitignore` files from `top` down."""

    def __init__(self, top: str, start: str, pending: Pending) -> None:
        self._pending = pending
        self._inherited: dict[str, Rules] = {top: read_rules(top, ".git/info/exclude", pending)}
        if any(self.ignored_in(folder, [child]) for folder, child in _steps(top, start)):
            self._inherited.clear()

    def ignored_in(self, folder: str, children: list[str]) -> set[str]:
        rules = read_rules(folder, ".gitignore", self._pending) + self._inherited.pop(folder, ())
        self._inherited |= {child: rules for child in children if child.endswith("/")}
        return {child for child in children if ignored(child, rules)}

    def close(self) -> None:
        pass


class _Git:
    """Asks one running `git check-ignore`, folder by folder, so a walk that stops early costs little.

    Git reads rules from the disk. While a `.gitignore` is pending, it is given a mirror for its work tree,
    which holds only the view's folders and `.gitignore` files.
    """

    def __init__(self, top: str, pending: Pending) -> None:
        self._top, self._pending = top, pending
        self._tracked: list[str] = []  # sorted, and each with a slash after it
        self._mirror = tempfile.TemporaryDirectory(prefix="zhiling-") if changes_rules(pending) else None
        self._process: subprocess.Popen[bytes] | None = None

    def enter(self, start: str) -> bool:
        """Start git, and say whether `start` is a folder that it looks into."""
        work_tree = self._mirror.name if self._mirror else self._top
        places = [f"--git-dir={self._top}.git", f"--work-tree={work_tree}"] if self._mirror else []
        # With the index, git would go through all of it for each path.
        self._process = subprocess.Popen(
            [*GIT, *places, "check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching"],
            cwd=work_tree,
            env=git_environment() | {"GIT_FLUSH": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self._mirror_folder(self._top, [])
        self._ask([self._top + ".gitignore"])  # fails here if git cannot use the repository
        if any(self.ignored_in(folder, [child]) for folder, child in _steps(self._top, start)):
            return False
        files = tracked_below(Path(self._top), start[len(self._top) :] or ".")
        self._tracked = sorted(f"{path}/" for path in files)
        return True

    def ignored_in(self, folder: str, children: list[str]) -> set[str]:
        self._mirror_folder(folder, children)
        found: set[str] = set()
        batch: list[str] = []
        size = 0
        for child in children:
            if self._is_tracked(name := self._relative(child)):
                continue
            batch.append(child)
            size += len(os.fsencode(name)) + 3
            if size > _BATCH_BYTES:
                found |= self._ask(batch)
                batch, size = [], 0
        return found | self._ask(batch) if batch else found

    def close(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()
        if self._mirror:
            self._mirror.cleanup()

    def _relative(self, path: str) -> str:
        return path[len(self._top) :].removesuffix("/")

    def _is_tracked(self, name: str) -> bool:
        """Of a folder: whether any file in it is."""
        at = bisect_left(self._tracked, f"{name}/")
        return at < len(self._tracked) and self._tracked[at].startswith(f"{name}/")

    def _ask(self, paths: list[str]) -> set[str]:
        assert self._process and self._process.stdin and self._process.stdout
        # A leading colon would be magic.
        self._process.stdin.write(os.fsencode("".join(f"./{self._relative(path)}\0" for path in paths)))
        answer = b""
        while answer.count(b"\0") < 4 * len(paths):  # for each: the rule's file, line and pattern; the path
            if not (more := self._process.stdout.read(2**16)):
                raise OSError("git check-ignore ended early")
            answer += more
        patterns = answer.split(b"\0")[2::4]
        return {path for path, rule in zip(paths, patterns, strict=True) if rule and rule[:1] != b"!"}

    def _mirror_folder(self, folder: str, children: list[str]) -> None:
        if not self._mirror:
            return
        for child in children:
            if child.endswith("/"):
                Path(self._mirror.name, self._relative(child)).mkdir(exist_ok=True)
        rules = folder + ".gitignore"
        source = self._pending.get(rules, None if os.path.islink(rules) else rules)
        if source and os.path.isfile(source) and os.access(source, os.R_OK):
            shutil.copyfile(source, Path(self._mirror.name, self._relative(rules)))
