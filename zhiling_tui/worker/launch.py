"""Finding a session's worker, and starting one if there is none."""

import atexit
import contextlib
import select
import subprocess
import sys
import threading
import time

import msgspec

from zhiling_tui.base.errors import check_install
from zhiling_tui.sessions.owner import Owner, is_stopped
from zhiling_tui.sessions.store import SessionFiles
from zhiling_tui.settings.load import load_settings
from zhiling_tui.worker import protocol as do
from zhiling_tui.worker.errors import Elsewhere, Unresponsive, WorkerGone

_END_S = _TAKE_OVER_S = 10
_starting: dict[SessionFiles, subprocess.Popen[bytes]] = {}
_tied: dict[SessionFiles, subprocess.Popen[bytes]] = {}  # the foreground workers, which end with this process


def start_worker(files: SessionFiles) -> None:
    """Calling this early lets the worker start while the caller does."""
    files = files.main
    if files not in _starting and files.owner() is None:
        check_install()
        foreground = load_settings(files.project).settings.foreground
        # -P keeps the project's own `yaml.py` or `random.py` from being imported in place of ours.
        command = [sys.executable, "-P", "-m", "zhiling_tui.worker", str(files.project), files.id]
        process = _starting[files] = subprocess.Popen(
            command + ["foreground"] * foreground,
            cwd=files.project,
            stdin=subprocess.PIPE if foreground else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=not foreground,
            process_group=0 if foreground else None,  # ctrl+c and ctrl+z are for this process alone
        )
        if foreground:
            _tied[files] = process
        threading.Thread(target=_reap, args=(files, process), daemon=True).start()


def ends_with_this_process(files: SessionFiles) -> bool:
    return files in _tied


def _reap(files: SessionFiles, process: subprocess.Popen[bytes]) -> None:
    process.wait()
    if process.stdin:
        process.stdin.close()
    if _tied.get(files) is process:
        del _tied[files]


@atexit.register
def end_tied_workers() -> None:
    """They end by themselves too, however this process does. This waits until they have."""
    processes = list(_tied.values())
    for process in processes:
        if process.stdin:
            process.stdin.close()
    with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        for process in processes:
            process.wait(_END_S)


def _take_over_cluster_jobs(files: SessionFiles) -> None:
    """A worker on another login node gives way when asked, if all it does is follow cluster jobs."""
    deadline = time.monotonic() + _TAKE_OVER_S
    if (owner := files.owner()) and not owner.here and files.read_summary().cluster_jobs:
        state = files.fold(files.read().events)
        while not state.works_here and (now := files.owner()) and now.host == owner.host:
            if time.monotonic() > deadline:
                return
            files.ask_for_hand_over()
            time.sleep(0.5)


def find_worker(files: SessionFiles) -> Owner | None:
    _take_over_cluster_jobs(files.main)
    start_worker(files)
    if (process := _starting.pop(files.main, None)) and process.stdout:
        with process.stdout:
            while not select.select([process.stdout], [], [], do.HEARTBEAT_S)[0]:
                if is_stopped(process.pid):
                    raise Unresponsive(process.pid)
            report = process.stdout.readline()
        if not report:
            raise WorkerGone
        msgspec.json.decode(report, type=do.Done).check()
    owner = files.owner()
    if owner and not owner.here:
        raise Elsewhere(files, owner.host)
    if owner and is_stopped(owner.pid):
        raise Unresponsive(owner.pid)
    return owner
