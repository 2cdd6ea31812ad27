"""The git commands that a commit takes, run as the user would: with their settings, filters and hooks."""

import contextlib
import os
import signal
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from zhiling_tui.base.errors import UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line

PATIENCE_S = 300  # for one command, and so for all the hooks of a commit
_ERROR_LINES = 12


class TooSlow(UserError):
    """A git command was stopped at the time limit."""


class Entry(NamedTuple):
    """A file as git records it."""

    mode: str
    blob: str


@dataclass(frozen=True)
class Repository:
    """A work tree, and the environment in which git runs there. Paths are relative to `top`."""

    top: Path
    environment: dict[str, str]

    def with_index(self, file: Path) -> "Repository":
        return replace(self, environment=self.environment | {"GIT_INDEX_FILE": str(file)})

    def run(self, *arguments: str, data: bytes | BinaryIO = b"", fine: tuple[int, ...] = (0,)) -> bytes:
        """Raises `UserError` with git's last words if the exit status is not a `fine` one."""
        # Files and not pipes, which a process that a hook leaves running would hold open.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                ["git", *arguments],
                cwd=self.top,
                env=self.environment,
                stdin=subprocess.PIPE if isinstance(data, bytes) else data,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
            try:
                process.communicate(data if isinstance(data, bytes) else None, PATIENCE_S)
            except subprocess.TimeoutExpired:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                raise TooSlow(
                    tr(
                        f"git {arguments[0]} took over {PATIENCE_S} s and was stopped.",
                        f"git {arguments[0]} 超过 {PATIENCE_S} 秒，已停止。",
                    )
                ) from None
            output.seek(0)
            errors.seek(0)
            if process.returncode not in fine:
                raise _failure(arguments[0], process.returncode, errors.read() or output.read())
            return output.read()

    def line(self, *arguments: str, data: bytes | BinaryIO = b"", fine: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self.run(*arguments, data=data, fine=fine)).removesuffix("\n")

    def records(self, *arguments: str, data: bytes = b"", fine: tuple[int, ...] = (0,)) -> list[str]:
        """Of a command that is given `-z`."""
        return os.fsdecode(self.run(*arguments, data=data, fine=fine)).split("\0")[:-1]

    def head(self) -> str:
        """Empty on a branch with no commit yet."""
        return self.line("rev-parse", "--quiet", "--verify", "HEAD", fine=(0, 1))

    def own_file(self, name: str) -> Path:
        return self.top / self.line("rev-parse", "--git-path", name)

    def is_on(self, setting: str) -> bool:
        """For a setting that is on by default."""
        return self.line("config", "--bool", setting, fine=(0, 1)) != "false"

    def ignored(self, paths: list[str]) -> set[str]:
        names = b"".join(os.fsencode(f"./{path}\0") for path in paths)  # a leading colon would be magic
        found = self.records("check-ignore", "-z", "--stdin", "--no-index", data=names, fine=(0, 1))
        return {path.removeprefix("./") for path in found}

    def tree(self, commit: str) -> dict[str, Entry]:
        rows = (row.partition("\t") for row in (self.records("ls-tree", "-rz", commit) if commit else []))
        return {path: Entry(*facts.split()[::2]) for facts, _, path in rows}

    def staged(self) -> dict[str, Entry]:
        rows = (row.partition("\t") for row in self.records("ls-files", "-z", "--stage"))
        return {path: Entry(*facts.split()[:2]) for facts, _, path in rows}

    def unstaged(self) -> set[str]:
        """The files that differ from the index, and the untracked ones."""
        rows = self.records("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
        return {row[3:] for row in rows if row[1] != " "}

    def stage(self, entries: dict[str, Entry | None]) -> None:
        """Removals come first, since a file may take a folder's place."""
        if gone := [path for path, entry in entries.items() if entry is None]:
            self.run("update-index", "-z", "--force-remove", "--stdin", data=os.fsencode("\0".join(gone)))
        if rows := [f"{entry.mode} {entry.blob}\t{path}\0" for path, entry in entries.items() if entry]:
            self.run("update-index", "-z", "--index-info", data=os.fsencode("".join(rows)))

    def store(self, data: bytes | BinaryIO, filtered_as: str = "") -> str:
        how = f"--path={filtered_as}" if filtered_as else "--no-filters"
        return self.line("hash-object", "-w", "--stdin", how, data=data)

    def read(self, blob: str) -> bytes:
        return self.run("cat-file", "blob", blob)


def _failure(command: str, status: int, printed: bytes) -> UserError:
    lines = [one_line(line) for line in printed.decode(errors="replace").splitlines() if line.strip()]
    words = "".join(f"\n{line}" for line in lines[-_ERROR_LINES:])
    return UserError(
        tr(f"git {command} ended with status {status}.", f"git {command} 的退出码为 {status}。") + words
    )
