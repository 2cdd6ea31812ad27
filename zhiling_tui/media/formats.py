"""Telling pictures by their first bytes, whatever their files are called."""

import re

LARGEST_FILE = 64 << 20
_MAGIC = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "bmp": rb"BM....\0\0\0\0",
    "tiff": rb"II\*\0|MM\0\*",
}


def format_of(head: bytes) -> str:
    """`png`, `jpeg` and so on by the first 12 bytes, or nothing."""
    return next((name for name, magic in _MAGIC.items() if re.match(magic, head[:12], re.DOTALL)), "")


def endings_of(head: bytes) -> list[str]:
    """What a file of this picture may end in, the usual ending first."""
    kind = format_of(head)
    return {"jpeg": [".jpg", ".jpeg"], "tiff": [".tif", ".tiff"]}.get(kind, [f".{kind}"])
