"""Reading `.gitignore` files ourselves, for where git is not asked."""

import re
from pathlib import Path
from typing import NamedTuple

from zhiling_tui.base.encoding import read_text
from zhiling_tui.base.errors import UserError

_IGNORE_FILE_LIMIT = 2**20

# By absolute path: the file that holds the proposed bytes, "" for a proposed link, None for a deletion.
Pending = dict[str, str | None]


class _Rule(NamedTuple):
    folder: str
    regex: re.Pattern[str]
    folders_only: bool
    ignores: bool


Rules = tuple[_Rule, ...]  # the first that matches decides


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
            from pathspec import GitIgnoreSpec  # thirty modules, which a start need not load

            spec = GitIgnoreSpec.from_lines([line.rstrip()[:-1] if folders_only else line])
        except (ValueError, re.error):
            continue  # as git does
        for pattern in spec.patterns:
            if pattern.regex:
                rules.append(_Rule(folder, pattern.regex, folders_only, bool(pattern.include)))
    return tuple(rules)
