"""How long an edit takes to reach a running server, which reloads its page when inotify says so; 21 edits."""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from benchmarks.commands import BACKENDS, RUNS, make_project, new_job, new_recorder, open_backend
from benchmarks.figures import Figures, Stalled
from zhiling_tui.changes.store import Changeset
from zhiling_tui.shell.sandbox import Sandbox

_PATIENCE_S = 20
_SERVER = """
import ctypes, os, socket, threading
libc, page = ctypes.CDLL(None), [b""]
watcher = libc.inotify_init()
libc.inotify_add_watch(watcher, b"part0", 8)  # IN_CLOSE_WRITE
def reload():
    while os.read(watcher, 4096):
        page[0] = open("part0/file0.py", "rb").read()
threading.Thread(target=reload).start()
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1])
while True:
    with server.accept()[0] as client:
        client.sendall(page[0])
"""


async def _page(port: int) -> bytes:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    page = await reader.read()
    writer.close()
    return page


async def _delays_ms(changes: Changeset, sandbox: Sandbox) -> list[float]:
    """From before the edit is stored until a client outside the sandbox gets the new page."""
    job = new_job(f"{sys.executable} server.py", new_recorder(changes), sandbox)
    job.network, job.background, output = True, True, job.output
    running, delays = asyncio.create_task(job.run(lambda _: None)), []
    try:
        async with asyncio.timeout(_PATIENCE_S):
            while not output.text().endswith("\n"):
                await asyncio.sleep(0.01)
            for _ in range(RUNS):
                await asyncio.sleep(0.1)
                page, start = os.urandom(8).hex().encode(), time.perf_counter()
                await asyncio.to_thread(changes.write, "part0/file0.py", page)
                while await _page(int(output.text())) != page:
                    await asyncio.sleep(0.001)
                delays.append(1000 * (time.perf_counter() - start))
    except TimeoutError:
        raise Stalled(output.text()) from None
    finally:
        job.stop()
        await running
    return delays


def measure(_: Namespace) -> Figures:
    for pending in (10, 1000):
        for name in BACKENDS:
            with tempfile.TemporaryDirectory() as scratch:
                changes = Changeset(make_project(Path(scratch, "project"), 1000, 0), Path(scratch, "changes"))
                (changes.project / "server.py").write_text(_SERVER)
                with changes.transaction():
                    for number in range(pending):
                        changes.write(f"part{number // 100}/file{number}.py", b"changed = True\n")
                if sandbox := asyncio.run(open_backend(name, changes)):
                    delays = asyncio.run(_delays_ms(changes, sandbox))
                    yield f"{pending:,} files pending: {name}", "Median, ms", statistics.median(delays)
                    yield f"{pending:,} files pending: {name}", "Slowest, ms", max(delays)
