"""Telling pictures by their first bytes, whatever their files are called."""

import re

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
