"""The little that a changeset needs to know of the project's git repository, if it has one."""

import os
import subprocess
from pathlib import Path

import msgspec

from zhiling_tui.base.child import bare_environment

_PATIENCE_S = 10
# A repository's own settings could name a program as its file system monitor.
GIT = ["git", "-c", "core.fsmonitor="]


class Head(msgspec.Struct, frozen=True):
    """The commit and the branch that git has checked out."""

    commit: str
    branch: str  # empty when it is detached

    @property
    def name(self) -> str:
        return self.branch or self.commit[:8]


def git_environment() -> dict[str, str]:
    """What git needs to find the user's settings."""
    settings = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
    return bare_environment("PATH", "HOME", "XDG_CONFIG_HOME", *settings)


def repository_top(project: Path) -> Path | None:
    for folder in (project, *project.parents):
        if os.path.isfile(folder / ".git") or os.path.exists(folder / ".git" / "HEAD"):
            return folder
    return None


def git_folders(top: Path) -> list[Path]:
    """Where a work tree's repository is kept. That of a worktree or a submodule lies elsewhere."""
    own = top / ".git"
    try:
        if own.is_file():
            own = top / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()
        shared = own / "commondir"
        common = own / os.fsdecode(shared.read_bytes()).strip() if shared.is_file() else own
        own, common = Path(os.path.realpath(own)), Path(os.path.realpath(common))
        folders = [common] if own.is_relative_to(common) else [common, own]
        return [each for each in folders if (each / "HEAD").is_file() and not top.is_relative_to(each)]
    except (OSError, ValueError):
        return []


def head_of(project: Path) -> Head | None:
    lines = _ask(project, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
    if len(lines) != 2:
        return None
    return Head(lines[0], "" if lines[1] == "HEAD" else lines[1].removeprefix("refs/heads/"))


def branch_of(project: Path) -> str:
    """Also one that has no commit yet. Empty when the head is detached."""
    return _ask(project, "symbolic-ref", "-q", "HEAD").strip().removeprefix("refs/heads/")


def head_name(project: Path) -> str:
    """The branch, or the start of a detached commit's id. It starts no process, so it can be polled."""
    try:
        top = repository_top(project)
        head = (git_folders(top)[0] / "HEAD").read_text("utf-8", "replace").strip() if top else ""
    except (OSError, IndexError):
        return ""
    if head.endswith("/.invalid"):  # the references are kept in a reftable
        return branch_of(project)
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]


def hash_kind(project: Path) -> str:
    """What the repository names its objects by."""
    return "sha256" if _ask(project, "rev-parse", "--show-object-format").strip() == "sha256" else "sha1"


def is_dirty(project: Path) -> bool | None:
    """Whether anything is uncommitted. None if git does not say so quickly."""
    # To compare a file, git would run the filters that the repository's settings name.
    settings = _ask(project, "config", "-z", "--get-regexp", r"^filter\.").split("\0")
    filters = [setting.partition("\n")[0] for setting in settings if setting]
    if any("=" in name for name in filters):  # -c cannot name it
        return None
    switched_off = [word for name in filters for word in ("-c", f"{name}=")]
    status = ["status", "--porcelain", "--branch", "--untracked-files=normal", "--ignore-submodules"]
    lines = _run(project, *switched_off, *status, patience_s=2, GIT_OPTIONAL_LOCKS="0").splitlines()
    return len(lines) > 1 if lines else None


def tracked_below(project: Path, folder: str) -> set[str]:
    return set(filter(None, _ask(project, "ls-files", "-z", "--", folder).split("\0")))


def recent_subjects(project: Path) -> str:
    return _ask(project, "-c", "log.showSignature=false", "log", "-8", "--format=%s")


def staged_entries(git_folder: Path, index: Path) -> str:
    """What an index file holds, without its dates."""
    return _run(git_folder, "--git-dir=.", "ls-files", "--stage", GIT_INDEX_FILE=str(index))


def converts_line_endings(project: Path, path: str) -> bool:
    text, eol = (
        _ask(project, "check-attr", "-z", name, "--", path).split("\0")[2:3] for name in ("text", "eol")
    )
    if text != ["unspecified"] or eol != ["unspecified"]:
        return bool(text) and text != ["unset"]
    return _ask(project, "config", "core.autocrlf").strip().lower() in ("true", "yes", "on", "1", "input")


def _ask(project: Path, *arguments: str) -> str:
    """Empty where there is no git, no repository or no answer."""
    return _run(project, *arguments) if repository_top(project) else ""


def _run(folder: Path, *arguments: str, patience_s: float = _PATIENCE_S, **variables: str) -> str:
    command = [*GIT, "--literal-pathspecs", *arguments]
    try:
        return os.fsdecode(
            subprocess.check_output(
                command,
                cwd=folder,
                env=git_environment() | variables,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=patience_s,
            )
        )
    except (OSError, subprocess.SubprocessError):
        return ""
