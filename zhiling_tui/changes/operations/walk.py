"""The files of a folder in the pending view, in a stable order, without those that git ignores."""

import heapq
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import Refusal, UserError

_IGNORE_FILE_LIMIT = 2**20
_MOST_ALTERNATIVES = 200

# By absolute path: the file that holds the proposed bytes, "" for a proposed link, None for a deletion.
Pending = dict[str, str | None]


class _Rule(NamedTuple):
    folder: str
    regex: re.Pattern[str]
    folders_only: bool
    ignores: bool


Rules = tuple[_Rule, ...]  # the first that matches decides


def walk(project: str, start: str, pending: Pending, stop: threading.Event | None = None) -> Iterator[str]:
    """Absolute paths. Links are not followed. Proposed files come even if they are ignored."""
    folder = os.path.join(start, "")
    proposed = sorted(
        (path for path, held in pending.items() if held is not None and path.startswith(folder)), key=_order
    )
    on_disk = _on_disk(folder, _inherited(os.path.join(project, ""), folder, pending), pending, stop)
    return heapq.merge(proposed, on_disk, key=_order)


def compile_glob(glob: str) -> GitIgnoreSpec:
    """A pattern as in .gitignore, with `{a,b}` alternatives. A leading `!` selects all the rest."""
    patterns = [glob.strip().removeprefix("./")]
    while match := re.search(r"\{([^{}]*,[^{}]*)\}", patterns[0]):
        patterns = [each.replace(match[0], part, 1) for each in patterns for part in match[1].split(",")]
        if len(patterns) > _MOST_ALTERNATIVES:
            raise Refusal(f"That glob has over {_MOST_ALTERNATIVES} alternatives. Use a simpler one.")
    everything = ["*"] if patterns[0].startswith("!") else []
    try:
        return GitIgnoreSpec.from_lines(everything + [re.sub("^#", r"\\#", each) for each in patterns])
    except (ValueError, re.error):
        raise Refusal(f"{glob!r} is not a valid glob. Examples: *.py, src/**/*.{{c,h}}") from None


def _order(path: str) -> list[str]:
    return path.split("/")


def _on_disk(start: str, inherited: Rules, pending: Pending, stop: threading.Event | None) -> Iterator[str]:
    stack = [(start, inherited)]  # folders end in a slash
    while stack and not (stop and stop.is_set()):
        path, rules = stack.pop()
        if path != start and ignored(path, rules):
            continue
        if not path.endswith("/"):
            yield path
        elif path[:-1] not in pending:
            children = _children(path)
            if path + ".gitignore" in children or path + ".gitignore" in pending:
                rules = read_rules(path, ".gitignore", pending) + rules
            stack += [(child, rules) for child in reversed(children) if child not in pending]


def _children(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [
                f"{entry.path}/" if entry.is_dir(follow_symlinks=False) else entry.path
                for entry in sorted(entries, key=lambda entry: entry.name)
                if entry.name != ".git" and (entry.is_symlink() or entry.is_file() or entry.is_dir())
            ]
    except OSError:
        return []


def _inherited(project: str, start: str, pending: Pending) -> Rules:
    """The rules from above `start`. Asking for an ignored folder by name sets them aside."""
    if not start.startswith(project):
        return ()
    rules, folder = read_rules(project, ".git/info/exclude", pending), project
    for name in start[len(project) :].split("/")[:-1]:
        rules = read_rules(folder, ".gitignore", pending) + rules
        folder += name + "/"
        if ignored(folder, rules):
            return ()
    return rules


def ignored(path: str, rules: Rules) -> bool:
    is_folder, path = path.endswith("/"), path.removesuffix("/")
    for rule in rules:
        match = rule.regex.search(path[len(rule.folder) :]) if is_folder or not rule.folders_only else None
        # pathspec sets this group when only a folder above matches. For git that does not count.
        if match and not match.groupdict().get("ps_d"):
            return rule.ignores
    return False


def read_rules(folder: str, name: str, pending: Pending) -> Rules:
    source = pending.get(folder + name, folder + name)
    try:
        lines = read_text(Path(source), _IGNORE_FILE_LIMIT).split("\n") if source else []
    except (OSError, UserError):
        return ()
    rules = []
    for line in reversed(lines):
        folders_only = line.rstrip().endswith("/")
        try:
            spec = GitIgnoreSpec.from_lines([line.rstrip()[:-1] if folders_only else line])
        except (ValueError, re.error):
            continue  # as git does
        for pattern in spec.patterns:
            if pattern.regex:
                rules.append(_Rule(folder, pattern.regex, folders_only, bool(pattern.include)))
    return tuple(rules)
