"""Finding the Markdown files that users keep in a folder, such as `.claude/commands`."""

import os
from itertools import islice
from pathlib import Path

MOST_FOLDERS = 200


def markdown_files(folder: Path) -> list[Path]:
    """At any depth, also through links to folders, which dotfile managers make."""
    found = []
    for parent, folders, names in islice(os.walk(folder, followlinks=True), MOST_FOLDERS):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [
            Path(parent, name)
            for name in sorted(names)
            if name.lower().endswith(".md") and name[0] not in ".#"
        ]
    return found


def stays_in(file: Path, project: Path) -> bool:
    """A stranger's link could send any file of the user's to the model."""
    return Path(os.path.realpath(file)).is_relative_to(os.path.realpath(project))
