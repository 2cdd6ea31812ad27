"""What a server sends back, as text and pictures."""

import base64
import contextlib
import json
from dataclasses import dataclass, field
from typing import Any

MOST_PICTURES = 4


@dataclass
class Content:
    """A server's answer."""

    text: str
    ok: bool = True
    pictures: list[bytes] = field(default_factory=list)


def content_of(blocks: list[Any], data: Any = None, ok: bool = True) -> Content:
    """`data` is a result's structured form."""
    texts, pictures = [], list[bytes]()
    for block in blocks:
        inner = getattr(block, "resource", block)
        kind, encoded = (
            getattr(inner, "mime_type", "") or "",
            getattr(inner, "data", getattr(inner, "blob", "")),
        )
        if (text := getattr(inner, "text", None)) is not None:
            texts.append(str(text))
        elif kind.startswith("image/") and len(pictures) < MOST_PICTURES and (picture := _decoded(encoded)):
            pictures.append(picture)
        else:
            texts.append(
                f"[{getattr(block, 'type', 'data')} not shown: {getattr(inner, 'uri', None) or kind}]"
            )
    if data is not None and not _repeats(texts, data):
        texts.append(json.dumps(data, ensure_ascii=False))
    return Content("\n".join(texts), ok, pictures)


def _decoded(encoded: str) -> bytes:
    with contextlib.suppress(ValueError):
        return base64.b64decode(encoded)
    return b""


def _repeats(texts: list[str], data: Any) -> bool:
    """Servers are advised to give the structured data as text too. Some wrap a plain value in `result`."""
    values: list[Any] = [*texts, texts]
    for text in texts:
        with contextlib.suppress(ValueError, RecursionError):
            values.append(json.loads(text))
    return any(data in (value, {"result": value}) for value in values)
