"""Reading text in the encoding it was saved in, and writing it back byte for byte."""

import codecs
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.language import tr
from zhiling_tui.base.text import storable

_SAMPLE = 8192
_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_NAMES = {"latin-1": "Latin-1", "cp1252": "Windows-1252"}
_CONTROLS = bytes([*range(7), *range(14, 27), *range(28, 32)])


@dataclass(frozen=True)
class Decoded:
    """A file's text, without its BOM. Bytes that its encoding cannot explain are lone surrogates."""

    text: str
    codec: str
    bom: bytes = b""
    errors: str = "strict"

    @property
    def name(self) -> str:
        name = _NAMES.get(self.codec) or re.sub("-(?=[LB]E)", "", self.codec.upper())
        return f"{name} with BOM" if self.bom else name

    def encode(self, text: str) -> bytes:
        """`text` as this file would hold it."""
        try:
            return self.bom + text.encode(self.codec, self.errors)
        except UnicodeEncodeError as error:
            character = text[error.start]
            raise Refusal(
                f"The file is in {self.name}, which cannot hold {character!r} (U+{ord(character):04X}). "
                "Nothing was changed. Leave it out, use an escape, or ask the user to convert the file."
            ) from None


def decode(data: bytes) -> Decoded | None:
    """The text in `data`, or None if it is binary. `decoded.encode(decoded.text) == data` always holds."""
    for bom, codec in _BOMS:
        if data.startswith(bom):
            return _try(data, codec, bom) or _try(data, codec, bom, _keep_strays(codec))
    if b"\0" in data:
        return _unmarked_utf16(data)
    if decoded := _try(data, "utf-8"):
        return decoded
    if _has_many_controls(data):
        return None
    sample = _non_ascii_sample(data)
    scores = {"utf-8": _utf8_score(sample), "gbk": _gbk_score(sample), "latin-1": _latin_score(sample)}
    best = max(scores, key=scores.__getitem__)
    if best == "gbk":
        decoded = _try(data, "gbk") or _try(data, "gb18030")
    elif best == "latin-1" and re.search(rb"[\x80-\x9f]", data):
        decoded = _try(data, "cp1252")
    return decoded or _try(data, best, errors="surrogateescape") or _try(data, "latin-1")


def read_text(path: Path, limit: int) -> str:
    """A file that the user edits by hand, with LF line ends. A missing one raises OSError."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise UserError(
            tr(
                f"{path} is not a regular file. Replace it with one.",
                f"{path} 不是普通文件，请换成文本文件。",
            )
        )
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise UserError(
            tr(f"{path} is over {limit:,} bytes. Shorten it.", f"{path} 超过 {limit:,} 字节，请精简内容。")
        )
    decoded = decode(data)
    if decoded is None:
        raise UserError(
            tr(f"{path} is not text. Save it as UTF-8.", f"{path} 不是文本文件，请以 UTF-8 编码保存。")
        )
    return storable(decoded.text).replace("\r\n", "\n").replace("\r", "\n")


def _keep_strays(codec: str) -> str:
    return "surrogateescape" if codec == "utf-8" else "surrogatepass"


def _try(data: bytes, codec: str, bom: bytes = b"", errors: str = "strict") -> Decoded | None:
    try:
        text = data[len(bom) :].decode(codec, errors)
        exact = codec == "utf-8" or bom + text.encode(codec, errors) == data
    except UnicodeError:
        return None
    return Decoded(text, codec, bom, errors) if exact and "\0" not in text else None


def _has_many_controls(data: bytes) -> bool:
    head = data[:_SAMPLE]
    return len(head) - len(head.translate(None, _CONTROLS)) > 1 + len(head) // 25


def _unmarked_utf16(data: bytes) -> Decoded | None:
    """Without a BOM, UTF-16 shows as NULs on one side of most byte pairs."""
    head = data[:_SAMPLE]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) < max(3, len(head) // 5) or min(even, odd) * 8 > max(even, odd):
        return None
    decoded = _try(data, "utf-16-le" if odd > even else "utf-16-be")
    return decoded if decoded and "".join(decoded.text[:_SAMPLE].split()).isprintable() else None


def _non_ascii_sample(data: bytes) -> bytes:
    """The first stretches of bytes that tell encodings apart, each with the words around it."""
    sample = bytearray()
    for match in re.finditer(rb"[\x80-\xff][^\n]*", data):
        sample += data[max(0, match.start() - 12) : match.start()].rpartition(b"\n")[2]
        sample += match[0][:_SAMPLE] + b"\n"
        if len(sample) > _SAMPLE:
            break
    return bytes(sample)


# Each score gives about 1 to a non-ASCII byte that is natural in its encoding, and less to an odd one.


def _utf8_score(sample: bytes) -> float:
    score = 0.0
    for character in re.findall(r"[^\0-\x7f]", sample.decode("utf-8", "surrogateescape")):
        if not "\udc80" <= character <= "\udcff":
            size = len(character.encode())
            score += size * (1.4 if size > 2 or character <= "\xff" else 0.9)
    return score


def _gbk_score(sample: bytes) -> float:
    score = 0.0
    for unit in re.findall(rb"[\x81-\xfe](?:[0-9][\x81-\xfe][0-9]|[\x40-\x7e\x80-\xfe])|[\x80-\xff]", sample):
        if len(unit) == 1:
            score -= 1
        elif len(unit) == 4:
            score += 2 if unit[0] in b"\x81\x82\x94\x95" else 0
        elif unit[0] < 0xA1 or unit[1] < 0xA1 or unit[0] > 0xF7:  # outside GB2312
            score += 1 if unit[1] >= 0x80 else 0.5
        else:
            score += 2 if unit[0] <= 0xD7 else 1.4  # the common characters come first
    return score


def _latin_score(sample: bytes) -> float:
    score = 0.9 * sample.count(b"\xa0")  # a no-break space parts words
    for word in re.findall(r"[A-Za-z\x80-\x9f\xa1-\xff]+", sample.decode("latin-1")):
        letters = re.sub(r"[^A-Za-z\xc0-\xff]", "", word)
        regular = letters.islower() or letters.istitle() or letters.isupper()
        for run in re.findall(r"[\x80-\xff]+", word):
            if re.search(r"[\x81-\x84\x86-\x90\x98\x9a-\x9f]", run):
                weight = 0.1
            elif len(run) == 1:
                weight = 0.9
            elif len(run) <= 3 and min(run) >= "\xc0" and regular and run != word:
                weight = 1.1 if len(word) >= 5 and not word.endswith(run) else 0.85
            else:
                weight = 0.6 if len(run) == 2 else 0.2
            score += weight * len(run)
    return score
