"""Where Markdown's signs belong to a path, a name or a number, and so must stay on screen."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.rules_inline import StateInline

_REACH = 200  # characters of a word that are looked at, on each side
_RUN = re.compile(r"\*+|_+|[\\\[]")
_WORD_START, _WORD_END = re.compile(r"[!-~]*\Z"), re.compile(r"[!-~]*")
_NAME = re.compile(r"__\w+__|(?<!\w)_\w+_\w+_|/|\.[A-Za-z_]|\w\(")
# A lone backslash before a letter escapes nothing, so whoever wrote this word meant none as an escape.
_WINDOWS_PATH = re.compile(r"(?<!\\)\\[A-Za-z0-9]|(?<![A-Za-z])[A-Z]:\\(?!\\)")
_OPERAND_END, _OPERAND_START = re.compile(r"[A-Za-z0-9)\]]"), re.compile(r"[A-Za-z0-9(]")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ |:>-]+")
_CODE = re.compile(r"(`+)[^`]+\1")
_BAR = re.compile(r"(?<!\\)\|")


def literal_signs(state: "StateInline", silent: bool) -> bool:
    """An inline rule, to be tried before those that would take the sign as markup."""
    source, at = state.src, state.pos
    if not (run := _RUN.match(source, at, state.posMax)):
        return False
    start = _WORD_START.search(source, max(0, at - _REACH), at)
    end = _WORD_END.match(source, run.end(), run.end() + _REACH)
    before, after = start[0] if start else "", end[0] if end else ""
    if run[0][0] == "*":
        opened = sum(
            each.marker == ord("*") and each.length == len(run[0]) for each in state.delimiters[-50:]
        )
        is_literal = _is_glob_or_product(before, len(run[0]), after, opened // len(run[0]) % 2 == 1)
    elif run[0][0] == "_":
        is_literal = bool(_NAME.search(before + run[0] + after))
    elif run[0] == "[":  # `handlers[0](event)` is no link
        is_literal = bool(_OPERAND_END.fullmatch(before[-1:])) and "](http" not in after
    else:
        is_pattern = after.startswith(".") and not before.isdecimal()
        is_literal = is_pattern or bool(_WINDOWS_PATH.search(f"{before}\\{after}"))
    if is_literal:
        state.pending += "" if silent else run[0]
        state.pos = run.end()
    return is_literal


def _is_glob_or_product(before: str, length: int, after: str, would_close: bool) -> bool:
    if length == 1 and re.match(r"\.\w", after):
        return True
    if would_close:
        return False
    if after.startswith("/*"):
        return True
    if before.endswith(("/", "_", ".")) and not before.endswith("*/"):
        return True
    return bool(_OPERAND_END.fullmatch(before[-1:]) and (_OPERAND_START.match(after) or after[:1] == "/"))


def with_whole_cells(text: str) -> str:
    """A bar in a cell's code parts no cells. Cells beyond the heading's would vanish, so join the last."""
    if "|" not in text:
        return text
    lines, columns = text.split("\n"), 0
    for number, line in enumerate(lines):
        if not line.strip():
            columns = 0
        elif number and not columns and _TABLE_RULE.fullmatch(line):
            columns = len(re.findall("-+", line))
            lines[number - 1] = _whole_row(lines[number - 1], columns)
        elif columns:
            lines[number] = _whole_row(line, columns)
    return "\n".join(lines)


def _whole_row(row: str, columns: int) -> str:
    row = _CODE.sub(lambda code: _BAR.sub(r"\\|", code[0]), row).rstrip()
    inner = [bar.start() for bar in _BAR.finditer(row[:-1]) if row[: bar.start()].strip(" >")]
    for at in reversed(inner[columns - 1 :]):
        row = f"{row[:at]}\\{row[at:]}"
    return row
