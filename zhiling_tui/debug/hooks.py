"""Finding hooks in text, and taking them out."""

import ast
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

MARKER = "ZHILING_DEBUG_HOOK"
# The marker opens a comment. Anywhere else in one, it is only being talked about.
_MARKED = re.compile(
    rf"(?=(?:#+|//+|/\*+|!|--|%+|;+|<!--|\(\*|^[Cc*](?=\s))\s*(?:H\d+:?\s+)?{MARKER}(?!\w)"
    r"[\s:_-]*(?:(?P<edge>BEGIN|END)\b)?(?P<rest>.*))"
)
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`""")
_LONGEST_LINE = 4000
_SHELL = (".sh", ".bash", ".zsh", ".slurm")  # a here-document is often a program of its own
_PROSE = (
    ".md",
    ".markdown",
    ".rst",
    ".txt",
    ".log",
    ".json",
    ".jsonl",
    ".csv",
    ".tsv",
    ".patch",
    ".diff",
    ".ipynb",
)


@dataclass(frozen=True)
class Hook:
    """The range of lines that one debug hook takes up in a file."""

    start: int
    end: int  # past its last line
    closed: bool = True  # a BEGIN or an END that lacks its partner is a hook of one line, and not closed


def split_lines(text: str) -> list[str]:
    """A lone CR ends a line too, or one hook would take a whole file with it."""
    return io.StringIO(text, newline="").readlines()


def find_hooks(path: str, lines: Sequence[str]) -> list[Hook]:
    """By the look of each line alone. `outside_strings` also rules out those in long strings."""
    hooks: list[Hook] = []
    begun = None
    prose = path.lower().endswith(_PROSE) and not path.endswith("CMakeLists.txt")
    for number, line in enumerate(() if prose else lines):
        edge = _edge(line) if MARKER in line and len(line) < _LONGEST_LINE else None
        if edge == "BEGIN":
            begun = number
            hooks.append(Hook(number, number + 1, closed=False))
        elif edge == "END" and begun is not None:
            hooks = [*(hook for hook in hooks if hook.start < begun), Hook(begun, number + 1)]
            begun = None
        elif edge is not None:
            hooks.append(Hook(number, number + 1, closed=not edge))
    return hooks


def _edge(line: str) -> str | None:
    """BEGIN, END, "" for a hook of one line, or None."""
    strings = [match.span() for match in _QUOTED.finditer(line)]
    for match in _MARKED.finditer(line):
        if any(start < match.start() < end for start, end in strings):
            continue
        before = line[: match.start()].strip()
        if "grep " in before and line.startswith("--", match.start()):  # a script that looks for hooks
            continue
        has_code = bool(before or re.search(r"\*/\s*\S", match["rest"])) and not re.match("# |//", before)
        if match["edge"] or has_code or re.fullmatch(r"\W*(H\d+)?\W*", match["rest"]):
            return match["edge"] or ""
        return None
    return None


def outside_strings(path: str, lines: Sequence[str], hooks: list[Hook]) -> list[Hook]:
    """Without those that the language's lexer places in a string, such as an example in a docstring."""
    if not hooks or path.endswith(_SHELL):
        return hooks
    from pygments.lexers import get_lexer_for_filename
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_for_filename(path, stripnl=False)
    except ClassNotFound:
        return hooks
    quoted, commented, number = set(), set(), 0
    for kind, text in lexer.get_tokens("".join(lines[: hooks[-1].end + 200])):
        for offset, part in enumerate(text.split("\n") if MARKER in text else ()):
            if MARKER in part and str(kind).startswith("Token.Literal.String"):
                quoted.add(number + offset)
            elif MARKER in part and str(kind).startswith("Token.Comment"):
                commented.add(number + offset)
        number += text.count("\n")
    return [hook for hook in hooks if hook.start not in quoted - commented]


def open_brackets(line: str) -> int:
    code = _QUOTED.sub("", line).partition(MARKER)[0]
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def hook_lines(hooks: Collection[Hook]) -> set[int]:
    return {number for hook in hooks for number in range(hook.start, hook.end)}


def without(path: str, lines: Sequence[str], gone: set[int], restored: dict[int, str]) -> str:
    """The text less the lines `gone`, with what `restored` gives in the place of some."""
    text = _joined(lines, gone, restored)
    if path.endswith(".py") and not parse(text) and (tree := parse("".join(lines))):
        # A formatter has wrapped a hook, and left the marker on only its last line.
        simple = (node for node in ast.walk(tree) if isinstance(node, ast.Expr | ast.Assign | ast.ImportFrom))
        wrapped = [
            range(node.lineno - 1, end) for node in simple if (end := node.end_lineno or 0) - 1 in gone
        ]
        if parse(mended := _joined(lines, gone.union(*wrapped), restored)):
            return mended
    return text


def _joined(lines: Sequence[str], gone: set[int], restored: dict[int, str]) -> str:
    kept = (restored.get(number, "") if number in gone else line for number, line in enumerate(lines))
    text = "".join(line if line.endswith(("\n", "\r")) else f"{line}\n" for line in kept if line)
    return text if not lines or lines[-1].endswith(("\n", "\r")) else unended(text)


def unended(text: str) -> str:
    return text.removesuffix("\n").removesuffix("\r")


def parse(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
