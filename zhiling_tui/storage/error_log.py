"""Keeping `errors.log` short."""

import contextlib
import os

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import state_home

MOST_BYTES = 2**20


def trim_error_log() -> None:
    """Past the limit, only the newest half of that much stays."""
    path = state_home() / "errors.log"
    with contextlib.suppress(OSError):
        if path.stat().st_size > MOST_BYTES:
            with path.open("rb") as log:
                log.seek(-MOST_BYTES // 2, os.SEEK_END)
                write_atomically(path, log.read().partition(b"\n")[2], durable=False)
