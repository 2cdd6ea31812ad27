"""A stand-in for a repository's `.git`, in which git finds no program to run and nothing real to write.

Git's settings can name programs in many ways: pagers, filters, text converters, diff drivers, signature
checkers, monitors, hooks, and the remote of a partial clone. So git is shown none of the real settings, only
a few harmless ones, and an empty `PATH`. It sees the history through links, and a copy of the index.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

from zhiling_tui.base.child import bare_environment
from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.text import one_line
from zhiling_tui.changes.git import GIT, git_environment, git_folders

_PATIENCE_S = 10
_COPIED = ("HEAD", "index")
_SHARED = ("objects", "refs", "packed-refs", "reftable", "info", "shallow")
_OWN = re.compile(r"sharedindex\..*|[A-Z_]+_HEAD|rebase-\w+|sequencer")
_HARMLESS = re.compile(
    r"core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile|attributesfile"
    r"|sparsecheckout|sparsecheckoutcone)|index\.sparse|i18n\.commitencoding|status\.showuntrackedfiles"
    r"|branch\..*\.(remote|merge)|remote\..*\.fetch"
)
_FORMAT = ("extensions.objectformat", "extensions.refstorage")  # git takes these only from a file


def build_stand_in(top: Path, scratch: Path) -> tuple[list[str], dict[str, str]]:
    """Fill the empty folder `scratch`. Returns how a git command starts that uses it, and its environment."""
    if not (git := shutil.which("git")):
        raise Refusal("git is not installed here.")
    # This fails where git does not trust the repository's owner.
    own = top / _ask(top, "rev-parse", "--git-dir").removesuffix("\n")
    rows = (row.partition("\n") for row in _ask(top, "config", "-z", "--list").split("\0"))
    settings = [(key, value if has_value else "true") for key, has_value, value in rows]
    folder, nothing = scratch / "git", scratch / "nothing"
    folder.mkdir()
    nothing.mkdir()
    _mirror(own, [*git_folders(top), own][0], folder)
    extensions = [
        f"{key.removeprefix('extensions.')} = {value}\n"
        for key, value in settings
        if key in _FORMAT and value.isalnum()
    ]
    (folder / "config").write_text(
        "[core]\nrepositoryformatversion = 1\n[extensions]\n" + "".join(extensions)
    )
    command = [os.path.abspath(git), f"--git-dir={folder}", f"--work-tree={top}", "--no-pager"]
    for key, value in [*_defaults(), *settings]:
        if _HARMLESS.fullmatch(key) and "=" not in key:
            command += ["-c", f"{key}={os.path.expanduser(value)}"]
    environment = dict.fromkeys(("PATH", "GIT_EXEC_PATH", "HOME"), str(nothing))
    environment |= {"TMPDIR": str(scratch), "GIT_CONFIG_NOSYSTEM": "1", "GIT_OPTIONAL_LOCKS": "0"}
    return [*command, "-c", "core.quotepath=false"], bare_environment("TZ") | environment


def _defaults() -> list[tuple[str, str]]:
    """The files that git would find in the real home."""
    folder = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git")
    return [("core.excludesfile", f"{folder}/ignore"), ("core.attributesfile", f"{folder}/attributes")]


def _mirror(own: Path, common: Path, folder: Path) -> None:
    """The two differ for a linked work tree, which shares the history of the main one."""
    if own.resolve() != common.resolve() and (common / "reftable").exists():
        raise Refusal("A linked work tree whose references are in a reftable cannot be read this way.")
    for name in _COPIED:
        if (own / name).exists():
            shutil.copy2(own / name, folder / name)  # git compares the index's date with those of the files
    linked = [common / name for name in _SHARED] + [e for e in own.iterdir() if _OWN.fullmatch(e.name)]
    for entry in linked:
        if entry.exists():
            (folder / entry.name).symlink_to(entry)
    (folder / "logs").mkdir()
    (folder / "logs/HEAD").symlink_to(own / "logs/HEAD")
    (folder / "logs/refs").symlink_to(common / "logs/refs")


def _ask(top: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(
            [*GIT, *arguments],
            cwd=top,
            env=git_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_S,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"git did not answer in {_PATIENCE_S} s.") from None
    if done.returncode:
        raise Refusal(
            f"git cannot use this repository: {one_line(done.stderr.decode(errors='replace'), 500)}"
        )
    return os.fsdecode(done.stdout)
