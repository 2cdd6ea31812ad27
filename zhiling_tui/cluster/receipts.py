"""Running the submit command so that its answer outlives this process."""

import asyncio
import shlex
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, STDOUT

from zhiling_tui.base.paths import private_folder
from zhiling_tui.shell.process import with_prelude
from zhiling_tui.shell.setup import Prelude


@dataclass(frozen=True)
class Receipt:
    """The folder of one submission, where the command itself leaves its output and exit status."""

    folder: Path

    def keep_script(self, name: str, text: str) -> str:
        (path := private_folder(self.folder) / name).write_text(text, "utf-8")
        return str(path)

    async def start(self, command: str, project: Path, prelude: Prelude) -> asyncio.subprocess.Process:
        """In a session of its own, which nothing ends: to kill it would leave the outcome open."""
        line = f"{command}; echo $? >{shlex.quote(str(self.folder / 'status'))}"
        line, carried = with_prelude(line, prelude.script)
        output = await asyncio.to_thread(lambda: (private_folder(self.folder) / "output").open("wb"))
        with output:
            return await asyncio.create_subprocess_exec(
                *("bash", "-c", line),
                cwd=project,
                env=prelude.environment | carried | {"PWD": str(project)},
                stdin=DEVNULL,
                stdout=output,
                stderr=STDOUT,
                start_new_session=True,
            )

    def read(self) -> tuple[str, int | None]:
        """The output so far, and the exit status once there is one."""
        status = self._text("status").strip()
        return self._text("output"), int(status) if status.isdecimal() else None

    def _text(self, name: str) -> str:
        try:
            return (self.folder / name).read_text("utf-8", "replace")
        except FileNotFoundError:
            return ""
