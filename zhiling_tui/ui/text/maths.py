"""LaTeX as Unicode. A formula is converted whole or not at all, so that nothing is ever half lost."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from zhiling_tui.ui.text.symbols import ACCENTS, FONTS, FUNCTION, RELATIONS, SCRIPTS, SYMBOLS

_DEEPEST = 20
_DELIMITED = re.compile(r"\$\$(.+)\$\$|\$(.+)\$|\\\((.+)\\\)|\\\[(.+)\\\]", re.DOTALL)
_LINES = re.compile(
    r"\\begin\{(align(?:ed)?|gather(?:ed)?|equation|split)(\*?)\}(.+)\\end\{\1\2\}", re.DOTALL
)
_WORDS = r"\\(text|textrm|mathrm|operatorname)\*?\{([^\\{}$^_~]*)\}"
_TOKEN = re.compile(rf"{_WORDS}|\\(?:left|right)\.|\\[A-Za-z]+|\\.|\s+|.", re.DOTALL)
_UNSEEN = re.compile(
    r"\\(?:(?:left|right)\.?|middle|mathrm|mathit|[bB]igg?[lr]?|(?:display|text)style|(?:no)?limits|!)"
)
_SPACE = re.compile(r"\s+|~|\\(?:[,;:\s]|q?quad)")
# What stands between delimiters without being maths: prices, snake_case, a loose end. Also x^10, a slip.
_DOUBTFUL = re.compile(r"^[\d.,]+[kKMB]?,?\s+[A-Za-z]{2}|_[A-Za-z]{2}(?![_^])|[_^]\d\d|(?<![_^\\])[-/:=]$")
_ONE_THING = re.compile(
    rf"[\d.]+|√?[d∂]?\w[\u0300-\u036f′{''.join([*SCRIPTS['^'].values(), *SCRIPTS['_'].values()])}]*|∞"
)
_LOOSE = {*"+-=<>,;", *RELATIONS.values()}  # these bind less tightly than a division


class _UnfaithfulError(Exception):
    pass


@dataclass
class _Atom:
    text: str
    # "apart" would run into a letter after it; "fraction" and "root" need brackets among other factors.
    kind: Literal["plain", "apart", "function", "fraction", "root"] = "plain"
    scripts: str = ""
    bracketed: str = ""


def readable(written: str) -> str:
    """A formula with its delimiters: as Unicode if that says exactly the same, else as written."""
    if not (match := _DELIMITED.fullmatch(written.strip())):
        return written
    source = match[match.lastindex or 0].strip()
    evident = re.search(r"[\\^_=<>+]", source)
    if _DOUBTFUL.search(source) or (not evident and (match[4] or re.search(r"[A-Za-z]{3}|\.\*", source))):
        return written
    lines = [source]
    if block := _LINES.fullmatch(source):
        if re.search(r"\\\\\s*[\[*]", source):
            return written
        lines = [re.sub(r"(?<!\\)&", " ", line) for line in block[3].split("\\\\") if line.strip()]
    with suppress(_UnfaithfulError):
        return "\n".join(_Reader(line).formula() for line in lines) or written
    return written


class _Reader:
    def __init__(self, source: str) -> None:
        self._tokens = [match[0] for match in _TOKEN.finditer(source)][::-1]
        self._depth = 0

    def formula(self) -> str:
        self._tokens.insert(0, "")
        return _joined(self._until(""))

    def _next(self) -> str:
        if not self._tokens:
            raise _UnfaithfulError
        return self._tokens.pop()

    def _until(self, end: str) -> list[_Atom]:
        atoms: list[_Atom] = []
        while (token := self._next()) != end:
            if token in SCRIPTS:
                while atoms and atoms[-1].text == " ":
                    atoms.pop()
                atoms.append(self._scripted(atoms.pop() if atoms else _Atom(""), token))
            else:
                atoms += self._atoms(token)
        return atoms

    def _argument(self) -> str:
        while (token := self._next()).isspace():
            pass
        if not (text := _joined(self._atoms(token))):
            raise _UnfaithfulError
        return text

    def _atoms(self, token: str) -> list[_Atom]:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise _UnfaithfulError
        if token == "{":
            atoms = self._until("}") or [_Atom("")]
        else:
            atoms = [] if _UNSEEN.fullmatch(token) else [self._atom(token)]
        self._depth -= 1
        return atoms

    def _atom(self, token: str) -> _Atom:
        if token in SYMBOLS:
            return _Atom(SYMBOLS[token])
        if _SPACE.fullmatch(token):
            return _Atom("\u00a0" if token.endswith("quad") else " ")
        if re.fullmatch(FUNCTION, token):
            return _Atom(token[1:], "function")
        if words := re.fullmatch(_WORDS, token):
            return _Atom(words[2].replace("\n", " "), "function" if words[1] == "operatorname" else "plain")
        if token in ("\\frac", "\\dfrac", "\\tfrac"):
            above, below = self._argument(), self._argument()
            if above.startswith("√") and not above.endswith(")"):
                above = f"({above})"
            text = f"{above if above.isalnum() else _grouped(above)}/{_grouped(below)}"
            return _Atom(text, "fraction", bracketed=f"({text})")
        if token == "\\sqrt":
            return self._root()
        if token in FONTS:
            return _Atom("".join(_in_font(letter, FONTS[token]) for letter in self._argument()))
        if token in ACCENTS and len(letter := self._argument()) == 1:
            return _Atom(letter + ACCENTS[token])
        if len(token) != 1 or token in "\\}^_&%#$`" or token >= "\u2e80":
            raise _UnfaithfulError
        return _Atom("′" if token == "'" else token)

    def _root(self) -> _Atom:
        sign = "√"
        if self._tokens[-1:] == ["["]:
            self._next()
            if not (sign := {"2": "√", "3": "∛", "4": "∜"}.get(_joined(self._until("]")), "")):
                raise _UnfaithfulError
        inner = self._argument()
        text = sign + (inner if len(inner) == 1 or inner.isdecimal() else f"({inner})")
        return _Atom(text, "root", bracketed=f"{sign}({inner})")

    def _scripted(self, base: _Atom, mark: str) -> _Atom:
        if mark in base.scripts:
            raise _UnfaithfulError
        text = f"({base.text})" if base.bracketed else base.text
        kind: Literal["plain", "apart", "function"] = "function" if base.kind == "function" else "plain"
        script = self._argument()
        tight = re.sub(r" ?([-+=→]) ?", r"\1", script)
        if mark == "^" and tight in ("∘", "′", "′′", "†"):
            text += tight.replace("∘", "°")
        elif all(each in SCRIPTS[mark] for each in tight) and base.kind != "apart":
            text += "".join(SCRIPTS[mark][each] for each in tight)
        else:
            text += mark + (tight if len(tight) == 1 else f"({tight})")
            kind = "function" if kind == "function" else "apart"
        return _Atom(text, kind, base.scripts + mark)


def _joined(atoms: list[_Atom]) -> str:
    seen = [index for index, atom in enumerate(atoms) if atom.text.strip(" ")]
    texts = [atom.text for atom in atoms]
    for place, index in enumerate(seen):
        atom = atoms[index]
        before = atoms[seen[place - 1]].text if place else "("
        after = atoms[seen[place + 1]].text if place + 1 < len(seen) else ")"
        ends = after in _LOOSE or after in (*")]}.", "\u00a0")
        if atom.kind == "fraction" and before.isdecimal():
            raise _UnfaithfulError  # two and a half, or two halves?
        starts = before in _LOOSE or before in (*"([{", "\u00a0")
        if (atom.kind == "fraction" and not (starts and ends)) or (atom.kind == "root" and not ends):
            texts[index] = atom.bracketed
        elif atom.kind in ("function", "apart"):
            lead = " " if atom.kind == "function" and before[-1].isalnum() else ""
            gap = "" if ends or (after in "([" and atom.kind == "function") else " "
            texts[index] = lead + atom.text + gap
    return re.sub(" ?\u00a0 ?", "   ", re.sub(" +", " ", "".join(texts)).replace("∂ ", "∂")).strip()


def _grouped(text: str) -> str:
    one_call = re.fullmatch(r"√?\([^()]*\)", text)
    return text if one_call or _ONE_THING.fullmatch(text) else f"({text})"


def _in_font(letter: str, font: str) -> str:
    name = re.sub(r"LATIN |LETTER ", "", unicodedata.name(letter, ""))
    with suppress(KeyError):
        return unicodedata.lookup(f"{font} {name}")
    raise _UnfaithfulError
