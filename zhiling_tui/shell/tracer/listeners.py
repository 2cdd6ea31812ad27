"""Telling the session's own servers from the host's, with which they share the loopback interface."""

import os

_TCP_LISTENING = b"0A"


class Listeners:
    """Finds out who listens at an address. Where nobody does, the kernel may be left to refuse the call."""

    def __init__(self, traced: set[int], scratch: bytes) -> None:
        self._traced = traced
        self._scratch = scratch  # beside it lie those of the session's other running commands
        self._own_ports: set[int] = set()

    def note_bound(self, socket: bytes) -> None:
        """For the other commands' tracers, which Landlock keeps from looking into these processes."""
        with open(self._scratch + b"/sockets", "ab", buffering=0) as noted:
            noted.write(socket + b"\n")

    def forget(self) -> None:
        self._own_ports.clear()

    def own_port(self, port: int) -> bool:
        if port in self._own_ports:
            return True
        inodes = {
            row[9]
            for table in ("tcp", "tcp6", "udp", "udp6")
            for row in _rows(table)
            if row[1].endswith(b":%04X" % port) and (row[3] == _TCP_LISTENING or table.startswith("udp"))
        }
        if inodes and self._own(inodes):
            self._own_ports.add(port)
        return not inodes or port in self._own_ports

    def own_name(self, name: bytes) -> bool:
        """Of an abstract Unix socket."""
        shown = [b"@" + name.replace(b"\0", b"@")]
        rows = [row for row in _rows("unix") if [b" ".join(row[7:])] == shown]
        return self._own({row[6] for row in rows if row[5] != b"03"})  # connections bear the name too

    def _own(self, inodes: set[bytes]) -> bool:
        sockets = {b"socket:[%s]" % inode for inode in inodes}
        runs = os.path.dirname(self._scratch)
        for run in os.listdir(runs):
            sockets.difference_update(_lines(b"%s/%s/sockets" % (runs, run)))
        for process in self._traced if sockets else ():  # one that got its port without a `bind`
            sockets -= _open_files(process)
        return not sockets


def _rows(table: str) -> list[list[bytes]]:
    return [line.split() for line in _lines(b"/proc/net/" + table.encode())[1:]]


def _lines(file: bytes) -> list[bytes]:
    try:
        with open(file, "rb") as lines:
            return lines.read().splitlines()
    except FileNotFoundError:
        return []


def _open_files(process: int) -> set[bytes]:
    folder = b"/proc/%d/fd/" % process
    try:
        return {os.readlink(folder + name) for name in os.listdir(folder)}
    except OSError:
        return set()
