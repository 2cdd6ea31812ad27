"""Noticing changes in a few folders, which need not exist yet. Nothing below them is watched."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from zhiling_tui.base.mounts import file_system_of

POLL_S = 0.1
# Also with inotify, the folders are looked at this often: it misses a linked file, and the moment it starts.
_LOOK_MS = 1200
_NETWORK = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "panfs", "afs", "9p", "fuse", "wekafs")


async def watch_folders(folders: Sequence[Path], on_change: Callable[[], object], step_ms: int = 150) -> None:
    """Call `on_change` at the start, and within two steps of a change. Each step costs a little CPU."""
    loop, stop, last = asyncio.get_running_loop(), threading.Event(), None

    def look() -> None:
        nonlocal last
        if (now := _contents(folders)) != last and not stop.is_set():
            last = now
            loop.call_soon_threadsafe(on_change)

    def keep_looking() -> None:
        look()
        stop.wait(2 * step_ms / 1000)  # importing watchfiles would hold up the screen's start
        look()
        if not any(map(on_network, folders)):
            with contextlib.suppress(OSError, RuntimeError):  # inotify has run out
                _follow_events(folders, look, stop, step_ms)
        while not stop.wait(POLL_S):
            look()

    # Its own thread: the shared pool is small, and this one never returns it.
    thread = threading.Thread(target=keep_looking, name="watch")
    thread.start()
    try:
        await asyncio.Event().wait()
    finally:
        stop.set()


def _follow_events(
    folders: Sequence[Path], look: Callable[[], None], stop: threading.Event, step_ms: int
) -> None:
    from watchfiles import watch

    while not stop.is_set():
        watched = _nearest_existing(folders)
        with contextlib.suppress(FileNotFoundError):
            for _ in watch(
                *watched,
                watch_filter=None,
                debounce=50,
                step=step_ms,
                stop_event=stop,
                rust_timeout=_LOOK_MS,
                yield_on_timeout=True,
                recursive=False,
            ):
                look()
                if _nearest_existing(folders) != watched:
                    break


def _nearest_existing(folders: Sequence[Path]) -> dict[Path, int]:
    found = {}
    for folder in folders:
        for place in (folder, *folder.parents):
            with contextlib.suppress(OSError):
                found[place] = place.stat().st_ino
                break
    return found


def _contents(folders: Sequence[Path]) -> set[tuple[str, int, int, int]]:
    stamps = set()
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    if entry.is_file():
                        status = entry.stat()
                        stamps.add((entry.path, status.st_ino, status.st_size, status.st_mtime_ns))
    return stamps


def on_network(folder: Path) -> bool:
    """There, inotify never hears what another machine writes."""
    return file_system_of(folder).startswith(_NETWORK)
