"""Runs an MCP server, and ends its process group when it exits or when Zhiling is gone, even by a kill."""

import contextlib
import os
import signal
import subprocess
import sys


def main() -> None:
    parent, command = int(sys.argv[1]), sys.argv[2:]
    if os.getpgrp() != os.getpid():
        os.setsid()
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(str(error))
    os.close(0)
    os.close(1)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while server.poll() is None and os.getppid() == parent:
        _wait(server, 0.5)
    os.killpg(0, signal.SIGTERM)
    _wait(server, 2)
    os.killpg(0, signal.SIGKILL)


def _wait(server: subprocess.Popen[bytes], seconds: float) -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.wait(seconds)


if __name__ == "__main__":
    main()
