"""`python -m zhiling_tui.worker PROJECT ID [foreground]`.

Prints nothing but the `Done` that ends its start-up. In the foreground, it ends when its input does.
"""

import gc

gc.disable()  # until start-up is over: it makes little garbage

import asyncio
import contextlib
import os
import signal
import sys
from pathlib import Path

from zhiling_tui.base.diagnostics import logger, start_diagnostics
from zhiling_tui.base.errors import UsageError, explain
from zhiling_tui.base.language import choose_language
from zhiling_tui.base.text import storable
from zhiling_tui.sessions.events import encode
from zhiling_tui.sessions.owner import confirm_ownership
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.worker.presence import owning
from zhiling_tui.worker.protocol import Done
from zhiling_tui.worker.server import Worker, open_session


def _report(done: Done) -> None:
    with contextlib.suppress(OSError):
        os.write(1, encode(done))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


async def _work(files: SessionFiles, socket: Path, foreground: bool) -> None:
    worker, loop = Worker(await open_session(files)), asyncio.get_running_loop()

    def end() -> None:
        loop.remove_reader(0)
        worker.end()

    loop.add_signal_handler(signal.SIGTERM, end)
    if foreground:
        loop.add_reader(0, end)
    await worker.listen(socket)
    _report(Done())
    gc.freeze()
    gc.enable()
    await worker.run_until_unneeded()
    if foreground and (embedded := sys.modules.get("zhiling_tui.providers.local.server")):
        embedded.stop_unshared()
    confirm_ownership()
    if not files.log.exists():
        files.delete()


def main() -> None:
    signal.signal(signal.SIGHUP, lambda *_: None)
    choose_language()
    files, done = SessionFiles(Path(sys.argv[1]), sys.argv[2]), Done()
    try:
        start_diagnostics()
        logger.info("worker started for session %s", files.id)
        with owning(files) as socket:
            if socket:
                # Not asyncio.run, which would cancel a turn that is to stay parked in the log.
                asyncio.new_event_loop().run_until_complete(_work(files, socket, len(sys.argv) > 3))
    except Exception as error:
        done = Done(storable(explain(error)), 2 if isinstance(error, UsageError) else 1)
    logger.info("worker ended")
    _report(done)
    os._exit(0)


main()
