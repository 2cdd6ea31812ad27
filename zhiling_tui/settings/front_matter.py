"""The front matter of other agents' files, read key by key: much of it is not valid YAML as a whole."""

import contextlib
import re

import yaml

_FRONT_MATTER = re.compile(r"---+[^\S\n]*\n(.*?)^(?:---+|\.\.\.)[^\S\n]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"^([A-Za-z][\w-]*)[^\S\n]*[:：]", re.MULTILINE)
_LONGEST_QUOTED = 8192
_ITEM = re.compile(r"""(?:\([^)]*\)|\{[^}]*\}|[^\s,，\[\]"'])+""")


def split_loosely(text: str) -> tuple[dict[str, str], str]:
    """Each key, in lower case with hyphens, with its value on one line; and the body."""
    match = _FRONT_MATTER.match(text)
    if not match:
        return {}, text
    _, *parts = _KEY.split(match[1])
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return {key.lower().replace("_", "-"): _value(raw) for key, raw in pairs}, text[match.end() :].strip()


def _value(raw: str) -> str:
    raw = re.sub(r"\n#.*", "", raw).strip()
    if raw.startswith(('"', "'")) and len(raw) < _LONGEST_QUOTED:
        with contextlib.suppress(yaml.YAMLError, ValueError, OverflowError, RecursionError):
            if isinstance(quoted := yaml.load(raw, yaml.BaseLoader), str):
                raw = quoted
    return " ".join(re.sub(r"\A[|>][-+\d]*[^\S\n]*(#.*)?(\n|\Z)", "", raw).split())


def word(fields: dict[str, str], key: str) -> str:
    return fields.get(key, "").partition(" #")[0]


def items(fields: dict[str, str], key: str) -> list[str]:
    """A list, written with commas, spaces, brackets or dashes."""
    return [item for item in _ITEM.findall(word(fields, key)) if item != "-"]
