"""Filling a command's text in: `$ARGUMENTS`, `$0`, named arguments, variables and inline commands."""

import re
import shlex
from collections.abc import Mapping, Sequence

# A fence opened with `!`, or `!` before backticks.
INLINE_COMMAND = re.compile(r"^```![^\n]*\n(.*?)\n```|(?<!\S)!`([^`\n]+)`", re.DOTALL | re.MULTILINE)
_PLACEHOLDER = re.compile(
    r"(\\?)\$(?:ARGUMENTS\[(\d{1,4})\]|(\d{1,4})(?!\d)|\{(\w+)\}|([A-Za-z_][A-Za-z0-9_]*))"
)


def split_words(typed: str) -> list[str]:
    try:
        return shlex.split(typed)
    except ValueError:  # an apostrophe in plain speech
        return typed.split()


def fill(text: str, typed: str, names: Sequence[str], variables: Mapping[str, str]) -> str:
    words = split_words(typed)
    named = {name: "".join(words[at : at + 1]) for at, name in enumerate(names)} | {"ARGUMENTS": typed}

    def value(match: re.Match[str]) -> str:
        escaped, indexed, numbered, variable, name = match.groups()
        if number := indexed or numbered:
            found = words[int(number)] if int(number) < len(words) else None
        else:
            found = variables.get(variable) if variable else named.get(name)
        if escaped:
            return match[0][1:] if number or found is not None else match[0]
        return match[0] if found is None else found

    return _PLACEHOLDER.sub(value, text)


def takes_all(text: str) -> bool:
    """Otherwise what was typed is appended, so that none of it is lost."""
    return bool(re.search(r"(?<!\\)\$ARGUMENTS(?!\[)", text))
