"""The LaTeX that stands in titles and names."""

import re
import unicodedata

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
_COMMAND = re.compile(r"\\(?:([A-Za-z]+)\s*|(.))|[{}$]|(?<=\w)_(?=[\w{])")


def from_latex(text: str) -> str:
    """The letters of a title, for comparing it. Accents and styles are dropped."""
    return _COMMAND.sub(_meaning, text)


def _meaning(match: re.Match[str]) -> str:
    name, symbol = match[1] or "", match[2] or ""
    if name in ("i", "j", "TeX", "LaTeX", "log", "ln", "exp"):
        return name
    try:
        return unicodedata.lookup(
            f"greek small letter {name.lower().removeprefix('var')}".replace("mbda", "mda")
        )
    except KeyError:
        return _LETTERS.get(name, symbol if symbol in "&%#" else "")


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
