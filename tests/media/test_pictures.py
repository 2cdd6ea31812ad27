import hashlib
import io
import struct
import zlib

import pytest
from PIL import Image

from zhiling_tui.base.errors import Refusal
from zhiling_tui.media.charts.preview import Preview, Series
from zhiling_tui.media.store import for_model, is_picture, keep, preview_of


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def kept(folder, data):
    kind, copy = for_model(folder, keep(folder, data))
    return kind, Image.open(io.BytesIO(copy))


@pytest.mark.parametrize("kind", ["png", "jpeg", "gif", "webp", "bmp", "tiff"])
def test_every_format_is_kept_small_as_png_or_jpeg(tmp_path, kind):
    data = saved(Image.new("RGB", (3136, 100), "red"), kind)
    assert is_picture(data[:12])
    assert keep(tmp_path / "media", data) == hashlib.sha256(data).hexdigest()
    media_type, copy = kept(tmp_path / "media", data)
    assert media_type == ("image/jpeg" if kind == "jpeg" else "image/png") == Image.MIME[copy.format]
    assert copy.size == (1568, 50)


def test_a_photograph_is_turned_upright_and_loses_its_metadata(tmp_path):
    exif = Image.Exif()
    exif[274], exif[271] = 6, "A camera"
    _, copy = kept(tmp_path, saved(Image.new("CMYK", (40, 20)), "jpeg", exif=exif))
    assert copy.size == (20, 40) and not copy.getexif()


def test_sixteen_bit_data_is_not_clipped_to_white(tmp_path):
    image = Image.frombytes("I;16", (3, 1), struct.pack("<3H", 1000, 2000, 3000))
    assert kept(tmp_path, saved(image, "tiff"))[1].tobytes()[::3] == bytes([0, 127, 255])


def test_what_cannot_be_shown_is_refused_and_leaves_nothing(tmp_path):
    png = saved(Image.effect_noise((64, 64), 50), "png")
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + png[24:29]
    bomb = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    for data, words in [
        (b"BMW cars", "not a PNG"),
        (b"", "not a PNG"),
        (png[:200], "damaged"),
        (bomb, "limit"),
    ]:
        with pytest.raises(Refusal, match=words):
            keep(tmp_path, data)
    assert not list(tmp_path.iterdir())


def test_a_vector_chart_is_kept_as_its_preview(tmp_path):
    preview = Preview("line", series=[Series("a", [0, 1], [1, None])])
    key = keep(tmp_path, b"<svg/>", preview)
    assert keep(tmp_path, b"<svg/>") == key
    assert preview_of(tmp_path, key) == preview and for_model(tmp_path, key) is None
