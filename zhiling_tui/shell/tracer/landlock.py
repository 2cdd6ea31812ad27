"""Landlock beneath the tracer: the kernel refuses a write that a fault in the tracer would let through."""

import os
import struct

from zhiling_tui.shell.launcher.libc import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_ASK_VERSION, _PATH_BENEATH = 1, 1
_WRITE_FILE, _MAKE_AND_REMOVE, _MOVE_BETWEEN_FOLDERS, _TRUNCATE = 0x2, 0x1FF0, 0x2000, 0x4000
_SIGNALS = 2
# The versions that brought these in. Before the first, Landlock forbids all moves between folders.
KNOWS_MOVES, _KNOWS_TRUNCATE, _KNOWS_SIGNALS = 2, 3, 6


def landlock_version() -> int:
    """0 where the kernel has no Landlock."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def restrict_writes(version: int, folders: list[bytes]) -> None:
    """From now on, this process and its descendants change only these folders, and signal only each other."""
    on_files = _WRITE_FILE | (_TRUNCATE if version >= _KNOWS_TRUNCATE else 0)
    everything = on_files | _MAKE_AND_REMOVE | (_MOVE_BETWEEN_FOLDERS if version >= KNOWS_MOVES else 0)
    handled = struct.pack("QQQ", everything, 0, _SIGNALS if version >= _KNOWS_SIGNALS else 0)
    ruleset = call("syscall", _CREATE_RULESET, handled, len(handled), 0, doing="Landlock")
    rights = dict.fromkeys(folders, everything) | {b"/dev": on_files, b"/proc": on_files}
    for folder, allowed in rights.items():
        descriptor = os.open(folder, os.O_PATH)
        rule = struct.pack("=Qi", allowed, descriptor)
        call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0, doing="Landlock")
        os.close(descriptor)
    call("syscall", _RESTRICT_SELF, ruleset, 0, doing="Landlock")
    os.close(ruleset)
