"""Syntax colours. Pygments loads on first use, and then only the lexer that is needed."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from rich.segment import Segment

from zhiling_tui.ui.theme import style

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_LONGEST_LINE = 5000  # lexers can take minutes over minified or generated text
_ROLES = {
    "Comment": "syntax.comment",
    "Comment.Preproc": "syntax.keyword",
    "Comment.PreprocFile": "syntax.string",
    "Keyword": "syntax.keyword",
    "Keyword.Constant": "syntax.number",
    "Keyword.Type": "syntax.type",
    "Operator.Word": "syntax.keyword",
    "Literal.String": "syntax.string",
    "Literal.Number": "syntax.number",
    "Name.Attribute": "syntax.type",
    "Name.Builtin": "syntax.function",
    "Name.Builtin.Pseudo": "text",
    "Name.Class": "syntax.type",
    "Name.Decorator": "syntax.type",
    "Name.Exception": "syntax.type",
    "Name.Function": "syntax.function",
    "Name.Tag": "syntax.function",
    "Generic.Deleted": "removed",
    "Generic.Inserted": "added",
    "Generic.Heading": "accent",
    "Generic.Subheading": "accent",
    "Generic.Prompt": "muted",
}


def highlight(code: str, *, language: str = "", filename: str = "") -> Iterator[list[Segment]]:
    """One list for each item of `code.split("\\n")`, with its characters unchanged, lexed as it is read."""
    line: list[Segment] = []
    for text, role in _runs(code, _lexer(language.lower(), filename.rpartition("/")[2])):
        look = style(role)
        for index, part in enumerate(text.split("\n")):
            if index:
                yield line
                line = []
            if line and line[-1].style == look:
                line[-1] = Segment(line[-1].text + part, look)
            elif part:
                line.append(Segment(part, look))
    yield line


def highlighted_spans(code: str, filename: str) -> list[list[tuple[str, str]]]:
    """Each line's texts with their theme roles, which outlast a change of theme."""
    lines: list[list[tuple[str, str]]] = [[]]
    for text, role in _runs(code, _lexer("", filename.rpartition("/")[2])):
        first, *others = text.split("\n")
        lines[-1].append((first, role))
        lines += [[(part, role)] for part in others]
    return lines


def _runs(code: str, lexer: "Lexer | None") -> Iterator[tuple[str, str]]:
    done = 0
    if lexer and max(map(len, code.split("\n"))) <= _LONGEST_LINE:
        source = code + "\n"
        for _, token, text in lexer.get_tokens_unprocessed(source):
            if not source.startswith(text, done):  # a few lexers drop or rewrite text
                break
            yield code[done : done + len(text)], _role(token)
            done += len(text)
    yield code[done:], "text"


@cache
def _role(token: tuple[str, ...]) -> str:
    names = (".".join(token[:length]) for length in range(len(token), 0, -1))
    return next((_ROLES[name] for name in names if name in _ROLES), "text")


@lru_cache(256)
def _lexer(language: str, filename: str) -> "Lexer | None":
    if not language and not filename:
        return None
    from pygments.lexers import find_lexer_class, get_all_lexers

    known = list(get_all_lexers(plugins=False))
    names = [name for name, aliases, _, _ in known if language in aliases]
    filename = filename or f"file.{language}"
    for spelling in (filename, filename.lower()):
        names = names or [name for name, _, globs, _ in known if any(_matches(spelling, g) for g in globs)]
    classes = [found for name in names if (found := find_lexer_class(name))]
    return max(classes, key=lambda found: found.priority)() if classes else None


def _matches(filename: str, glob: str) -> bool:
    """Like `fnmatch`, without compiling a thousand patterns that are only names or endings."""
    rest = glob.removeprefix("*")
    if "*" in rest or "[" in rest:
        return fnmatchcase(filename, glob)
    return filename == glob if rest == glob else filename.endswith(rest)
