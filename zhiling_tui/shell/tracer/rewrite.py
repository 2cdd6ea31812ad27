"""Letting a system call run with other arguments, in a way that its program cannot notice."""

import struct

from zhiling_tui.shell.tracer.thread import PROCESSOR, Thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

Argument = int | bytes | list[int | bytes]  # a number, data to point to, or an array such as `argv`
_PAGE_SIZE = 16384
_READ_WRITE, _PRIVATE_ANONYMOUS = 3, 0x22


class Rewrite:
    """A handler's order to run the call differently. `then` may change its result or what it filled in."""

    def __init__(
        self, arguments: dict[int, Argument], call: str = "", then: "Callable[[int], int] | None" = None
    ) -> None:
        self.arguments = arguments
        self.call = call  # another call to make instead
        self.then = then


# What a handler answers: None lets the call through, and a number is its result, with nothing run.
Verdict = Rewrite | int | None


class RewrittenCall:
    """A call that is running with changed registers. They are put back when it returns.

    New text goes into a page that is mapped for the purpose. The space below the stack pointer will not do,
    since Go keeps other goroutines' stacks there. A process with no spare page is first made to map one,
    and then repeats its call.
    """

    def __init__(self, thread: Thread, rewrite: Rewrite) -> None:
        self._thread, self._then = thread, rewrite.then
        self._before = thread.registers[:]
        self._page: tuple[int, int] | None = None
        self._mapping_size = 0
        self._data = bytearray()
        if needed := sum(map(_size, rewrite.arguments.values())):
            spare = thread.process.spare_pages
            if spare and spare[-1][1] >= needed:
                self._page = spare.pop()
            else:
                self._mapping_size = max(needed, _PAGE_SIZE)
                mapping = (0, self._mapping_size, _READ_WRITE, _PRIVATE_ANONYMOUS, -1, 0)
                rewrite = Rewrite(dict(enumerate(mapping)), "mmap")
        values = {index: self._place(value) for index, value in rewrite.arguments.items()}
        if self._page:
            thread.write(self._page[0], bytes(self._data))
        for index, value in values.items():
            thread.registers[PROCESSOR.arguments[index]] = value
        if rewrite.call:
            thread.change_call(PROCESSOR.numbers[rewrite.call])
        thread.store_registers()

    def finish(self) -> None:
        thread, registers = self._thread, self._thread.registers
        thread.load_registers()
        result = registers[PROCESSOR.result]
        registers[:] = [*self._before]
        if self._page:
            thread.process.spare_pages.append(self._page)
        if self._mapping_size and result > 0:
            thread.process.spare_pages.append((result, self._mapping_size))
            registers[PROCESSOR.number_to_repeat] = registers[PROCESSOR.number]
            registers[PROCESSOR.counter] -= PROCESSOR.instruction_size
        else:
            registers[PROCESSOR.result] = self._then(result) if self._then and result >= 0 else result
        thread.store_registers()

    def _place(self, value: Argument) -> int:
        if isinstance(value, int):
            return value
        if isinstance(value, list):
            value = struct.pack(f"{len(value) + 1}q", *map(self._place, value), 0)
        assert self._page
        address = self._page[0] + len(self._data)
        self._data += value.ljust(_size(value), b"\0")
        return address


def _size(value: Argument) -> int:
    """With a closing NUL, and rounded up so that the next value is aligned."""
    if isinstance(value, list):
        return 8 * (len(value) + 2) + sum(map(_size, value))
    return 0 if isinstance(value, int) else (len(value) + 8) & ~7
