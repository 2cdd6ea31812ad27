"""One run of a hook's command: JSON on its input, and its output and errors kept apart."""

import asyncio
import contextlib
import os
import shlex
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from zhiling_tui.base.language import tr
from zhiling_tui.settings.command_rules import words_of
from zhiling_tui.shell.exposure import Layout
from zhiling_tui.shell.job import Job

MOST_BYTES = 2**20  # of each stream


@dataclass(frozen=True)
class Ran:
    """How a hook's command ended."""

    status: int | None  # None if it was stopped, and `errors` says why
    output: str
    errors: str
    changed: list[str]  # in the pending view


async def run_with_input(job: Job, given: bytes) -> Ran:
    """`job` holds the hook's command, and says where it runs."""
    loop, taken = asyncio.get_running_loop(), (bytearray(), bytearray())

    def read(pipe: int, into: bytearray) -> None:
        with contextlib.suppress(BlockingIOError):
            while len(into) <= MOST_BYTES and (data := os.read(pipe, 65536)):
                into += data
        if len(into) > MOST_BYTES:
            loop.remove_reader(pipe)
            job.stop("Stopped", tr("it printed over 1 MB", "输出超过 1 MB"))

    with contextlib.ExitStack() as cleanup:
        source = cleanup.enter_context(await asyncio.to_thread(tempfile.TemporaryFile))
        await asyncio.to_thread(os.pwrite, source.fileno(), given, 0)
        pipes = [os.pipe(), os.pipe()]
        for (reading, writing), into in zip(pipes, taken, strict=True):
            os.set_blocking(reading, False)
            loop.add_reader(reading, read, reading, into)
            for undo, pipe in ((os.close, writing), (os.close, reading), (loop.remove_reader, reading)):
                cleanup.callback(undo, pipe)
        job.streams = [source.fileno(), *(writing for _, writing in pipes)]
        # Scripts open /dev/stdin, which works for a pipe in any sandbox, but not for a file outside it.
        job.adjust, job.command = _showing_scripts(job.command), f"cat | bash -c {shlex.quote(job.command)}"
        await job.run_until_cancelled(lambda text: None)
        for (reading, _), into in zip(pipes, taken, strict=True):
            read(reading, into)
    output, errors = (bytes(data).decode(errors="replace").strip() for data in taken)
    return Ran(job.exit_status, output, job.summary if job.exit_status is None else errors, job.changed)


def _showing_scripts(command: str) -> Callable[[Layout], Layout]:
    """`~/.claude` is hidden for its credentials, but holds hooks' scripts. The project's are run as they are
    on disk, or the agent could edit away the guard that stands in its path."""

    def adjust(layout: Layout) -> Layout:
        claude = os.path.realpath(Path.home() / ".claude")
        named = {word.partition(".claude/")[2].partition("/")[0] for word in words_of(command)}
        names = {name for name in named | {"hooks"} if name and name[0] != "."}
        places = [f"{claude}/{name}" for name in sorted(names)] if claude in layout.hidden else []
        own = [f"{layout.project}/.claude/{name}" for name in sorted(names)]
        return replace(
            layout,
            shown=list({*layout.shown, *((os.path.realpath(p), p) for p in places if os.path.exists(p))}),
            frozen=layout.frozen
            + [path for path in own if os.path.exists(path) and not os.path.islink(path)],
        )

    return adjust
