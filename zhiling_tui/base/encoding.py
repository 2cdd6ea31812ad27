"""Reading text in the encoding it was saved in, and writing it back byte for byte."""

import codecs
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from zhiling_tui.base.errors import Refusal, UserError
from zhiling_tui.base.language import language, tr
from zhiling_tui.base.text import storable

_SAMPLE = 8192
_DETECTED_BYTES = 2**15
_FEW_BYTES = 8  # four hanzi
_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# The detector's names are the web's, where each stands for a family that Python has several codecs for.
_CODECS = {
    "gb18030": ("gbk", "gb18030"),
    "shift_jis": ("cp932", "shift_jis"),
    "big5": ("cp950", "big5hkscs"),
    "euc-kr": ("cp949",),
    "windows-1252": ("cp1252",),
}
_NAMES = {
    "latin-1": "Latin-1",
    "cp1252": "Windows-1252",
    "cp932": "Shift-JIS",
    "shift_jis": "Shift-JIS",
    "cp950": "Big5",
    "big5hkscs": "Big5-HKSCS",
    "cp949": "EUC-KR",
}
_NON_ASCII = re.compile(r"[^\0-\x7f]")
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
        name = name.replace("WINDOWS", "Windows")
        return f"{name} with BOM" if self.bom else name

    @property
    def guessed(self) -> bool:
        """Neither valid UTF-8 nor a BOM vouches for the encoding."""
        return self.codec != "utf-8" and not self.bom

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
    if _is_damaged_utf8(sample):
        return _try(data, "utf-8", errors="surrogateescape")
    return _legacy(data, _detect(sample))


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
    """The first stretches of bytes that tell encodings apart, each with the words before it."""
    sample = bytearray()
    for match in re.finditer(rb"[\x80-\xff][^\n]*\n?", data):
        sample += data[max(0, match.start() - 12) : match.start()].rpartition(b"\n")[2] + match[0]
        if len(sample) > _DETECTED_BYTES:
            break
    return bytes(sample[:_DETECTED_BYTES])


def _is_damaged_utf8(sample: bytes) -> bool:
    """Such as output that was cut inside a character. One bad byte makes the detector rule UTF-8 out."""
    characters = _NON_ASCII.findall(sample.decode("utf-8", "replace"))
    # Other encodings often make a two-byte character by chance, so those count for less.
    whole = sum(1 / 3 if "\u0100" <= each < "\u0800" else 1 for each in characters if each != "\ufffd")
    return whole >= characters.count("\ufffd")


def _detect(sample: bytes) -> str:
    """The name of the likeliest legacy encoding, in lower case."""
    from chardetng_py import EncodingDetector

    # Without the hint, a few hanzi in GBK are often missed. With it, even a long Shift-JIS file is GBK.
    is_short = sum(byte > 0x7F for byte in sample) <= _FEW_BYTES
    hint = b"cn" if is_short and language() == "zh" else None
    detector = EncodingDetector()
    detector.feed(sample, last=False)  # the sample may end inside a character
    return str(detector.guess(tld=hint, allow_utf8=False)).lower()


def _legacy(data: bytes, name: str) -> Decoded | None:
    candidates = _CODECS.get(name, (name,))
    if name == "windows-1252" and not re.search(rb"[\x80-\x9f]", data):
        candidates = ("latin-1",)
    for errors in ("strict", "surrogateescape"):
        for codec in candidates:
            if decoded := _try(data, codec, errors=errors):
                return decoded
    return _try(data, "latin-1")  # it gives any bytes back
