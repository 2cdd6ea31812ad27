"""The calls that name a socket address. With no network, a session's commands can reach only each other."""

import errno
import os
import stat
import struct

from zhiling_tui.shell.launcher.libc import failure
from zhiling_tui.shell.tracer.listeners import Listeners
from zhiling_tui.shell.tracer.mounts import Refused, status_of
from zhiling_tui.shell.tracer.rewrite import Rewrite, Verdict
from zhiling_tui.shell.tracer.thread import AT_FDCWD, Thread
from zhiling_tui.shell.tracer.view import View

_UNIX, _INET, _INET6 = (struct.pack("H", family) for family in (1, 2, 10))
_LONGEST_ADDRESS, _LONGEST_UNIX_PATH = 128, 107
_IPV6_LEVEL, _MESSAGE_SIZE, _MOST_MESSAGES = 41, 64, 1024  # a message is a struct mmsghdr
_LOOPBACK, _LOOPBACK6, _IPV4_IN_IPV6 = bytes([127, 0, 0, 1]), bytes(15) + b"\1", bytes(10) + b"\xff\xff"

_DOCKER_DNS = bytes([127, 0, 0, 11])  # firewall rules lead from it to the network, with no listener to see


class Sockets:
    """Checks and redirects the addresses that a command binds, connects and sends to."""

    def __init__(
        self, view: View, listeners: Listeners, shortcuts: bytes, services: list[bytes], network: bool
    ) -> None:
        self._view, self._listeners = view, listeners
        self._shortcuts = shortcuts  # a folder with a short name, for links to those with long ones
        self._services = tuple(services)  # sockets of the host that commands may use
        self._network = network  # whether Internet addresses are left alone
        self._ipv6_only: set[bytes] = set()

    def set_option(self, thread: Thread) -> None:
        if thread.int_argument(1) == _IPV6_LEVEL and any(thread.read(thread.argument(3), 4)):
            self._ipv6_only.add(thread.host_of(thread.int_argument(0)))

    def bind(self, thread: Thread) -> Verdict:
        address = _read_address(thread, thread.argument(1), thread.int_argument(2))
        self._listeners.note_bound(thread.host_of(thread.int_argument(0)))
        if path := _unix_path(address):
            location = self._view.locate(thread, AT_FDCWD, path, follow=False)
            if status_of(location.host):
                raise failure(errno.EADDRINUSE)
            return _with_address(1, self._unix_address(location.mount.prepare_new(location.path)))
        if self._network or not (host := _internet_host(address)) or _is_loopback(host):
            return None
        if any(host):
            raise Refused(errno.EADDRNOTAVAIL, "network")
        if len(host) == 4:  # "every interface" becomes loopback, so that no other machine can connect
            return _with_address(1, address[:4] + _LOOPBACK + address[8:])
        is_ipv6_only = thread.host_of(thread.int_argument(0)) in self._ipv6_only
        loopback = _LOOPBACK6 if is_ipv6_only else _IPV4_IN_IPV6 + _LOOPBACK
        return _with_address(1, address[:8] + loopback + address[24:])

    def connect(self, thread: Thread, index: int) -> Verdict:
        """Also `sendto`. The address is the argument at `index`, and its length the next."""
        address = _read_address(thread, thread.argument(index), thread.int_argument(index + 1))
        checked = self._checked(thread, address)
        return None if checked is address else _with_address(index, checked)

    def send_message(self, thread: Thread) -> None:
        self._check_message(thread, thread.argument(1))

    def send_messages(self, thread: Thread) -> None:
        for number in range(min(thread.int_argument(2), _MOST_MESSAGES)):
            self._check_message(thread, thread.argument(1) + number * _MESSAGE_SIZE)

    def _check_message(self, thread: Thread, header: int) -> None:
        pointer, length = struct.unpack("qi", thread.read(header, 12).ljust(12, b"\0"))
        address = _read_address(thread, pointer, length)
        if self._checked(thread, address) is not address:
            raise failure(errno.EOPNOTSUPP)  # it would take a new header; `connect` and `sendto` work

    def _checked(self, thread: Thread, address: bytes) -> bytes:
        """The address to use in its place."""
        if path := _unix_path(address):
            location = self._view.locate(thread, AT_FDCWD, path, follow=True)
            is_own = location.mount.writable and location.host != location.path
            is_socket = stat.S_ISSOCK(os.lstat(location.host).st_mode)
            if is_socket and not (is_own or location.path.startswith(self._services)):
                raise Refused(errno.ECONNREFUSED, "host_service", location.path)
            return address if location.direct else self._unix_address(location.host)
        if address[:2] == _UNIX and not self._listeners.own_name(address[3:]):
            raise Refused(errno.ECONNREFUSED, "host_service", b"@" + address[3:].rstrip(b"\0"))
        if not self._network and (host := _internet_host(address)):
            if (any(host) and not _is_loopback(host)) or host.endswith(_DOCKER_DNS):
                raise Refused(errno.ENETUNREACH, "network")
            if not self._listeners.own_port(port := int.from_bytes(address[2:4], "big")):
                raise Refused(errno.ECONNREFUSED, "host_service", b"port %d" % port)
        return address

    def _unix_address(self, host: bytes) -> bytes:
        if len(host) > _LONGEST_UNIX_PATH:
            folder, _, name = host.rpartition(b"/")
            shortcut = b"%s/.%x" % (self._shortcuts, hash(folder) & 0xFFFFFFFFFF)
            if not os.path.lexists(shortcut):
                os.symlink(folder, shortcut)
            host = shortcut + b"/" + name
        if len(host) > _LONGEST_UNIX_PATH:
            raise failure(errno.ENAMETOOLONG)
        return _UNIX + host + b"\0"


def _read_address(thread: Thread, pointer: int, length: int) -> bytes:
    return thread.read(pointer, min(length, _LONGEST_ADDRESS)) if pointer and length > 0 else b""


def _with_address(index: int, address: bytes) -> Rewrite:
    return Rewrite({index: address, index + 1: len(address)})


def _unix_path(address: bytes) -> bytes:
    """Empty for an abstract name, too."""
    return address[2:].partition(b"\0")[0] if address[:2] == _UNIX else b""


def _internet_host(address: bytes) -> bytes:
    return address[4:8] if address[:2] == _INET else address[8:24] if address[:2] == _INET6 else b""


def _is_loopback(host: bytes) -> bool:
    return host == _LOOPBACK6 or (host[:-4] in (b"", _IPV4_IN_IPV6) and host[-4:-3] == _LOOPBACK[:1])
