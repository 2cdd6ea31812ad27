"""Decoding and encoding with Pillow. Import it only where it is needed, and call it from a thread."""

import io
from typing import NamedTuple, cast

from PIL import Image, ImageOps

from zhiling_tui.base.errors import Refusal
from zhiling_tui.base.language import tr
from zhiling_tui.media.formats import format_of

MOST_PIXELS = 80_000_000
Image.MAX_IMAGE_PIXELS = None  # `decode` has a lower limit, and Pillow's would warn on the terminal


class DecodedImage(NamedTuple):
    """A picture's pixels, and its original size."""

    image: Image.Image  # RGB or RGBA, upright
    size: tuple[int, int]  # before it was shrunk


def decode(data: bytes, longest_side: int) -> DecodedImage:
    if not (kind := format_of(data)):
        english = "That is not a PNG, JPEG, GIF, WebP, BMP or TIFF picture."
        raise _refusal(english, tr("not a picture", "不是图片"))
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=[kind])
        width, height = image.size
        if width * height > MOST_PIXELS:
            english = f"The picture has {width}x{height} pixels; the limit is {MOST_PIXELS // 10**6} million."
            raise _refusal(english, tr("the picture is too large to show", "图片过大，无法显示"))
        image.draft(None, (longest_side, longest_side))
        stored = image.size
        ImageOps.exif_transpose(image, in_place=True)
        size = (width, height) if image.size == stored else (height, width)
        image = _in_colour(image)
        image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    except Refusal:
        raise
    except Exception:  # Pillow's decoders raise a dozen kinds
        english = "The picture is damaged or cut short, and cannot be read."
        raise _refusal(english, tr("the picture is damaged", "图片已损坏")) from None
    return DecodedImage(image, size)


def encode(image: Image.Image, kind: str) -> bytes:
    """Without metadata, such as where a photograph was taken."""
    file = io.BytesIO()
    if kind == "jpeg":
        on_white(image).save(file, kind, quality=88)
    else:
        image.save(file, kind, compress_level=3)
    return file.getvalue()


def on_white(image: Image.Image) -> Image.Image:
    sheet = Image.new("RGB", image.size, "white")
    sheet.paste(image, mask=image if image.mode == "RGBA" else None)
    return sheet


def _in_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # 16-bit and float data, which a plain conversion clips to white
        values = image.convert("F")
        low, high = cast(tuple[float, float], values.getextrema())
        scale = 255 / ((high - low) or 1)
        image = values.point(lambda value: (value - low) * scale).convert("L")
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.info.clear()
    return image


def _refusal(english: str, summary: str) -> Refusal:
    refusal = Refusal(english)
    refusal.summary = summary
    return refusal
