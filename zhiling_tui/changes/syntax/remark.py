"""What the result of an edit says about the file's syntax."""

import re
import subprocess

from zhiling_tui.base.encoding import decode
from zhiling_tui.base.text import one_line, storable
from zhiling_tui.changes.syntax.parsers import Fault, parser_for

LARGEST_CHECKED = 2**19


def syntax_remark(path: str, before: bytes, after: bytes) -> str:
    """Empty unless the file now has an error that it did not show before."""
    if before == after or max(len(before), len(after)) > LARGEST_CHECKED:
        return ""
    old, new = _text(before), _text(after)
    if not new.strip() or not (parse := parser_for(path, new)):
        return ""
    try:
        if not (fault := parse(new)):
            return ""
        earlier = parse(old) if old.strip() else None
    except (RecursionError, MemoryError, ValueError, OSError, subprocess.TimeoutExpired):
        return "\n[Its syntax could not be checked.]"
    if earlier and _identity(earlier, old) == _identity(fault, new):
        return ""
    number, line = _line_of(fault, new)
    where = storable(f"line {number}: {one_line(fault.message, 300)}\n{number}\t{line[:200]}")
    if earlier:  # a parser stops at the first error, so this one may have lain behind the other
        return f"\nThe file did not parse before this edit either. Its first error is now at {where}"
    return f"\nThe file now has a syntax error at {where}"


def _text(data: bytes) -> str:
    decoded = decode(data)
    return re.sub(r"\r\n?", "\n", storable(decoded.text)) if decoded else ""


def _line_of(fault: Fault, text: str) -> tuple[int, str]:
    """An error at the end of the file is put on its last line."""
    lines = text.removesuffix("\n").split("\n")
    number = max(1, min(fault.line, len(lines)))
    return number, lines[number - 1]


def _identity(fault: Fault, text: str) -> tuple[str, str]:
    """What stays the same when lines are added around an error."""
    is_at_end = fault.line > text.removesuffix("\n").count("\n") + 1
    return re.sub(r"\d+", "", fault.message), "" if is_at_end else _line_of(fault, text)[1].strip()
