"""Replacing API keys by a placeholder: in whole texts, in clipped ones, and in those that come in pieces."""

from collections.abc import Collection

HIDDEN_KEY = "[hidden key]"
# Clipping leaves a key's start or end. This much of one is hidden too; less may be a vendor's public prefix.
_FRAGMENT = 16
_FRAGMENT_BEFORE_ELLIPSIS = 8


def redact(text: str, keys: Collection[str]) -> str:
    longest_first = sorted(keys, key=len, reverse=True)  # one key may be the start of another
    for key in longest_first:
        text = text.replace(key, HIDDEN_KEY)
    for key in longest_first:
        text = _hide_end(_hide_start(text, key), key)
    return text


def holds_key(text: str, keys: Collection[str]) -> bool:
    return redact(text, keys) != text


def _hide_start(text: str, key: str) -> str:
    start, rest = key[:_FRAGMENT], key[_FRAGMENT:]
    first, *following = text.split(start)
    text = HIDDEN_KEY.join([first, *(part.removeprefix(_common_prefix(part, rest)) for part in following)])
    if key[:_FRAGMENT_BEFORE_ELLIPSIS] in text:
        for size in range(_FRAGMENT_BEFORE_ELLIPSIS, len(start)):
            text = text.replace(f"{key[:size]}…", f"{HIDDEN_KEY}…")
    return text


def _hide_end(text: str, key: str) -> str:
    rest, end = key[:-_FRAGMENT], key[-_FRAGMENT:]
    *leading, last = text.split(end)
    return HIDDEN_KEY.join([*(part.removesuffix(_common_suffix(part, rest)) for part in leading), last])


def _common_prefix(one: str, other: str) -> str:
    while not one.startswith(other):
        other = other[:-1]
    return other


def _common_suffix(one: str, other: str) -> str:
    while not one.endswith(other):
        other = other[1:]
    return other


class StreamRedactor:
    """Redacts a text that comes in pieces, by holding back an end that may be the start of a key."""

    def __init__(self) -> None:
        self.held = ""

    def feed(self, piece: str, keys: Collection[str]) -> str:
        """What is safe to pass on now."""
        text = self.held + piece
        cut = min((_unfinished_key_at(text, key) for key in keys), default=len(text))
        while (start := _whole_key_across(text, cut, keys)) is not None:
            cut = start
        self.held = text[cut:]
        return redact(text[:cut], keys)

    def finish(self, keys: Collection[str]) -> str:
        """What was held back."""
        held, self.held = self.held, ""
        return redact(held, keys)


def _unfinished_key_at(text: str, key: str) -> int:
    """Where an end of `text` begins that more text could make into `key`; its length if there is none."""
    at = text.find(key[0], max(0, len(text) - len(key) + 1))
    while at >= 0 and not key.startswith(text[at:]):
        at = text.find(key[0], at + 1)
    return at if at >= 0 else len(text)


def _whole_key_across(text: str, cut: int, keys: Collection[str]) -> int | None:
    """Where a key begins that a cut here would split. A key may end with the letters that start one."""
    starts = (text.find(key, max(0, cut - len(key) + 1), cut + len(key) - 1) for key in keys)
    return next((start for start in starts if start >= 0), None)
