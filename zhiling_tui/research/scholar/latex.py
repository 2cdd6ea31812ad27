"""The LaTeX that stands in titles and names."""

import contextlib
import logging
import re
import unicodedata
from functools import cache
from typing import Any

_ACCENTS = dict(
    zip(
        "`'^~=u.\"rHvdck",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328",
        strict=True,
    )
)
_LETTERS = {
    "l": "ł",
    "L": "Ł",
    "o": "ø",
    "O": "Ø",
    "ss": "ß",
    "ae": "æ",
    "AE": "Æ",
    "oe": "œ",
    "aa": "å",
    "AA": "Å",
}
_PUNCTUATION = {"–": "--", "—": "---", "‐": "-", "‘": "`", "’": "'", "“": "``", "”": "''"}
_BARE_SPECIAL = re.compile(r"(?<!\\)[%&]")  # in a title these are text, not a comment or a table's column
_GROUPING = re.compile(r"[{}$]|(?<=\w)_(?=[\w{])")


def from_latex(text: str) -> str:
    """A title as plain text, for comparing it. LaTeX that cannot be read stays as it is."""
    if "\\" in text:
        with contextlib.suppress(Exception):  # a command that lacks its argument raises any kind
            text = _converter().latex_to_text(_BARE_SPECIAL.sub(r"\\\g<0>", text))
    return _GROUPING.sub("", text)


@cache
def _converter() -> Any:
    from pylatexenc import latex2text

    logging.getLogger("pylatexenc").addHandler(logging.NullHandler())  # else it warns on the terminal
    logos = [latex2text.MacroTextSpec(name, name) for name in ("TeX", "LaTeX")]
    commands = latex2text.get_default_latex_context_db()
    commands.add_context_category("logos", macros=logos, prepend=True)
    commands.set_unknown_macro_spec(latex2text.MacroTextSpec("", discard=False))  # keeps \texttt's text
    return latex2text.LatexNodes2Text(commands)


def with_latex_accents(text: str) -> str:
    """For a file whose encoding cannot hold the text. What has no command stays as it is."""
    commands = {letter: f"{{\\{name}}}" for name, letter in _LETTERS.items()} | _PUNCTUATION
    marks = {mark: name for name, mark in _ACCENTS.items()}

    def spelled(character: str) -> str:
        base, *rest = list(unicodedata.normalize("NFD", character))
        if base.isascii() and len(rest) == 1 and rest[0] in marks:
            return f"{{\\{marks[rest[0]]}{{{base}}}}}"
        return commands.get(character, character)

    return "".join(map(spelled, text))
