"""Cutting the terminal's bytes into keys, pastes and answers. No byte can end the app or turn into text."""

import codecs
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_PASTE_END, _ANSWER = b"\x1b[201~", b"\x1b[0n"
_TOKEN = re.compile(
    rb"(?P<paste>\x1b\[200~)"
    rb"|\x1b\[M(?P<old_mouse>...)"
    rb"|(?P<traits>\x1b\[\?[\d;]*c|\x1b\[6;\d+;\d+t)"
    rb"|(?P<sequence>\x1b\[\[[A-E]|\x1b\[(?![M\[])[0-?]*[ -/]*[@-~]|\x1bO\d?[A-Za-z])"
    rb"|(?P<report>\x1b[\]P_][^\x07\x1b]*(?:\x07|\x1b\\))"
    rb"|(?P<unfinished>\x1b(?:\[M.{0,2}|\[\[|\[[0-?]*[ -/]*|O|(?:P>\||_Gi=)[^\x1b]*\x1b?)?\Z)"
    rb"|(?P<alt>\x1b[ -~](?=\x1b|\Z)|\x1b[\r\x7f]|\x1b\x1b\[[A-D])"  # with more text behind, it was Escape
    rb"|(?P<text>[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]+)"
    rb"|.",
    re.DOTALL,
)
_CSI_U = re.compile(r"\x1b\[(?P<code>\d{1,7})[\d:]*(?:;(?P<held>\d{0,3})[\d:]*)?(?:;(?P<text>[\d:]+))?u")
_XTERM_OTHER = re.compile(r"\x1b\[27;(?P<held>\d{1,3});(?P<code>\d{1,7})(?P<text>)~")
_SHIFT, _CONTROL = 1, 4
_LINES = re.compile(r"[\r\n]+[^\r\n]")
_LONGEST_TYPED = 64
# A short line that comes at once may be typing on a slow link. But this is how a TeX error, a Fortran
# comment and a Markdown picture begin, and as keys they would start a shell command.
_NOT_A_COMMAND = re.compile(r"[!！](?:\s+\S|[!\[>])")


class Token(NamedTuple):
    """One piece of terminal input, such as a key, a paste or the terminal's answer to a query.

    A `key` is one character or sequence. A `burst` came too fast to be typed, yet not as a paste.
    """

    kind: Literal["key", "paste", "burst", "answer", "report", "invalid"]
    text: str = ""


class Input:
    """A parser that turns the terminal's bytes into tokens."""

    def __init__(self) -> None:
        self.unfinished = b""
        self._paste: bytearray | None = None
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._in_burst = False

    def feed(self, data: bytes) -> Iterator[Token]:
        data, self.unfinished, at = self.unfinished + data, b"", 0
        while at < len(data):
            if self._paste is not None:
                start = max(0, len(self._paste) - len(_PASTE_END))
                self._paste += (
                    _PASTE_END if data == b"\x03" else data[at:]
                )  # ctrl+c, should the end never come
                if (end := self._paste.find(_PASTE_END, start)) < 0:
                    return
                pasted, data, at = bytes(self._paste[:end]), bytes(self._paste[end + len(_PASTE_END) :]), 0
                self._paste = None
                yield from _paste(pasted)
            elif match := _TOKEN.match(data, at):
                at = match.end()
                yield from self._tokens(match.lastgroup, match[match.lastgroup or 0])

    def pause(self) -> Iterator[Token]:
        """Nothing has come for a moment. That is how a lone Escape is known, and the end of a burst."""
        self._in_burst = False
        if self.unfinished == b"\x1b":
            self.unfinished = b""
            yield Token("key", "\x1b")

    def give_up(self) -> Iterator[Token]:
        """Nothing has come for long, so the rest of a sequence never will."""
        rest, self.unfinished = self.unfinished, b""
        if len(rest) == 2:
            yield from (Token("key", key) for key in rest.decode())

    def _tokens(self, kind: str | None, data: bytes) -> Iterator[Token]:
        if kind == "paste":
            self._paste = bytearray()
        elif kind == "unfinished":
            self.unfinished = data
        elif kind == "text":
            yield from self._text(self._decode(data))
        elif kind == "old_mouse":
            button, x, y = (byte - 32 for byte in data)
            released = button & 0b1100011 == 3
            yield Token("key", f"\x1b[<{0 if released else button};{x};{y}{'m' if released else 'M'}")
        elif data == _ANSWER:
            yield Token("answer")
        elif kind in ("report", "traits"):
            yield Token("report", data.decode("latin-1"))
        else:
            yield from (Token("key", key) for key in _plain_keys(data.decode()))

    def _text(self, text: str) -> Iterator[Token]:
        if "\ufffd" in text:
            text = text.replace("\ufffd", "")
            yield Token("invalid")
        self._in_burst = self._in_burst or bool(_LINES.search(text))
        if self._in_burst:
            yield Token("burst", text)
            return
        line = text.rstrip("\r\n")
        if len(line) > _LONGEST_TYPED or _NOT_A_COMMAND.match(line):
            yield Token("burst", line)
            text = text[len(line) :]
        # Text boxes take no key that Python calls unprintable, such as a full-width space.
        yield from (Token("key" if key.isascii() or key.isprintable() else "paste", key) for key in text)


def _paste(data: bytes) -> Iterator[Token]:
    yield from [Token("answer")] * data.count(_ANSWER)
    text = data.replace(_ANSWER, b"").decode("utf-8", "replace")
    yield Token("paste", text)
    if "\ufffd" in text:
        yield Token("invalid")


def _plain_keys(sequence: str) -> list[str]:
    """A key as an old terminal would send it. Enter with anything held is a newline."""
    if not (match := _CSI_U.fullmatch(sequence) or _XTERM_OTHER.fullmatch(sequence)):
        return ["\n" if sequence == "\x1b\r" else sequence.replace("\x1b\x1b[", "\x1b[1;5")]
    code, held = int(match["code"]), max(int(match["held"] or 1) - 1, 0) & 0b111
    if code == 13 and held:
        return ["\n"]
    if code == 9 and held == _SHIFT:
        return ["\x1b[Z"]
    if held & _CONTROL:
        return [chr(code & 31)] if 64 <= code < 127 else []
    codes = [int(each[:8]) for each in (match["text"] or "").split(":") if each] or [code]
    return [chr(each) for each in codes if 0 < each < 0xD800 or 0xF900 <= each < 0x110000]
