"""The tracer's loop: wait for a thread to stop, deal with it, and let it go on."""

import ctypes
import errno
import os
import select
import time

from zhiling_tui.shell.launcher.libc import DIE_WITH_PARENT, SIGKILL, prctl
from zhiling_tui.shell.tracer.copying import SlowCopy
from zhiling_tui.shell.tracer.mounts import Refused
from zhiling_tui.shell.tracer.rewrite import RewrittenCall
from zhiling_tui.shell.tracer.thread import PROCESSOR, Process, Thread, proc_field, ptrace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from zhiling_tui.shell.launcher.inbox import Inbox
    from zhiling_tui.shell.tracer.handlers import Handler

_CONTINUE, _UNTIL_RETURN, _EVENT_MESSAGE, _SEIZE, _LISTEN = 7, 24, 0x4201, 0x4206, 0x4208  # ptrace requests
_FORK, _VFORK, _CLONE, _EXEC, _SECCOMP, _GROUP_STOP = 1, 2, 3, 4, 7, 128  # ptrace events
_MARK_RETURNS, _KILL_IF_TRACER_DIES = 1, 0x100000
_OPTIONS = sum(1 << event for event in (_FORK, _VFORK, _CLONE, _EXEC, _SECCOMP))
_SIGTRAP, _SIGSYS, _RETURNED, _THREADS_TOO = 5, 31, 0x85, 0x40000000
_MEMORY_S = 1.0  # how long anything about the disk is remembered


class Tracer:
    """Serves all the threads of one command, until its first process ends or the worker hangs up."""

    def __init__(
        self,
        handlers: "dict[str, Handler]",
        traced: set[int],
        refusals: dict[str, bytes],
        forget: "Callable[[], None]",
    ) -> None:
        numbers = PROCESSOR.numbers
        self._handlers = {numbers[name]: handle for name, handle in handlers.items() if name in numbers}
        self._traced, self._refusals = traced, refusals
        self._forget, self._forget_at = forget, 0.0
        self._threads: dict[int, Thread] = {}
        self._processes: dict[int, Process] = {}
        self._rewritten: dict[int, RewrittenCall] = {}
        self._copying: dict[
            int, tuple[bytes, list[Thread]]
        ] = {}  # by the copying process: who waits for what

    def seize(self, command: int) -> None:
        if ptrace(_SEIZE, command, 0, _OPTIONS | _MARK_RETURNS | _KILL_IF_TRACER_DIES):
            raise OSError(ctypes.get_errno(), f"ptrace: {os.strerror(ctypes.get_errno())}")
        self._traced.add(command)

    def run(self, command: int, control: int, inbox: "Inbox") -> int | None:
        """The command's exit status, or None if the worker hung up. No process of it is left."""

        # One blocking call is quickest, so an edit or the hang-up is turned into the end of a child.
        def watch() -> int:
            return _fork_helper(lambda: select.select([control, inbox.descriptor], [], []))

        watcher = watch()
        while True:
            id, status = os.waitpid(-1, _THREADS_TOO)
            if status & 0xFF == 0x7F:
                self._on_stop(id, status >> 16, status >> 8 & 0xFF)
                continue
            self._on_end(id, code := os.waitstatus_to_exitcode(status))
            if id == watcher and inbox.serve():
                self._forget()
                watcher = watch()
            elif id in (command, watcher):
                self._end_all({*self._traced, *self._copying, watcher} - {id})
                return None if id == watcher else code if code >= 0 else 128 - code

    def _on_stop(self, id: int, event: int, signal: int) -> None:
        if event == _SECCOMP:
            self._on_call(id)
        elif signal == _RETURNED:
            self._on_return(id)
        elif event == _GROUP_STOP:  # or a new thread's first stop
            self._traced.add(id)
            ptrace(_CONTINUE if signal == _SIGTRAP else _LISTEN, id, 0, 0)
        elif event:
            other = ctypes.c_ulong()  # the new child, or the id that this thread had before its `execve`
            ptrace(_EVENT_MESSAGE, id, 0, ctypes.addressof(other))
            if event == _EXEC:
                self._drop(other.value)
                self._drop(id)
                self._traced.add(id)
            elif _is_ours(other.value):  # it may have come and gone already
                self._traced.add(other.value)
            ptrace(_CONTINUE, id, 0, 0)
        else:
            ptrace(_CONTINUE, id, 0, signal)

    def _on_call(self, id: int) -> None:
        if (now := time.monotonic()) > self._forget_at:
            self._forget_at = now + _MEMORY_S
            self._forget()
        try:
            thread = self._threads.get(id) or self._meet(id)
            thread.load_registers()
        except OSError:  # it is gone, or cannot be read and so cannot be served
            _kill(id)
            return
        try:
            verdict = self._handlers[thread.registers[PROCESSOR.number]](thread)
            if verdict is None:
                ptrace(_CONTINUE, id, 0, 0)
            elif isinstance(verdict, int):
                _answer(thread, verdict)
            else:
                self._rewritten[id] = RewrittenCall(thread, verdict)
                ptrace(_UNTIL_RETURN, id, 0, 0)
        except SlowCopy as copy:
            self._wait_for(copy, thread)
        except OSError as error:
            if isinstance(error, Refused):
                self._refusals[error.reason] = error.subject
            _answer(thread, -(error.errno or errno.EIO))

    def _on_return(self, id: int) -> None:
        try:
            if call := self._rewritten.pop(id, None):
                call.finish()
        except OSError:
            _kill(id)
        ptrace(_CONTINUE, id, 0, 0)

    def _on_end(self, id: int, code: int) -> None:
        self._drop(id)
        if code == -_SIGSYS:
            self._refusals["32-bit"] = b""
        for thread in self._copying.pop(id, (b"", []))[1]:
            if thread.id in self._threads and code:
                _answer(thread, -code if code > 0 else -errno.EIO)
            elif thread.id in self._threads:
                self._on_call(thread.id)

    def _meet(self, id: int) -> Thread:
        group = int(proc_field(f"{id}/status", b"Tgid"))
        if group not in self._processes:
            self._processes[group] = Process(group, id)
        thread = self._threads[id] = Thread(id, self._processes[group])
        return thread

    def _drop(self, id: int) -> None:
        self._traced.discard(id)
        self._threads.pop(id, None)
        self._rewritten.pop(id, None)
        if process := self._processes.pop(id, None):
            os.close(process.memory)

    def _wait_for(self, copy: SlowCopy, thread: Thread) -> None:
        for staged, waiting in self._copying.values():
            if staged == copy.staged:
                waiting.append(thread)
                return
        self._copying[_fork_helper(copy.run)] = (copy.staged, [thread])

    def _end_all(self, known: set[int]) -> None:
        """A process that was being made meanwhile shows itself by stopping."""
        for id in known:
            _kill(id)
        while True:
            try:
                id, status = os.waitpid(-1, _THREADS_TOO)
            except ChildProcessError:
                return
            if os.WIFSTOPPED(status):
                _kill(id)


def _answer(thread: Thread, result: int) -> None:
    """The call is not made."""
    thread.change_call(-1)
    thread.registers[PROCESSOR.result] = result
    thread.store_registers()
    ptrace(_CONTINUE, thread.id, 0, 0)


def _is_ours(id: int) -> bool:
    """A child or a tracee that has not been reaped. After that, its id may be another's."""
    try:
        os.waitid(os.P_PID, id, os.WEXITED | os.WNOHANG | os.WNOWAIT | _THREADS_TOO)
    except OSError:
        return False
    return True


def _kill(id: int) -> None:
    if _is_ours(id):
        os.kill(id, SIGKILL)


def _fork_helper(work: "Callable[[], object]") -> int:
    """An untraced child, whose exit status is 0 or an errno."""
    if helper := os.fork():
        return helper
    code = errno.EIO
    try:
        prctl(DIE_WITH_PARENT, SIGKILL)
        work()
        code = 0
    except OSError as error:
        code = error.errno or code
    finally:
        os._exit(code)
