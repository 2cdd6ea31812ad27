"""The files of a folder in the pending view, in a stable order, without those that git ignores."""

import heapq
import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from zhiling_tui.base.errors import Refusal
from zhiling_tui.changes.operations.ignore_rules import Pending
from zhiling_tui.changes.operations.ignoring import Ignorer, ignorer_for

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_MOST_ALTERNATIVES = 200

# Is told why a path was left out, and the path. That of a folder ends in a slash.
OnSkip = Callable[[str, str], None]


def walk(
    project: str,
    start: str,
    pending: Pending,
    stop: threading.Event | None = None,
    on_skip: OnSkip = lambda reason, path: None,
) -> Iterator[str]:
    """Absolute paths. Links are not followed. Proposed files come even if they are ignored."""
    project, folder = os.path.join(project, ""), os.path.join(start, "")
    proposed = sorted(
        (path for path, held in pending.items() if held is not None and path.startswith(folder)), key=_order
    )

    def on_disk(top: str) -> Iterator[str]:
        with closing(ignorer_for(project, top, pending)) as ignorer:
            stack = [top]  # folders end in a slash
            while stack and not (stop and stop.is_set()):
                path = stack.pop()
                if not path.endswith("/"):
                    yield path
                elif path != top and os.path.lexists(path + ".git"):  # a repository has its own rules
                    yield from on_disk(path)
                elif path[:-1] not in pending:
                    stack += reversed(_kept_children(path, ignorer, pending, on_skip))

    return heapq.merge(proposed, on_disk(folder), key=_order)


def compile_glob(glob: str) -> "GitIgnoreSpec":
    """A pattern as in .gitignore, with `{a,b}` alternatives. A leading `!` selects all the rest."""
    from pathspec import GitIgnoreSpec  # thirty modules, which a start need not load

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


def _kept_children(folder: str, ignorer: Ignorer, pending: Pending, on_skip: OnSkip) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            children = [
                f"{entry.path}/" if entry.is_dir(follow_symlinks=False) else entry.path
                for entry in sorted(entries, key=lambda entry: entry.name)
                if entry.name != ".git"
                and entry.path not in pending
                and (entry.is_symlink() or entry.is_file() or entry.is_dir())
            ]
    except (FileNotFoundError, NotADirectoryError):  # it is only in the pending view
        return []
    except OSError:
        on_skip("unreadable", folder)
        return []
    ignored = ignorer.ignored_in(folder, children)
    for path in sorted(ignored):
        on_skip("ignored", path)
    return [child for child in children if child not in ignored]
