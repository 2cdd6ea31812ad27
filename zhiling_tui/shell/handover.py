"""Handing a client's standard streams to the worker, so that a command there reads and writes them itself.

The client listens on a socket in a private folder and sends four descriptors: input, output, errors, and the
terminal that is to control the command. The connection then stays open, and its end stops the command.
"""

import contextlib
import os
import socket
import tempfile
from collections.abc import Iterator

_DESCRIPTORS, _PATIENCE_S = 4, 10


@contextlib.contextmanager
def listening() -> Iterator[socket.socket]:
    # Not in TMPDIR, which may be longer than a socket's path can be.
    with (
        tempfile.TemporaryDirectory(prefix="zhiling-", dir="/tmp") as folder,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        listener.bind(f"{folder}/streams")
        listener.listen(1)
        listener.setblocking(False)
        yield listener


def send_streams(connection: socket.socket, streams: list[int]) -> None:
    socket.send_fds(connection, [b"\0"], streams)


def receive_streams(address: str, cleanup: contextlib.ExitStack) -> tuple[socket.socket, list[int]]:
    """Call it from a thread. `cleanup` closes all that it returns."""
    connection = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    connection.settimeout(_PATIENCE_S)
    connection.connect(address)
    streams = socket.recv_fds(connection, 1, _DESCRIPTORS)[1]
    for stream in streams:
        os.set_inheritable(stream, False)
        cleanup.callback(os.close, stream)
    if len(streams) != _DESCRIPTORS:
        raise ConnectionResetError
    connection.setblocking(False)
    return connection, streams
