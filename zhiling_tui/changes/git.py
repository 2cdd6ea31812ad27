"""The little that a changeset needs to know of the project's git repository, if it has one."""

import os
import subprocess
from pathlib import Path

import msgspec

from zhiling_tui.base.child import bare_environment

_PATIENCE_S = 10


class Head(msgspec.Struct, frozen=True):
    """The commit and the branch that git has checked out."""

    commit: str
    branch: str  # empty when it is detached

    @property
    def name(self) -> str:
        return self.branch or self.commit[:8]


def repository_top(project: Path) -> Path | None:
    for folder in (project, *project.parents):
        if os.path.isfile(folder / ".git") or os.path.exists(folder / ".git" / "HEAD"):
            return folder
    return None


def head_of(project: Path) -> Head | None:
    lines = _ask(project, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
    if len(lines) != 2:
        return None
    return Head(lines[0], "" if lines[1] == "HEAD" else lines[1].removeprefix("refs/heads/"))


def tracked_below(project: Path, folder: str) -> set[str]:
    return set(filter(None, _ask(project, "ls-files", "-z", "--", folder).split("\0")))


def _ask(project: Path, *arguments: str) -> str:
    """Empty where there is no git, no repository or no answer."""
    if repository_top(project) is None:
        return ""
    # A repository's own settings could name a program as its file system monitor.
    command = ["git", "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
    try:
        return os.fsdecode(
            subprocess.check_output(
                command,
                cwd=project,
                env=bare_environment("PATH", "HOME", "XDG_CONFIG_HOME"),
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=_PATIENCE_S,
            )
        )
    except (OSError, subprocess.SubprocessError):
        return ""
