"""A key as it is shown, and as a person may spell it."""

import re
import string
import unicodedata
from functools import cache

from textual.binding import Binding
from textual.keys import format_key

_SHOWN = {"escape": "esc", "pageup": "pgup", "pagedown": "pgdn", "enter": "enter", "backspace": "backspace"}
_MOVING = ("up", "down", "left", "right", "home", "end", "pageup", "pagedown", "insert", "delete")
_SPELLINGS = {"return": "enter", "回车": "enter", "空格": "space", "pgdown": "pagedown", "ins": "insert"}


def key_name(key: str) -> str:
    *held, key = key.split("+")
    return "+".join([*held, _SHOWN.get(key) or format_key(key)])


@cache
def possible_keys() -> dict[str, str]:
    """What `terminal/input.py` can tell apart: Textual's name for it, by spelling."""
    special = [*_MOVING, *(f"f{number}" for number in range(1, 13))]
    signs = {
        sign: next(iter(Binding.make_bindings([(sign, "")]))).key if sign != "," else "comma"
        for sign in string.punctuation
    }
    names = [*string.ascii_letters, *string.digits, *signs.values(), "enter", "escape", "tab", "shift+tab"]
    names += ["space", "backspace", *(f"ctrl+{c}" for c in string.ascii_lowercase if c not in "him")]
    names += [f"ctrl+{signs[sign]}" for sign in "\\]^_"]
    names += [held + key for held in ("", "shift+", "ctrl+", "alt+", "ctrl+shift+") for key in special]
    found = {spelling: name for name in names for spelling in (name, key_name(name))}
    found |= {f"shift+{letter}": letter.upper() for letter in string.ascii_lowercase}
    found |= {f"{held}+enter": "ctrl+j" for held in ("shift", "ctrl", "alt")}
    return found | signs | _SPELLINGS | {"ctrl+space": "ctrl+@"}


def spelled_keys(value: object) -> list[str]:
    """`Ctrl-R, F5` and `[^r, f5]` both give `ctrl+r` and `f5`. A single letter keeps its case."""
    if isinstance(value, list):
        return [key for each in value for key in spelled_keys(each)]
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if len(text) == 1:
        return [text]
    keys = re.split(r"[,、\s]+", re.sub(r"(?<=\w\w)\s*[-+]\s*(?=\S)", "+", text))
    return [
        key if len(key) == 1 else re.sub(r"^(\^|c-|control\+)", "ctrl+", key.lower()) for key in keys if key
    ]
