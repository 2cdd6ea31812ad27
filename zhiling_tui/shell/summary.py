"""A few words on a command's output, for its folded row. The last line is often only noise."""

import re

from zhiling_tui.base.language import tr
from zhiling_tui.base.text import one_line

LOOKED_AT = 30  # last lines
_VERDICT = re.compile(
    r"\b\d+ (?:passed|failed|passing|failing|errors?|tests? passed)\b|^(?:OK|FAILED|PASS|FAIL|ok\s)(?:\b|\s)"
    r"|^(?:Success|All checks passed|BUILD \w+|test result:|added \d+ package)"
)
_ERROR = re.compile(r"(?i:\b(?:fatal|error)\b[^:\s]{0,12}:)|\w(?:Error|Exception)\b|not found|No such file")


def telling_line(last_lines: str, total: int, ok: bool) -> str:
    """A test runner's verdict, a failure's error, the only line, or else how many there are."""
    lines = [line.strip("= \t") for line in reversed(last_lines.split("\n")) if line.strip("= \t")]
    for pattern in (_VERDICT,) if ok else (_VERDICT, _ERROR):
        if found := next(filter(pattern.search, lines), ""):
            return one_line(found, 80)
    if ok and len(lines) > 1:
        return tr(f"{total:,} lines", f"{total:,} 行输出")
    return one_line(lines[0], 80) if lines else ""
