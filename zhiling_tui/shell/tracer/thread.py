"""A traced thread: its registers, its memory, and what /proc tells of it."""

import ctypes
import errno
import os

from zhiling_tui.shell.launcher.libc import failure, libc
from zhiling_tui.shell.tracer.processor import this_processor

PROCESSOR = this_processor()
AT_FDCWD = -100
_GET_REGISTERS, _SET_REGISTERS, _GENERAL_REGISTERS = 0x4204, 0x4205, 1
_SHORT_PATH, _LONGEST_PATH = 256, 4096
_Registers = ctypes.c_long * PROCESSOR.register_count
_Vector = ctypes.c_long * 2  # struct iovec

ptrace = libc.ptrace
ptrace.argtypes, ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


class Process:
    """What the threads of one program share. It ends when the program exits or starts another."""

    def __init__(self, id: int, thread: int) -> None:
        self.id = id
        self.memory = os.open(f"/proc/{thread}/mem", os.O_RDWR)
        self.spare_pages: list[tuple[int, int]] = []  # the address and size of each that we mapped into it


class Thread:
    """A thread that is stopped in a system call."""

    def __init__(self, id: int, process: Process) -> None:
        self.id = id
        self.process = process
        self.registers = _Registers()
        self._vector = _Vector(ctypes.addressof(self.registers), ctypes.sizeof(self.registers))
        self._vector_address = ctypes.addressof(self._vector)

    def load_registers(self) -> None:
        if ptrace(_GET_REGISTERS, self.id, _GENERAL_REGISTERS, self._vector_address):
            raise failure(errno.ESRCH)

    def store_registers(self) -> None:
        ptrace(_SET_REGISTERS, self.id, _GENERAL_REGISTERS, self._vector_address)

    def change_call(self, number: int) -> None:
        """To another system call, or to none with -1. It counts once the registers are stored."""
        if PROCESSOR.number_register_set is None:
            self.registers[PROCESSOR.number] = number
        else:
            value = ctypes.c_int(number)
            vector = _Vector(ctypes.addressof(value), ctypes.sizeof(value))
            ptrace(_SET_REGISTERS, self.id, PROCESSOR.number_register_set, ctypes.addressof(vector))

    def argument(self, index: int) -> int:
        value: int = self.registers[PROCESSOR.arguments[index]]
        return value

    def int_argument(self, index: int) -> int:
        """A C `int`, which leaves the upper half of its register undefined."""
        return ((self.argument(index) + 2**31) & 0xFFFFFFFF) - 2**31

    def text_argument(self, index: int) -> bytes:
        address = self.registers[PROCESSOR.arguments[index]]
        text, end, _ = self.read(address, _SHORT_PATH).partition(b"\0")
        if not end:
            text, end, _ = self.read(address, _LONGEST_PATH).partition(b"\0")
        if not end:
            raise failure(errno.ENAMETOOLONG)
        return text

    def read(self, address: int, size: int) -> bytes:
        """Fewer bytes come back where the memory ends."""
        try:
            return os.pread(self.process.memory, size, address)
        except OSError:
            raise failure(errno.EFAULT) from None

    def write(self, address: int, data: bytes) -> None:
        try:
            written = os.pwrite(self.process.memory, data, address)
        except OSError:
            written = -1
        if written != len(data):
            raise failure(errno.EFAULT)

    def link_to(self, descriptor: int) -> bytes:
        """The link in /proc to an open file, or to the working folder."""
        if descriptor == AT_FDCWD:
            return b"/proc/%d/cwd" % self.id
        return b"/proc/%d/fd/%d" % (self.id, descriptor)

    def host_of(self, descriptor: int) -> bytes:
        try:
            return os.readlink(self.link_to(descriptor))
        except FileNotFoundError:
            raise failure(errno.EBADF) from None

    def position_of(self, descriptor: int) -> int:
        return int(proc_field(f"{self.id}/fdinfo/{descriptor}", b"pos"))

    def umask(self) -> int:
        return int(proc_field(f"{self.id}/status", b"Umask"), 8)


def proc_field(file: str, name: bytes) -> bytes:
    """A value from one of /proc's files of `name: value` lines."""
    with open(f"/proc/{file}", "rb", buffering=0) as lines:
        rest = (b"\n" + lines.read(4096)).partition(b"\n" + name + b":")[2]
    if not rest:
        raise failure(errno.ESRCH)  # a thread that was killed in its call has lost some lines
    return rest.split(None, 1)[0]
