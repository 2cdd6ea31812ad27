"""A session's pictures, each under the SHA-256 of its file, which is also its name in the changeset."""

import hashlib
from pathlib import Path

import msgspec

from zhiling_tui.base.files import write_atomically
from zhiling_tui.base.paths import private_folder
from zhiling_tui.media.charts.preview import Preview
from zhiling_tui.media.formats import format_of
from zhiling_tui.sessions.events import DAMAGE

LONGEST_SIDE = 1568  # models scale larger pictures down, or refuse them
_LARGEST_COPY = 3 << 20  # under 5 MB in base64


def is_picture(head: bytes) -> bool:
    return bool(format_of(head))


def keep(folder: Path, data: bytes, preview: Preview | None = None) -> str:
    """Returns the key. A chart needs only its preview, so it may be SVG or PDF. Call it from a thread."""
    key = hashlib.sha256(data).hexdigest()
    if preview:
        keep_preview(folder, key, preview)
    if is_picture(data) or not is_kept(folder, key):
        keep_copy(folder, key, data)
    return key


def is_kept(folder: Path, key: str) -> bool:
    return any((folder / f"{key}.{kind}").exists() for kind in ("preview", "picture"))


def keep_copy(folder: Path, key: str, picture: bytes) -> None:
    """Also how a PDF or an SVG looks, under that file's key."""
    if not (copy := folder / f"{key}.picture").exists():
        small = _small_copy(picture)
        private_folder(folder)
        write_atomically(copy, small, mode=0o600)


def keep_preview(folder: Path, key: str, preview: Preview) -> None:
    write_atomically(private_folder(folder) / f"{key}.preview", msgspec.json.encode(preview), mode=0o600)


def for_model(folder: Path, key: str) -> tuple[str, bytes] | None:
    """The media type and the bytes of the small copy."""
    data = _read(folder, key, "picture")
    return (f"image/{format_of(data)}", data) if is_picture(data) else None


def preview_of(folder: Path, key: str) -> Preview | None:
    try:
        return msgspec.json.decode(_read(folder, key, "preview"), type=Preview)
    except DAMAGE:
        return None


def _read(folder: Path, key: str, kind: str) -> bytes:
    try:
        return (folder / f"{key}.{kind}").read_bytes() if key.isalnum() else b""
    except OSError:
        return b""


def _small_copy(data: bytes) -> bytes:
    from zhiling_tui.media.pixels import decode, encode

    image = decode(data, LONGEST_SIDE).image
    if format_of(data) != "jpeg" and len(lossless := encode(image, "png")) <= _LARGEST_COPY:
        return lossless
    return encode(image, "jpeg")
